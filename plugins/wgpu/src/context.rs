//! An open wgpu device, with its errors as results.
//!
//! The device may be an application's, so its handlers for errors and for loss are left alone.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use halogrid_sdk::{Error, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use wgpu::{BufferUsages, ErrorFilter, wgc};

use crate::batch::Batch;
use crate::info::GpuInfo;

pub struct Context {
    pub gpu: GpuInfo,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The layer below `device` and `queue`, which reports a lost device where they panic.
    pub core: (Arc<wgc::device::Device>, Arc<wgc::device::queue::Queue>),
    pub tasks_max: NonZeroUsize,
    pub batch: Mutex<Batch>,
    /// The buffers whose handles were given out, by those handles.
    pub exported_buffers: Mutex<FxHashMap<u64, wgpu::Buffer>>,
    /// Why queued work was lost. It may have been any thread's, so every later call fails.
    pub failure: OnceLock<String>,
}

impl Context {
    pub fn new(
        gpu: GpuInfo,
        device: wgpu::Device,
        queue: wgpu::Queue,
        tasks_max: NonZeroUsize,
    ) -> Result<Arc<Self>> {
        let not_native = || Error::Unsupported("the device is not one of wgpu's own native back ends".into());
        let core = device.as_core().zip(queue.as_core()).ok_or_else(not_native)?;
        let (batch, exported_buffers, failure) = Default::default();
        Ok(Arc::new(Self { gpu, device, queue, core, tasks_max, batch, exported_buffers, failure }))
    }

    /// Fails if the device is lost.
    pub fn check_alive(&self) -> Result<()> {
        match self.failure.get() {
            None if self.core.0.is_valid() => Ok(()),
            cause => Err(Error::DeviceLost(format!(
                "{} has stopped ({}); open it again",
                self.gpu.info.name,
                cause.map_or("its driver gave up, or it was destroyed", String::as_str)
            ))),
        }
    }

    /// Marks the device as lost because of `cause`, and returns the error.
    pub fn mark_lost(&self, cause: impl ToString) -> Error {
        self.failure.get_or_init(|| cause.to_string());
        self.check_alive().expect_err("it has a failure")
    }

    /// Calls wgpu, and catches the errors that it would otherwise panic with.
    pub fn catch_errors<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        self.check_alive()?;
        let [outer, middle, inner] =
            [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
                .map(|filter| self.device.push_error_scope(filter));
        let result = calls();
        // Running out of memory comes first, since it makes the calls after it invalid.
        let errors = [inner, middle, outer].map(|scope| pollster::block_on(scope.pop()));
        self.check_alive()?;
        match errors.into_iter().flatten().next() {
            None => Ok(result),
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::OutOfMemory("the driver cannot allocate it".into()))
            }
            Some(error) => Err(Error::Provider(error.to_string().trim_end().into())),
        }
    }

    pub fn create_buffer(&self, label: &str, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor =
            wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false };
        self.catch_errors(|| self.device.create_buffer(&descriptor))
    }
}
