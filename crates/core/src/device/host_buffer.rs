//! Host memory that a device can copy to and from without the CPU's help.

use std::sync::Arc;

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Connection, Device, invoke};
use crate::{Element, Result, Size};

/// A dense 2D array in host memory, pinned where the driver can do that.
pub struct HostBuffer<T: Element> {
    connection: Arc<Connection>,
    pub(super) memory: *mut T,
    size: Size,
}

// SAFETY: it owns its memory as a `Vec` does, and any thread may free it.
unsafe impl<T: Element> Send for HostBuffer<T> {}
// SAFETY: shared references only read.
unsafe impl<T: Element> Sync for HostBuffer<T> {}

impl Device {
    /// Allocates a zeroed host buffer of `size`, for [`Stream`](crate::Stream)'s transfers.
    pub fn host_buffer<T: Element>(&self, size: Size) -> Result<HostBuffer<T>> {
        let (connection, cells) = (self.connection().clone(), size.checked()?.cells());
        let (allocate, mut memory) = (connection.provider.memory.allocate_host, std::ptr::null_mut());
        // SAFETY: the device is open.
        unsafe { invoke!(connection, allocate, cells * size_of::<T>(), &raw mut memory) }?;
        let memory = memory.cast::<T>();
        // SAFETY: the provider gave this many aligned cells, and zero is a value of every element type.
        unsafe { memory.write_bytes(0, cells) };
        Ok(HostBuffer { connection, memory, size })
    }
}

impl<T: Element> HostBuffer<T> {
    /// Returns its columns and rows.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Returns its cells.
    pub fn view(&self) -> ArrayView2<'_, T> {
        // SAFETY: the cells are initialised, and no transfer uses a buffer that can be borrowed.
        unsafe { ArrayView2::from_shape_ptr(self.size.shape(), self.memory) }
    }

    /// Returns its cells, to write.
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        // SAFETY: as in `view`, and the borrow is exclusive.
        unsafe { ArrayViewMut2::from_shape_ptr(self.size.shape(), self.memory) }
    }

    pub(super) fn pitch(&self) -> usize {
        self.size.nx * size_of::<T>()
    }
}

impl<T: Element> Drop for HostBuffer<T> {
    fn drop(&mut self) {
        let bytes = self.pitch() * self.size.ny;
        // SAFETY: it came from `allocate_host` with this size, and a transfer waits before dropping it.
        unsafe { (self.connection.provider.memory.free_host)(self.connection.raw, self.memory.cast(), bytes) }
    }
}
