//! The entries that allocate and copy.

use std::ffi::c_void;
use std::ptr::NonNull;

use halogrid_core::abi::{self, Shape, Stream};

use super::entry::{borrow, entry, infallible_entry, into_handle, release};
use crate::{Device, Place};

impl<B> Place<'_, B> {
    /// # Safety
    /// The buffer must be a live handle to a `B`.
    pub(crate) unsafe fn from_abi(place: abi::Place) -> Self {
        // SAFETY: guaranteed by the caller.
        Self { buffer: unsafe { borrow(place.buffer) }, offset: place.offset, pitch: place.pitch }
    }
}

pub(super) fn table<D: Device>() -> abi::MemoryTable {
    abi::MemoryTable {
        size: size_of::<abi::MemoryTable>(),
        allocate: entry!(D: Device, device, (shape: Shape, buffer: *mut *mut abi::Buffer, pitch: *mut usize) => {
            device.allocate(shape).map(|value| (*buffer, *pitch) = (into_handle(value.0), value.1))
        }),
        free: release::<D::Buffer, _>,
        allocate_host: entry!(D: Device, device, (bytes: usize, memory: *mut *mut c_void) => {
            device.allocate_host(bytes).map(|value| *memory = value.as_ptr().cast())
        }),
        free_host: infallible_entry!(D: Device, device, (memory: *mut c_void, bytes: usize) => {
            device.free_host(NonNull::new_unchecked(memory.cast()), bytes)
        }),
        zero: entry!(D: Device, device, (stream: *mut Stream, to: abi::Place, shape: Shape) => {
            device.zero(borrow(stream), Place::from_abi(to), shape)
        }),
        upload: entry!(D: Device, device, (
            stream: *mut Stream, to: abi::Place, from: *const c_void, pitch: usize, shape: Shape
        ) => {
            device.upload(borrow(stream), Place::from_abi(to), from.cast(), pitch, shape)
        }),
        download: entry!(D: Device, device, (
            stream: *mut Stream, to: *mut c_void, pitch: usize, from: abi::Place, shape: Shape
        ) => {
            device.download(borrow(stream), to.cast(), pitch, Place::from_abi(from), shape)
        }),
        copy: entry!(D: Device, device, (stream: *mut Stream, to: abi::Place, from: abi::Place, shape: Shape) => {
            device.copy(borrow(stream), Place::from_abi(to), Place::from_abi(from), shape)
        }),
    }
}
