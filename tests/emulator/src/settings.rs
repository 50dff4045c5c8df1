//! What a test chooses, through the environment.

use std::str::FromStr;

/// The longest pitch of a 2D call. It is far below a real GPU's, so that small tests pass it.
pub const MAX_PITCH: usize = 1 << 20;
pub const MAX_THREADS: u32 = 1024;
pub const MEMORY_BYTES: usize = 4 << 30;
pub const MAX_GPUS: usize = 2;

fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text}")))
}

/// Returns the major and minor version of CUDA or HIP, written as `12.4`.
pub fn version() -> [i32; 2] {
    let text: String = setting("EMULATED_VERSION").expect("EMULATED_VERSION is set");
    let (major, minor) = text.split_once('.').expect("a version has two parts");
    [major, minor].map(|part| part.parse().expect("a version is made of numbers"))
}

/// Such as `sm_90` or `gfx90a`. It also tells which vendor this is.
pub fn architecture() -> String {
    setting("EMULATED_ARCHITECTURE").expect("EMULATED_ARCHITECTURE is set")
}

/// Returns the compute capability, or nothing for AMD.
pub fn capability() -> Option<i32> {
    architecture().strip_prefix("sm_")?.parse().ok()
}

pub fn is_hip() -> bool {
    capability().is_none()
}

pub fn lanes() -> usize {
    if architecture().starts_with("gfx9") { 64 } else { 32 }
}

pub fn shared_bytes() -> usize {
    if is_hip() { 64 << 10 } else { 48 << 10 }
}

/// Returns how many GPUs the driver finds.
pub fn gpus() -> usize {
    setting("EMULATED_CARDS").unwrap_or(MAX_GPUS).min(MAX_GPUS)
}

/// Returns the memory that other processes have left.
pub fn free_bytes() -> usize {
    setting("EMULATED_FREE_BYTES").unwrap_or(MEMORY_BYTES)
}

/// Returns how many copies and launches succeed before one faults.
pub fn fault_after() -> Option<u64> {
    setting("EMULATED_FAULT_AFTER")
}
