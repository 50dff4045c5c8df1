//! What the driver says about itself and its GPUs.

use std::ffi::{CStr, c_char};

use crate::machine::{started, to_gpu_index};
use crate::settings::{self, MAX_PITCH, MAX_THREADS, MEMORY_BYTES};
use crate::{ApiError, Status, give};

/// Returns an attribute, as its number in CUDA, its number in HIP 5 to 7, and its value.
fn attributes() -> [(i32, Option<i32>, i32); 8] {
    let capability = settings::capability().unwrap_or(0);
    [
        (1, Some(56), MAX_THREADS as i32),
        (8, Some(74), settings::shared_bytes() as i32),
        (10, Some(87), settings::lanes() as i32),
        (11, Some(58), MAX_PITCH as i32),
        // Multiprocessors, as many as a large GPU has.
        (16, Some(63), 108),
        // Whether it is integrated.
        (18, Some(16), 0),
        (75, None, capability / 10),
        (76, None, capability % 10),
    ]
}

/// # Safety
/// `to` must be large enough for `length` bytes.
unsafe fn give_text(to: *mut u8, length: i32, text: &str) -> Status {
    assert!(text.len() < length as usize, "the buffer is too short for {text}");
    // SAFETY: guaranteed by the caller.
    unsafe { to.copy_from(format!("{text}\0").as_ptr(), text.len() + 1) };
    Ok(())
}

/// Fills a `hipDeviceProp_t` of `bytes`, in which `gcnArchName` is at `offset`.
///
/// # Safety
/// `to` must be large enough for that many.
unsafe fn give_properties(to: *mut u8, bytes: usize, offset: usize) -> Status {
    // SAFETY: guaranteed by the caller.
    unsafe {
        to.write_bytes(0x55, bytes);
        give_text(to.add(offset), 256, &settings::architecture())
    }
}

fn describe(status: u32) -> *const c_char {
    let texts: [(_, &CStr); 4] = [
        (ApiError::OutOfMemory, c"out of memory"),
        (ApiError::NoDevice, c"no device is detected"),
        (ApiError::NotFound, c"named symbol not found"),
        (ApiError::IllegalAddress, c"an illegal memory access was encountered"),
    ];
    texts.iter().find(|(error, _)| *error as u32 == status).map_or(c"invalid value", |found| found.1).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: u32) -> *const c_char {
    describe(status)
}

entries! {
    [cuGetErrorString](status: u32, text: *mut *const c_char) {
        give(text, describe(status))
    }
    [cuDriverGetVersion](version: *mut i32) {
        let [major, minor] = settings::version();
        give(version, 1000 * major + 10 * minor)
    }
    [hipRuntimeGetVersion](version: *mut i32) {
        let [major, minor] = settings::version();
        give(version, 10_000_000 * major + 100_000 * minor + 21_153)
    }
    [cuDeviceGetCount, hipGetDeviceCount](count: *mut i32) {
        drop(started());
        give(count, settings::gpus() as i32)
    }
    [cuDeviceGet](device: *mut i32, ordinal: i32) {
        give(device, to_gpu_index(ordinal) as i32)
    }
    [cuDeviceGetName, hipDeviceGetName](name: *mut u8, length: i32, device: i32) {
        give_text(name, length, &format!("emulated {} number {}", settings::architecture(), to_gpu_index(device)))
    }
    [cuDeviceGetUuid_v2](uuid: *mut [u8; 16], device: i32) {
        give(uuid, [0xe0 + to_gpu_index(device) as u8; 16])
    }
    [cuDeviceGetPCIBusId, hipDeviceGetPCIBusId](address: *mut u8, length: i32, device: i32) {
        give_text(address, length, &format!("FFFF:E{}:00.0", to_gpu_index(device)))
    }
    [cuDeviceTotalMem_v2, hipDeviceTotalMem](bytes: *mut usize, device: i32) {
        to_gpu_index(device);
        give(bytes, MEMORY_BYTES)
    }
    [cuDeviceGetAttribute, hipDeviceGetAttribute](value: *mut i32, which: i32, device: i32) {
        to_gpu_index(device);
        let number = |&(cuda, hip, _): &_| if settings::is_hip() { hip } else { Some(cuda) };
        let found = attributes().into_iter().find(|attribute| number(attribute) == Some(which));
        give(value, found.unwrap_or_else(|| panic!("attribute {which} is not emulated")).2)
    }
    [hipGetDeviceProperties](properties: *mut u8, device: i32) {
        to_gpu_index(device);
        give_properties(properties, 792, 396)
    }
    [hipGetDevicePropertiesR0600](properties: *mut u8, device: i32) {
        to_gpu_index(device);
        // One library cannot also lack the symbol, as HIP 5 does.
        if settings::version() < [6, 0] { Err(ApiError::NotFound) } else { give_properties(properties, 1472, 1160) }
    }
}
