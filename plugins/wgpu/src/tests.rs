//! An application that shares its device, and so can see what Halogrid does to it.

use std::io::Write;

use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;
use halogrid_core::{Error, Event, Result};

use crate::{Settings, SharedGpu};

const SIZE: Size = Size::new(300, 5);

fn register_device(gpu: SharedGpu) -> (SharedGpu, Device) {
    let device = Registry::builder().register(gpu.provider()).build().unwrap().best().unwrap();
    (gpu, device)
}

fn open_device() -> Option<(SharedGpu, Device)> {
    match SharedGpu::open(Settings::default()) {
        Err(Error::NoDevice(reason)) => {
            writeln!(std::io::stderr(), "skipped: {reason}").map(|()| None).unwrap()
        }
        gpu => Some(register_device(gpu.unwrap())),
    }
}

/// Returns a device as an application would open it, with no features.
fn share_application_device(
    adapter: &wgpu::Adapter,
    required_limits: wgpu::Limits,
) -> Result<SharedGpu, Error> {
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    SharedGpu::new(adapter, &device, &queue, Settings::default())
}

fn simulate(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Array<f32>> {
    let gpu = SharedGpu::new(adapter, device, queue, Settings::default())?;
    let ours = Registry::builder().register(gpu.provider()).build()?.best()?;
    let mut u = ours.array::<f32>(Size::new(640, 480), Halo::NONE)?;
    // Bind `cells.buffer` in your own passes. Cell (x, y) is at byte `offset + y * pitch + 4 * x`.
    let cells = gpu.buffer(&u)?;
    queue.write_buffer(&cells.buffer, cells.offset + 240 * cells.pitch + 4 * 320, &1f32.to_le_bytes());
    let drift = Program::parse("state u: f32 boundary edge\nu = u[x-1, y]")?;
    ours.compile(&drift)?.call().state("u", &mut u).run(10)?;
    Ok(u)
}

#[test]
fn the_manuals_example_moves_the_applications_cell() {
    let Some((own, _)) = open_device() else { return };
    let u = simulate(own.adapter(), own.device(), own.queue()).unwrap().download().unwrap();
    assert_eq!((u[[240, 330]], u.sum()), (1.0, 1.0));
}

#[test]
fn an_application_reads_and_writes_an_array_where_it_is() {
    let Some((own, other_device)) = open_device() else { return };
    let (gpu, device) =
        register_device(share_application_device(own.adapter(), wgpu::Limits::default()).unwrap());
    let mut u = device.array::<i32>(SIZE, Halo::new(1, 2)).unwrap();
    let place = gpu.buffer(&u).unwrap();
    let cell = |x: u64, y: u64| place.offset + y * place.pitch + 4 * x;
    assert_eq!([place.offset % 256, place.pitch % 256], [0, 0]);

    gpu.queue().write_buffer(&place.buffer, cell(7, 3), &40i32.to_le_bytes());
    let shift = Program::parse("state u: i32 boundary edge\nu = u[x-1, y] + 1").unwrap();
    device.compile(&shift).unwrap().call().state("u", &mut u).run(3).unwrap();
    let (sender, read) = std::sync::mpsc::channel();
    let cells = place.buffer.slice(cell(9, 3)..cell(12, 3));
    wgpu::util::DownloadBuffer::read_buffer(gpu.device(), gpu.queue(), &cells, move |bytes| {
        sender.send(bytemuck::pod_collect_to_vec::<u8, i32>(&bytes.unwrap())).unwrap();
    });
    gpu.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_eq!(read.recv().unwrap(), [3, 43, 3]);

    let foreign_buffer = gpu.buffer(&other_device.array::<u8>(SIZE, Halo::NONE).unwrap());
    assert!(foreign_buffer.unwrap_err().to_string().contains("not the shared device"));
}

#[test]
fn limits_are_the_adapters_own_or_the_applications() {
    let Some((own, _)) = open_device() else { return };
    assert_eq!(own.device().limits(), own.adapter().limits());
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 1 << 20, ..Default::default() };
    let (_, device) = register_device(share_application_device(own.adapter(), limits).unwrap());
    let array = |rows| device.array::<f32>(Size::new(512, rows), Halo::NONE);
    assert_eq!(array(512).unwrap().download().unwrap(), Array2::<f32>::zeros((512, 512)));
    assert!(matches!(array(513), Err(Error::OutOfMemory(cause)) if cause.contains("at most 1 MiB")));
    let accepts = |rows| device.accepts(&Program::parse("state u: f32").unwrap(), Some(Size::new(512, rows)));
    assert!(accepts(512).is_ok() && matches!(accepts(513), Err(Error::Unsupported(_))));
    let few = share_application_device(own.adapter(), wgpu::Limits::downlevel_defaults()).map(drop);
    assert!(matches!(few, Err(Error::Unsupported(cause)) if cause.contains("4 storage buffers")));
}

#[test]
fn trimming_gives_back_the_memory_of_arrays_that_kernels_used() {
    let Some((gpu, device)) = open_device() else { return };
    let get_allocated_bytes =
        || Some(gpu.device().generate_allocator_report()?.allocations.iter().map(|it| it.size).sum::<u64>());
    let Some(before) = get_allocated_bytes() else { return };
    let compiled =
        device.compile(&Program::parse("state u: f32 boundary edge\nu = u[x+1, y]").unwrap()).unwrap();
    let mut u = device.array::<f32>(Size::new(2048, 1024), Halo::NONE).unwrap();
    compiled.call().state("u", &mut u).run(1).unwrap();
    gpu.buffer(&u).unwrap();
    assert!(get_allocated_bytes().unwrap() >= before + (8 << 20));
    drop(u);
    device.trim();
    assert!(get_allocated_bytes().unwrap() < before + (1 << 20));
}

#[test]
fn a_lost_device_is_an_error() {
    let Some((gpu, device)) = open_device() else { return };
    let compiled = device.compile(&Program::parse("state u: i32\nu = u + 1").unwrap()).unwrap();
    let mut u = device.array::<i32>(SIZE, Halo::NONE).unwrap();
    gpu.device().destroy();
    let outcomes = [
        u.download().map(drop),
        compiled.call().state("u", &mut u).run(1).map(drop),
        device.array::<u8>(SIZE, Halo::NONE).map(drop),
        device.default_stream().synchronise(),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::DeviceLost(_)))), "{outcomes:?}");
}

const SET: &str = "struct Arguments { origin: i32, pitch: i32, value: i32 }
@group(0) @binding(0) var<storage, read_write> cells: array<i32>;
@group(0) @binding(1) var<uniform> arguments: Arguments;
@compute @workgroup_size(1) fn assign() { cells[arguments.origin] = arguments.value; }";

#[test]
fn a_kernel_that_does_not_fit_its_launch_is_rejected_and_loses_no_other_work() {
    let Some((_, device)) = open_device() else { return };
    let (kernel, one) = (device.kernel(SET, "assign").unwrap(), Size::new(1, 1));
    let [mut to, other] = [(); 2].map(|()| device.array::<i32>(one, Halo::NONE).unwrap());
    let assert_rejected = |outcome: Result<Event, Error>, cause: &str| {
        let error = outcome.map(drop).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    };
    // SAFETY: the first has the kernel's parameters, and the others are rejected.
    unsafe {
        kernel.launch().write(&mut to).value(7).run(one, one).unwrap();
        let without_value = kernel.launch().write(&mut to).run(one, one);
        assert_rejected(without_value, "takes 12 bytes of values, and was given 8");
        assert_rejected(kernel.launch().read(&to).value(8).run(one, one), "may write `cells`");
        let with_extra_buffer = kernel.launch().write(&mut to).read(&other).run(one, one);
        assert_rejected(with_extra_buffer, "takes 1 buffers, and was given 2");
        assert_rejected(kernel.launch().write(&mut to).value(8).run(one, Size::new(2, 1)), "workgroup size");
    }
    assert_eq!(to.download().unwrap()[[0, 0]], 7);
    for (wrong, cause) in [
        (("@binding(1)", "@binding(2)"), "`arguments` is binding 2"),
        (("= arguments.value", "= 1.5f"), "1.5f"),
    ] {
        let error = device.kernel(&SET.replace(wrong.0, wrong.1), "assign").map(drop).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
