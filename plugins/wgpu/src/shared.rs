//! One wgpu device for both an application and Halogrid, so that arrays can be drawn where they are.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use halogrid_core::ArrayLayout;
use halogrid_sdk::{Error, ProviderTable, Result};

use crate::context::Context;
use crate::info::GpuInfo;
use crate::{Settings, Wgpu, driver};

/// A wgpu device that Halogrid computes on, and that the application uses too.
pub struct SharedGpu {
    context: Arc<Context>,
    table: OnceLock<ProviderTable>,
}

/// Where an array's cells are. It stays true while the array lives.
#[derive(Debug, Clone)]
pub struct ArrayBuffer {
    /// The array's own memory, usable as storage, as vertices and in copies.
    pub buffer: wgpu::Buffer,
    /// Bytes from its start to the first cell of the interior.
    pub offset: u64,
    /// Bytes from one row to the next.
    pub pitch: u64,
}

impl SharedGpu {
    /// Shares an application's device, within the limits and features that it was opened with.
    pub fn new(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        settings: Settings,
    ) -> Result<Self> {
        if device.queue() != *queue {
            return Err(Error::Argument(
                "the queue is another device's; give the one that came with it".into(),
            ));
        }
        let gpu = GpuInfo::new(adapter, device.features(), device.limits())?;
        Context::new(gpu, device.clone(), queue.clone(), settings.tasks_max).map(Self::of)
    }

    /// Opens the best adapter, with all its limits and features.
    pub async fn request(settings: Settings) -> Result<Self> {
        let gpus = driver::list_adapters(settings.api).await?;
        let best = gpus.into_iter().min_by_key(|gpu| Reverse(gpu.info.kind.score()));
        driver::open(best.expect("there is at least one"), settings).await.map(Self::of)
    }

    /// Blocks until [`SharedGpu::request`] is done.
    pub fn open(settings: Settings) -> Result<Self> {
        pollster::block_on(Self::request(settings))
    }

    fn of(context: Arc<Context>) -> Self {
        Self { context, table: OnceLock::new() }
    }

    /// Returns a provider called `wgpu` with this one device, to register. Like every provider it lasts as long
    /// as the process, and so does the device from then on.
    pub fn provider(&self) -> ProviderTable {
        *self.table.get_or_init(|| Wgpu::Shared(self.context.clone()).table())
    }

    /// Returns the adapter.
    pub fn adapter(&self) -> &wgpu::Adapter {
        &self.context.gpu.adapter
    }

    /// Returns the device.
    pub fn device(&self) -> &wgpu::Device {
        &self.context.device
    }

    /// Returns the queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.context.queue
    }

    /// Waits for the work that uses an array or a view, and returns its buffer. Nothing is copied.
    pub fn buffer(&self, array: &impl ArrayLayout) -> Result<ArrayBuffer> {
        let handle = array.raw_handle()?;
        let Some(buffer) = self.context.exported_buffers.lock().get(&handle.buffer).cloned() else {
            let other = array.device();
            return Err(Error::Argument(format!(
                "the array is on {other:?}, not the shared device; use `copy_from` to move it"
            )));
        };
        Ok(ArrayBuffer { buffer, offset: handle.offset as u64, pitch: handle.pitch.bytes() as u64 })
    }
}
