//! An application that calls the driver itself, beside halogrid-core.

use std::ffi::c_void;

use halogrid_core::ndarray::{Array2, s};
use halogrid_core::prelude::*;
use halogrid_core::{Compiled, Error, Pitch, RawHandle, Result};

use super::{CUDA, ROCM};
use crate::support::{Outcome, Scratch};

/// Runs the calling test again for each vendor, in a process that has its driver. Gives the device there.
fn emulated(variables: &[(&str, &str)]) -> Option<Device> {
    if std::env::var_os("EMULATED_VERSION").is_some() {
        let registry = Registry::from_dir(std::env::var_os("HALOGRID_PLUGIN_PATH").unwrap()).unwrap();
        return Some(registry.open(&std::env::var("HALOGRID_DEVICE").unwrap().parse().unwrap()).unwrap());
    }
    for emulated in [CUDA, ROCM] {
        let scratch = Scratch::new();
        let mut again = scratch.same_test();
        emulated.configure(&scratch, &mut again);
        assert!(again.envs(variables.iter().copied()).stdout_text().contains(" 1 passed"));
    }
    None
}

/// Calls whichever of the two functions the device's driver has, with words as its arguments.
fn call(device: &Device, [cuda, hip]: [&str; 2], arguments: [usize; 2]) {
    let (driver, name) =
        if device.id().starts_with("cuda") { (CUDA.driver(), cuda) } else { (ROCM.driver(), hip) };
    // SAFETY: the tests name functions of at most two integers or pointers, and pass valid ones.
    let status = unsafe {
        let library = libloading::Library::new(driver).unwrap();
        library.get::<unsafe extern "C" fn(usize, usize) -> u32>(name).unwrap()(arguments[0], arguments[1])
    };
    assert_eq!(status, 0, "{name}");
}

/// Returns what such a function writes through its first argument.
fn create_handle(device: &Device, names: [&str; 2], argument: usize) -> usize {
    let mut result = 0_usize;
    call(device, names, [(&raw mut result).cast::<c_void>() as usize, argument]);
    result
}

/// Moves this thread to a GPU, as the vendor's runtime does.
fn move_to(device: &Device, gpu: usize) {
    let is_cuda = device.id().starts_with("cuda");
    let handle = if is_cuda { create_handle(device, ["cuDevicePrimaryCtxRetain", ""], gpu) } else { gpu };
    call(device, ["cuCtxSetCurrent", "hipSetDevice"], [handle, 0]);
}

fn pattern(size: Size) -> Array2<i32> {
    Array2::from_shape_fn(size.shape(), |(y, x)| (y * 7919 + x) as i32)
}

/// # Safety
/// `pointer` is from `cudaMallocPitch` for `size` cells, and all work on them is in `stream`.
unsafe fn smooth(heat: &Compiled, pointer: u64, pitch: usize, size: Size, stream: u64) -> Result<()> {
    let handle = RawHandle { buffer: pointer, offset: 0, pitch: Pitch::from_bytes(pitch) };
    // SAFETY: guaranteed by the caller.
    let mut u = unsafe { heat.device().wrap_array::<f32>(handle, size, Halo::NONE) }?;
    // SAFETY: the same.
    let stream = unsafe { heat.device().wrap_stream(stream) }?;
    heat.call().state("u", &mut u).on(&stream).run(100).map(drop)
}

#[test]
fn a_callers_pointer_and_stream_are_used_and_left_as_they_were() {
    let Some(device) = emulated(&[]) else { return };
    let (size, pitch) = (Size::new(37, 11), 41 * 4);
    move_to(&device, 1);
    let memory = create_handle(&device, ["cuMemAlloc_v2", "hipMalloc"], 11 * pitch);
    let stream = create_handle(&device, ["cuStreamCreate", "hipStreamCreateWithFlags"], 1);
    move_to(&device, 0);
    let current = || create_handle(&device, ["cuCtxGetCurrent", "hipGetDevice"], 0);
    let before = current();

    let at = |buffer: usize| RawHandle { buffer: buffer as u64, offset: 0, pitch: Pitch::from_bytes(pitch) };
    // SAFETY: memory that is not the device's is rejected, and the rest is freed after its last use.
    let wrap = |buffer, size| unsafe { device.wrap_array::<f32>(at(buffer), size, Halo::NONE) };
    for result in [wrap(memory, Size::new(37, 12)), wrap(pattern(size).as_ptr() as usize, size)] {
        assert!(result.is_err_and(|error| error.to_string().contains("not all memory of this device")));
    }
    let first = pattern(size).mapv(|cell| cell as f32);
    wrap(memory, size).unwrap().upload(first.view()).unwrap();
    let warm = device.compile(&Program::parse("state u: f32\nu = u + 1").unwrap()).unwrap();
    // SAFETY: the memory and the stream are freed after their last use.
    unsafe { smooth(&warm, memory as u64, pitch, size, stream as u64) }.unwrap();
    assert_eq!(current(), before, "the thread was left on another GPU");

    // SAFETY: the emulated GPU's memory is the host's, and nothing is using it.
    let cells = unsafe { halogrid_core::ndarray::ArrayView2::from_shape_ptr((11, 41), memory as *const f32) };
    assert_eq!(cells.slice(s![.., ..37]), first + 100.0);
    // The emulator aborts if either is gone already.
    move_to(&device, 1);
    call(&device, ["cuMemFree_v2", "hipFree"], [memory, 0]);
    call(&device, ["cuStreamDestroy_v2", "hipStreamDestroy"], [stream, 0]);
}

#[test]
fn arrays_of_extreme_shapes_are_zeroed_and_copied_and_waste_little() {
    let Some(device) = emulated(&[]) else { return };
    // Rows far past the longest pitch, and columns past the most rows of one call.
    for (size, halo) in
        [(Size::new(5_000_000, 1), Halo::new(0, 1)), (Size::new(1, 5_000_000), Halo::new(1, 0))]
    {
        let (cells, mut copy) = (pattern(size), device.array(size, halo).unwrap());
        assert!(device.memory_usage().used < 4 * halo.around(size).cells() * 9 / 8);
        copy.copy_from(&device.array_from(cells.view(), halo).unwrap()).unwrap();
        let mut expected = Array2::zeros(halo.around(size).shape());
        expected.slice_mut(s![halo.y..halo.y + size.ny, halo.x..halo.x + size.nx]).assign(&cells);
        assert!(copy.download_extent(copy.whole()).unwrap() == expected && copy.download().unwrap() == cells);
    }
    for nx in [128, 131, 1000] {
        let array = device.array::<f32>(Size::new(nx, 3), Halo::new(3, 1)).unwrap();
        let RawHandle { buffer, offset, pitch } = array.raw_handle().unwrap();
        assert_eq!([(buffer as usize + offset) % 128, pitch.bytes() % 128], [0, 0]);
    }
}

#[test]
fn an_out_of_memory_gpu_reclaims_pooled_memory_and_continues() {
    let Some(device) = emulated(&[("EMULATED_FREE_BYTES", "6000000")]) else { return };
    let array = |ny| device.array::<i32>(Size::new(1024, ny), Halo::NONE);
    drop(array(1000).unwrap());
    let held = array(1001).unwrap();
    assert!(matches!(array(1002), Err(Error::OutOfMemory(_))));
    assert!(matches!(device.host_buffer::<i32>(Size::new(1024, 1002)), Err(Error::OutOfMemory(_))));
    assert!(held.download().unwrap().iter().all(|&cell| cell == 0));
}

#[test]
fn a_lost_gpu_stays_lost_and_its_resources_can_be_dropped() {
    let Some(device) = emulated(&[("EMULATED_FAULT_AFTER", "1")]) else { return };
    let size = Size::new(32, 8);
    let (array, stream) = (device.array::<i32>(size, Halo::NONE).unwrap(), device.stream().unwrap());
    let transfer = stream.download(&array, device.host_buffer(size).unwrap()).unwrap();
    let outcomes = [
        transfer.wait().map(drop),
        array.download().map(drop),
        stream.record().map(drop),
        device.array::<i32>(Size::new(9, 9), Halo::NONE).map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::DeviceLost(_)))), "{outcomes:?}");
}
