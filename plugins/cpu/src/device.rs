//! The CPU as a device.

use std::ptr::NonNull;

use halogrid_sdk::{Error, HostMemory, Interop, Result, Shape};
use parking_lot::Mutex;

use crate::sweep::LoadBalancer;
use crate::thread_pool::ThreadPool;
use crate::{Buffer, Settings};

/// The opened CPU.
pub struct CpuDevice {
    pub(crate) settings: Settings,
    pub(crate) workers: ThreadPool,
    pub(crate) load_balancer: Mutex<LoadBalancer>,
}

impl CpuDevice {
    /// Opens the CPU with `settings`, whose path must be available.
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, workers: ThreadPool::new(settings.threads), load_balancer: Mutex::default() }
    }

    /// Opens the CPU with its fastest path and `threads` threads, for a provider that builds on this one.
    pub fn detect(threads: usize) -> Self {
        Self::new(Settings::detect(threads.max(1)))
    }
}

// SAFETY: a buffer that `rows` returns owns its rows.
unsafe impl HostMemory for CpuDevice {
    type Rows = Buffer;

    fn rows(&self, shape: Shape) -> Result<(Buffer, usize)> {
        Buffer::allocate_rows(shape)
    }

    fn start(buffer: &Buffer) -> *mut u8 {
        buffer.start()
    }
}

impl Interop for CpuDevice {
    const SHARES_HOST_MEMORY: bool = true;

    fn buffer_handle(&self, buffer: &Buffer) -> u64 {
        buffer.start().expose_provenance() as u64
    }

    unsafe fn wrap_buffer(&self, handle: u64, _: usize) -> Result<Buffer> {
        let start = NonNull::new(std::ptr::with_exposed_provenance_mut(handle as usize));
        start
            .map(Buffer::wrap)
            .ok_or_else(|| Error::Argument("the address of an array cannot be null".into()))
    }
}
