//! An open device, whose arrays are in host memory.

use std::cell::UnsafeCell;

use halogrid_sdk::{Error, HostMemory, Interop, Result, Shape};

use crate::api::Core;

/// A device or a list of them.
pub struct OpenVinoDevice {
    pub core: &'static Core,
    /// OpenVINO's name for it.
    pub target: String,
    pub threads: usize,
}

/// The rows of an array, with no gaps.
pub struct Buffer(Box<[UnsafeCell<u64>]>);

// SAFETY: it is plain memory, and the host orders the work on it.
unsafe impl Sync for Buffer {}

// SAFETY: a buffer owns its rows, which are in cells that may be written.
unsafe impl HostMemory for OpenVinoDevice {
    type Rows = Buffer;

    fn rows(&self, Shape { row_bytes, rows }: Shape) -> Result<(Buffer, usize)> {
        let bytes = row_bytes.saturating_mul(rows);
        let words = bytemuck::try_zeroed_slice_box(bytes.div_ceil(8)).map_err(|()| {
            Error::OutOfMemory(format!("it takes {} MiB, and the allocation failed", bytes >> 20))
        })?;
        Ok((Buffer(words), row_bytes))
    }

    fn start(buffer: &Buffer) -> *mut u8 {
        UnsafeCell::raw_get(buffer.0.as_ptr()).cast()
    }
}

impl Interop for OpenVinoDevice {
    fn buffer_handle(&self, buffer: &Buffer) -> u64 {
        Self::start(buffer).expose_provenance() as u64
    }
}
