//! Buffers, pinned host memory, and zeroing. OpenCL keeps a buffer until the commands that use it are
//! complete.

use std::ptr::{NonNull, null, null_mut};

use halogrid_sdk::vendor::check_buffer_size;
use halogrid_sdk::{Device, Place, Result, Shape};
use ocl::core::{CommandQueue, Mem};
use ocl::ffi;

use crate::device::OpenClDevice;
use crate::error::{create, enqueue};
use crate::transfers::enqueue_copy;

/// The maximum size of the temporary buffer of zeros that is copied into a rectangle.
const MAX_ZERO_BUFFER_BYTES: usize = 16 << 20;

fn enqueue_fill(queue: &CommandQueue, buffer: &Mem, offset: usize, bytes: usize) -> Result<()> {
    // The wider the pattern, the faster; it must divide the offset and the length.
    let (zeros, pattern_bytes) = ([0u8; 4], 1 << (offset | bytes | 4).trailing_zeros());
    let (queue, buffer, pattern) = (queue.as_ptr(), buffer.as_ptr(), zeros.as_ptr().cast());
    // SAFETY: the handles are alive, and the pattern is copied before the call returns.
    unsafe { enqueue!(clEnqueueFillBuffer(queue, buffer, pattern, pattern_bytes, offset, bytes)) }
}

impl OpenClDevice {
    fn create_buffer(&self, flags: ffi::cl_mem_flags, bytes: usize) -> Result<Mem> {
        check_buffer_size(bytes as u128, self.properties.buffer_bytes)?;
        // SAFETY: the context is alive, and the new handle has no other owner.
        unsafe { create!(clCreateBuffer(self.context.as_ptr(), flags, bytes, null_mut()) as Mem) }
    }

    /// Creates a buffer of `bytes` and commits its memory. Drivers do that only at the first use, which would be too
    /// late for the pool to free memory and retry.
    pub fn create_resident_buffer(&self, bytes: usize) -> Result<Mem> {
        let buffer = self.create_buffer(ffi::CL_MEM_READ_WRITE, bytes)?;
        enqueue_fill(&self.allocation_queue, &buffer, 0, 1)?;
        self.synchronise(&self.allocation_queue).map(|()| buffer)
    }

    pub fn pin(&self, bytes: usize) -> Result<NonNull<u8>> {
        let buffer = self.create_buffer(ffi::CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let (queue, raw, access) =
            (self.allocation_queue.as_ptr(), buffer.as_ptr(), ffi::CL_MAP_READ | ffi::CL_MAP_WRITE);
        // SAFETY: the handles are alive.
        let memory = unsafe {
            create!(clEnqueueMapBuffer(queue, raw, ffi::CL_TRUE, access, 0, bytes, 0, null(), null_mut()))
        }?;
        self.pinned.lock().insert(memory.addr(), buffer);
        Ok(NonNull::new(memory.cast()).expect("the buffer was mapped"))
    }

    pub fn unpin(&self, memory: NonNull<u8>) {
        let buffer = self.pinned.lock().remove(&memory.addr().get()).expect("it was pinned");
        let (queue, address) = (self.allocation_queue.as_ptr(), memory.as_ptr().cast());
        // SAFETY: `buffer` is mapped at `address`.
        let unmapped = unsafe { enqueue!(clEnqueueUnmapMemObject(queue, buffer.as_ptr(), address)) };
        if let Err(error) = unmapped.and(self.synchronise(&self.allocation_queue)) {
            tracing::warn!("pinned memory was not unmapped: {error}");
        }
    }

    /// Zeroes `shape` at `to`. OpenCL fills only ranges, so it is copied from a buffer of zeros, in bands.
    pub fn zero_rectangle(&self, queue: &CommandQueue, to: Place<Mem>, shape: Shape) -> Result<()> {
        let Shape { row_bytes, rows } = shape;
        if row_bytes == to.pitch {
            return enqueue_fill(queue, to.buffer, to.offset, rows * row_bytes);
        }
        let band = (MAX_ZERO_BUFFER_BYTES / row_bytes).min(rows);
        if band <= 1 {
            return (0..rows)
                .try_for_each(|row| enqueue_fill(queue, to.buffer, to.offset + row * to.pitch, row_bytes));
        }
        let zeros = self.create_buffer(ffi::CL_MEM_READ_WRITE, band * row_bytes)?;
        enqueue_fill(queue, &zeros, 0, band * row_bytes)?;
        let from = Place { buffer: &zeros, offset: 0, pitch: row_bytes };
        (0..rows).step_by(band).try_for_each(|top| {
            let to = Place { offset: to.offset + top * to.pitch, ..to };
            enqueue_copy(queue, to, from, Shape { row_bytes, rows: band.min(rows - top) })
        })
    }
}
