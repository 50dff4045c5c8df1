//! The entries that show and take the driver's own handles.

use halogrid_core::abi::{self, Buffer, Stream};

use super::entry::{borrow, entry, infallible_entry, into_handle};
use crate::Interop;

pub(super) fn table<D: Interop>() -> abi::InteropTable {
    abi::InteropTable {
        size: size_of::<abi::InteropTable>(),
        buffer_handle: infallible_entry!(D: Interop, device, (buffer: *mut Buffer) -> u64 => {
            device.buffer_handle(borrow(buffer))
        }),
        stream_handle: Some(entry!(D: Interop, device, (stream: *mut Stream, raw: *mut u64) => {
            device.stream_handle(borrow(stream)).map(|value| *raw = value)
        })),
        wrap_buffer: Some(entry!(D: Interop, device, (raw: u64, bytes: usize, buffer: *mut *mut Buffer) => {
            device.wrap_buffer(raw, bytes).map(|value| *buffer = into_handle(value))
        })),
        wrap_stream: Some(entry!(D: Interop, device, (raw: u64, stream: *mut *mut Stream) => {
            device.wrap_stream(raw).map(|value| *stream = into_handle(value))
        })),
        shares_host_memory: D::SHARES_HOST_MEMORY,
    }
}
