//! An open device: its memory, streams and events.

use std::slice;
use std::sync::Arc;

use halogrid_sdk::vendor::{check_buffer_size, pad_pitch};
use halogrid_sdk::{Cache, Device, Host, Interop, Place, Result, Shape};
use wgpu::BufferUsages;

use crate::context::Context;
use crate::info::ALIGNMENT;
use crate::transfers::Transfers;

pub struct WgpuDevice {
    pub context: Arc<Context>,
    pub cache: Cache,
    transfers: Transfers,
}

pub struct Buffer {
    /// Boxed, since its address is its handle.
    pub raw: Box<wgpu::Buffer>,
    context: Arc<Context>,
}

impl Buffer {
    fn handle(&self) -> u64 {
        std::ptr::from_ref(&*self.raw).addr() as u64
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.context.exported_buffers.lock().remove(&self.handle());
        // A cached bind group would keep the memory alive.
        self.context.batch.lock().groups.retain(|(_, buffers), _| !buffers.contains(&self.raw));
    }
}

fn to_raw_place(place: Place<'_, Buffer>) -> Place<'_, wgpu::Buffer> {
    Place { buffer: &place.buffer.raw, offset: place.offset, pitch: place.pitch }
}

impl WgpuDevice {
    pub fn new(context: Arc<Context>, host: &Host) -> Self {
        let cache = Cache::new(host);
        Self { transfers: Transfers::new(context.clone(), cache.clone()), context, cache }
    }
}

impl Drop for WgpuDevice {
    fn drop(&mut self) {
        // A device that is lost has no work to wait for.
        let _ = self.synchronise(&());
    }
}

// SAFETY: host memory is the default allocation, which transfers access only before they return.
unsafe impl Device for WgpuDevice {
    type Buffer = Buffer;
    type Stream = ();
    type Event = u64;

    fn allocate(&self, Shape { row_bytes, rows }: Shape) -> Result<(Buffer, usize)> {
        let pitch =
            pad_pitch(row_bytes).next_multiple_of(if row_bytes >= 4 * ALIGNMENT { ALIGNMENT } else { 4 });
        // A binding must hold a whole item, and the widest has 16 bytes.
        let bytes = (pitch as u128 * rows as u128).next_multiple_of(16);
        check_buffer_size(bytes, self.context.gpu.buffer_bytes() as usize)?;
        let usage =
            BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST | BufferUsages::VERTEX;
        let raw = Box::new(self.context.create_buffer("array", bytes as u64, usage)?);
        Ok((Buffer { raw, context: self.context.clone() }, pitch))
    }

    unsafe fn zero(&self, (): &(), to: Place<Buffer>, shape: Shape) -> Result<()> {
        self.transfers.copy(to_raw_place(to), None, shape)
    }

    unsafe fn upload(
        &self,
        (): &(),
        to: Place<Buffer>,
        from: *const u8,
        pitch: usize,
        shape: Shape,
    ) -> Result<()> {
        // SAFETY: the trait's contract, and each span lies in one row or in contiguous rows.
        let read = |offset, length| unsafe { slice::from_raw_parts(from.add(offset), length) };
        self.transfers.upload(to_raw_place(to), pitch, shape, read)
    }

    unsafe fn download(
        &self,
        (): &(),
        to: *mut u8,
        pitch: usize,
        from: Place<Buffer>,
        shape: Shape,
    ) -> Result<()> {
        // SAFETY: as in `upload`.
        let write = |offset, span: &[u8]| unsafe { to.add(offset).copy_from(span.as_ptr(), span.len()) };
        self.transfers.download(to_raw_place(from), pitch, shape, write)
    }

    unsafe fn copy(&self, (): &(), to: Place<Buffer>, from: Place<Buffer>, shape: Shape) -> Result<()> {
        self.transfers.copy(to_raw_place(to), Some(to_raw_place(from)), shape)
    }

    fn stream(&self) -> Result<()> {
        self.context.check_alive()
    }

    fn synchronise(&self, (): &()) -> Result<()> {
        self.context.poll_submission(self.context.submit()?, true).map(drop)
    }

    fn record(&self, (): &()) -> Result<u64> {
        self.context.submit()
    }

    fn wait(&self, (): &(), _: &u64) -> Result<()> {
        Ok(())
    }

    fn query(&self, &event: &u64, block: bool) -> Result<bool> {
        self.context.poll_submission(event, block)
    }
}

impl Interop for WgpuDevice {
    fn buffer_handle(&self, buffer: &Buffer) -> u64 {
        self.context.exported_buffers.lock().insert(buffer.handle(), (*buffer.raw).clone());
        buffer.handle()
    }
}
