//! What a call promises beyond its results.

use std::hint::black_box;

use halogrid_core::prelude::*;
use halogrid_core::{Compiled, Control, Error, Stop};

use super::arrays::pattern;
use crate::{Check, CheckResult, ensure};

const SIZE: Size = Size::new(131, 47);
const SHIFT: &str = "param by: i32 = 1\nstate u: i32 boundary wrap\nu = u[x-1, y] + by";

pub(super) fn checks() -> Vec<Check> {
    vec![
        Check::new("calls/wrong arguments change nothing", invalid_arguments),
        Check::new("calls/a raw handle stays valid", raw_handle),
        Check::new("calls/memory does not grow", constant_memory),
        Check::new("calls/cancelling stops after a whole step", cancelling),
        Check::new("calls/several threads", threads),
        Check::new("calls/very long and very thin grids", thin_grids),
        Check::new("calls/the floating-point mode is kept", float_mode),
    ]
}

/// Compiles [`SHIFT`], and allocates its state with `halo`.
fn prepare_shift(device: &Device, halo: Halo) -> CheckResult<(Compiled, Array<i32>)> {
    Ok((device.compile(&Program::parse(SHIFT)?)?, device.array_from(pattern(SIZE, 0).view(), halo)?))
}

/// Returns the pattern of `size` and `seed` after `steps` steps of [`SHIFT`].
fn shifted(size: Size, seed: usize, steps: u64) -> ndarray::Array2<i32> {
    let (start, back) = (pattern::<i32>(size, seed), size.nx - (steps % size.nx as u64) as usize);
    ndarray::Array2::from_shape_fn(size.shape(), |(y, x)| {
        start[[y, (x + back) % size.nx]].wrapping_add(steps as i32)
    })
}

fn invalid_arguments(device: &Device) -> CheckResult {
    let source = "param k: i32\ninput a: i32 boundary halo\nstate u: i32\nu = a[x+2, y] + k";
    let compiled = device.compile(&Program::parse(source)?)?;
    let mut u = device.array_from(pattern::<i32>(SIZE, 0).view(), Halo::NONE)?;
    let good = device.array::<i32>(SIZE, Halo::new(2, 0))?;
    let narrow_halo = device.array::<i32>(SIZE, Halo::new(1, 2))?;
    let other_type = device.array::<f32>(SIZE, Halo::new(2, 0))?;
    let transposed = device.array::<i32>(Size::new(SIZE.ny, SIZE.nx), Halo::new(2, 0))?;
    let outcomes = [
        ("f32", compiled.call().state("u", &mut u).param("k", 1).input("a", &other_type).run(1)),
        ("47x131", compiled.call().state("u", &mut u).param("k", 1).input("a", &transposed).run(1)),
        ("halo", compiled.call().state("u", &mut u).param("k", 1).input("a", &narrow_halo).run(1)),
        ("`a`", compiled.call().state("u", &mut u).param("k", 1).run(1)),
        ("`k`", compiled.call().state("u", &mut u).input("a", &good).run(1)),
        ("1.5", compiled.call().state("u", &mut u).param("k", 1.5).input("a", &good).run(1)),
        ("`b`", compiled.call().state("u", &mut u).param("k", 1).input("b", &good).run(1)),
        ("`u`", compiled.call().param("k", 1).input("a", &good).run(1)),
    ];
    for (cause, outcome) in outcomes {
        let names_cause = matches!(&outcome, Err(Error::Argument(message)) if message.contains(cause));
        ensure!(names_cause, "expected an error about {cause}, got {:?}", outcome.map(drop));
    }
    ensure!(u.download()? == pattern::<i32>(SIZE, 0), "a rejected call changed its state");
    Ok(())
}

fn raw_handle(device: &Device) -> CheckResult {
    let (compiled, mut u) = prepare_shift(device, Halo::new(1, 1))?;
    let handle = u.raw_handle()?;
    for steps in 1..=3 {
        compiled.call().state("u", &mut u).run(1)?;
        let is_in_place = u.raw_handle()? == handle && u.download()? == shifted(SIZE, 0, steps);
        ensure!(is_in_place, "the array moved after its handle was taken");
    }
    Ok(())
}

fn constant_memory(device: &Device) -> CheckResult {
    let (compiled, mut u) = prepare_shift(device, Halo::NONE)?;
    compiled.call().state("u", &mut u).run(1)?;
    let baseline = device.memory_usage();
    for _ in 1..50 {
        compiled.call().state("u", &mut u).run(1)?;
    }
    let usage = device.memory_usage();
    ensure!(usage == baseline, "calls took the usage from {baseline:?} to {usage:?}");
    ensure!(u.download()? == shifted(SIZE, 0, 50), "fifty calls of one step differ from fifty steps");
    Ok(())
}

fn cancelling(device: &Device) -> CheckResult {
    let ((compiled, mut u), control) = (prepare_shift(device, Halo::NONE)?, Control::new());
    let report = std::thread::scope(|scope| {
        let run = scope.spawn(|| compiled.call().state("u", &mut u).control(&control).run(u64::MAX));
        while control.steps_done() == 0 && !run.is_finished() {
            std::thread::yield_now();
        }
        control.cancel();
        run.join().expect("a run does not panic")
    })?;
    let (is_cancelled, steps, progress) =
        (report.stop == Stop::Cancelled, report.steps, control.steps_done());
    ensure!(is_cancelled && steps == progress, "it reported {steps} steps, and its progress {progress}");
    ensure!(u.download()? == shifted(SIZE, 0, steps), "the state is not that of step {steps}");
    Ok(())
}

fn threads(device: &Device) -> CheckResult {
    let compiled = device.compile(&Program::parse(SHIFT)?)?;
    let work = |seed| -> CheckResult {
        for steps in [1, 2, 3].repeat(6) {
            let mut u = device.array_from(pattern::<i32>(SIZE, seed).view(), Halo::NONE)?;
            compiled.call().state("u", &mut u).run(steps)?;
            let expected = shifted(SIZE, seed, steps);
            ensure!(u.download()? == expected, "threads that share a device disturbed each other");
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|seed| scope.spawn(move || work(seed)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
    })
}

fn thin_grids(device: &Device) -> CheckResult {
    let compiled = device.compile(&Program::parse(SHIFT)?)?;
    for size in [Size::new(1, 5_000_000), Size::new(5_000_000, 1)] {
        let mut u = device.array_from(pattern::<i32>(size, 0).view(), Halo::NONE)?;
        compiled.call().state("u", &mut u).run(2)?;
        ensure!(u.download()? == shifted(size, 0, 2), "a grid of {size} came out wrong");
    }
    device.trim();
    Ok(())
}

fn float_mode(device: &Device) -> CheckResult {
    let mut u = device.array::<f32>(SIZE, Halo::NONE)?;
    device.compile(&Program::parse("state u: f32\nu = u / 3 + 1")?)?.call().state("u", &mut u).run(2)?;
    let subnormal_bits = (black_box(f32::MIN_POSITIVE) / black_box(4.0)).to_bits();
    ensure!(subnormal_bits != 0, "the caller's subnormals are flushed after a run");
    Ok(())
}
