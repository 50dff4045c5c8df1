//! Kernels in the device's own language, and arrays and streams over the driver's own handles.

use halogrid_core::ndarray::{Array2, s};
use halogrid_core::prelude::*;
use halogrid_core::{Error, Event, Kernel, Stream};

use super::arrays::{download_whole, pattern};
use crate::{Check, CheckResult, Failure, ensure};

const SIZE: Size = Size::new(131, 47);
const GROUP: Size = Size::new(16, 4);
const HALO: Halo = Halo::new(1, 1);

pub(super) fn checks() -> Vec<Check> {
    vec![
        Check::new("native/a kernel takes arrays, views and values", arguments),
        Check::new("native/a launch is ordered with other streams", order),
        Check::new("native/faulty sources and launches are errors", invalid_arguments),
        Check::new("native/an array over the caller's memory", wrapped_array),
        Check::new("native/a stream over the caller's", wrapped_stream),
    ]
}

fn source(device: &Device) -> CheckResult<&'static str> {
    match device.kernel_language().as_deref() {
        Some("cuda" | "hip") => Ok(include_str!("../../kernels/slope.cu")),
        Some("opencl") => Ok(include_str!("../../kernels/slope.cl")),
        Some("wgsl") => Ok(include_str!("../../kernels/slope.wgsl")),
        Some(other) => Err(Failure::Declined(format!("the suite has no kernel in {other}"))),
        None => Err(Failure::Declined("it compiles no native kernels".into())),
    }
}

/// Launches the example with a scale of 2. `u` has a halo of at least one cell, and the size of `out`.
fn launch(
    slope: &Kernel,
    stream: &Stream,
    u: &impl ArrayRead<Element = f32>,
    out: &mut impl ArrayWrite<Element = f32>,
    group: Size,
) -> Result<Event, Error> {
    let size = out.size();
    assert!(u.size() == size && u.halo().x > 0 && u.halo().y > 0);
    let launch = slope.launch().read(u).write(out).value(size.nx as i32).value(size.ny as i32).value(2f32);
    // SAFETY: these are its parameters, and it reads no further than the halo.
    unsafe { launch.on(stream).run(size, group) }
}

/// Returns the kernel's expected result for `padded`, which includes a halo of one.
fn compute_expected(padded: &Array2<f32>) -> Array2<f32> {
    (&padded.slice(s![2.., 2..]) - &padded.slice(s![..-2, ..-2])) * 2.0
}

fn arguments(device: &Device) -> CheckResult {
    let (slope, stream) = (device.kernel(source(device)?, "slope")?, device.default_stream());
    let padded = pattern::<f32>(HALO.around(SIZE), 1);
    let (u, mut out) = (device.array_from_padded(padded.view(), HALO)?, device.array(SIZE, Halo::new(3, 2))?);
    launch(&slope, &stream, &u, &mut out, GROUP)?;
    let mut expected = Array2::zeros(out.whole().size().shape());
    expected.slice_mut(s![2..2 + SIZE.ny, 3..3 + SIZE.nx]).assign(&compute_expected(&padded));
    ensure!(download_whole(&out)? == expected, "a kernel on whole arrays changed the wrong cells");

    let part = u.view(Extent::new(7, 3, 23, 11))?.with_halo(HALO)?;
    launch(&slope, &stream, &part, &mut out.view_mut(Extent::new(50, 1, 21, 9))?, GROUP)?;
    expected.slice_mut(s![1..10, 50..71]).assign(&compute_expected(&padded).slice(s![3..12, 7..28]));
    ensure!(download_whole(&out)? == expected, "a kernel on views changed the wrong cells");
    Ok(())
}

fn order(device: &Device) -> CheckResult {
    let (slope, streams) = (device.kernel(source(device)?, "slope")?, [device.stream()?, device.stream()?]);
    let (mut u, mut out) = (device.array(SIZE, HALO)?, device.array(SIZE, Halo::NONE)?);
    let mut upload = |seed| -> CheckResult<_> {
        let mut buffer = device.host_buffer(HALO.around(SIZE))?;
        buffer.view_mut().assign(&pattern::<f32>(HALO.around(SIZE), seed));
        let transfer = streams[0].upload(&mut u.view_mut(u.whole())?, buffer)?;
        launch(&slope, &streams[1], &u, &mut out, GROUP)?;
        Ok((transfer, streams[0].download(&out, device.host_buffer(SIZE)?)?))
    };
    let rounds = [upload(1)?, upload(2)?];
    drop((slope, u));
    for ((_upload, download), seed) in rounds.into_iter().zip(1..) {
        let expected = compute_expected(&pattern(HALO.around(SIZE), seed));
        ensure!(download.wait()?.view() == expected, "a launch and a transfer overtook each other");
    }
    Ok(())
}

fn invalid_arguments(device: &Device) -> CheckResult {
    let (source, stream) = (source(device)?, device.default_stream());
    let (slope, u) = (device.kernel(source, "slope")?, device.array(SIZE, HALO)?);
    let mut out = device.array(SIZE, Halo::NONE)?;
    let outcomes = [
        ("misspelt", device.kernel(&source.replace("x < ", "misspelt < "), "slope").map(drop)),
        ("absent", device.kernel(source, "absent").map(drop)),
        ("4096x4096", launch(&slope, &stream, &u, &mut out, Size::new(4096, 4096)).map(drop)),
        ("0x4", launch(&slope, &stream, &u, &mut out, Size::new(0, 4)).map(drop)),
    ];
    for (cause, outcome) in outcomes {
        let names_cause = outcome.as_ref().is_err_and(|error| error.to_string().contains(cause));
        ensure!(names_cause, "expected an error about {cause}, got {outcome:?}");
    }
    Ok(launch(&slope, &stream, &u, &mut out, GROUP)?.synchronise()?)
}

/// An array of the device's own stands in for the caller's memory, and the wrapped one ends where it does.
fn wrapped_array(device: &Device) -> CheckResult {
    let mut expected = pattern::<i32>(SIZE, 1);
    let owner = device.array_from(expected.view(), Halo::NONE)?;
    let part = owner.view(Extent::new(3, 2, SIZE.nx - 3, SIZE.ny - 2))?.with_halo(Halo::new(0, 1))?;
    let (handle, before) = (part.raw_handle()?, device.memory_usage());
    // SAFETY: the owner outlives it, and is used only after calls that wait.
    let wrap = || unsafe { device.wrap_array::<i32>(handle, part.size(), part.halo()) };
    drop(wrap()?);
    ensure!(device.memory_usage() == before, "the caller's memory was counted or pooled");

    let mut wrapped = wrap()?;
    let shift = Program::parse("state u: i32 boundary halo\nu = u[x, y+1] + 1000")?;
    device.compile(&shift)?.call().state("u", &mut wrapped).run(1)?;
    ensure!(wrapped.raw_handle()? == handle, "the array left the caller's memory");
    drop(wrapped);
    device.trim();
    let moved = &expected.slice(s![4.., 3..]) + 1000;
    expected.slice_mut(s![3..SIZE.ny - 1, 3..]).assign(&moved);
    ensure!(owner.download()? == expected, "the result is not in the caller's memory");
    Ok(())
}

fn wrapped_stream(device: &Device) -> CheckResult {
    let (owner, cells) = (device.stream()?, pattern::<i32>(SIZE, 1));
    let handle = owner.raw_handle()?;
    // SAFETY: the owner outlives it.
    let wrapped = unsafe { device.wrap_stream(handle) }?;
    ensure!(wrapped.raw_handle()? == handle, "it is another stream");
    let array = device.array_from(cells.view(), Halo::NONE)?;
    let first = wrapped.download(&array, device.host_buffer(SIZE)?)?;
    owner.synchronise()?;
    ensure!(first.event().is_complete()?, "its work is not in the caller's stream");
    drop(wrapped);
    let second = owner.download(&array, device.host_buffer(SIZE)?)?;
    ensure!(first.wait()?.view() == cells && second.wait()?.view() == cells, "the cells did not arrive");
    Ok(())
}
