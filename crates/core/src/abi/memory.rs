//! Buffers, and copies of rectangles of bytes.

use std::ffi::c_void;

use super::{Device, Sink, Status, Stream};

/// Memory on a device.
#[derive(Debug)]
pub enum Buffer {}

/// Where a rectangle starts in a buffer. The host has checked that all of it lies inside.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The buffer.
    pub buffer: *mut Buffer,
    /// Bytes from the start of the buffer.
    pub offset: usize,
    /// Bytes from one row to the next.
    pub pitch: usize,
}

/// The shape of a rectangle. Neither side is 0.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Bytes in a row.
    pub row_bytes: usize,
    /// Rows.
    pub rows: usize,
}

/// Allocating and copying. Entries that take a stream only queue their work on it, or may do it at
/// once; the host keeps buffers and host memory valid until it has seen that work complete.
#[repr(C)]
#[derive(Debug)]
pub struct MemoryTable {
    /// The size of this struct.
    pub size: usize,
    /// Allocates rows with any contents, and chooses their pitch: at least `row_bytes`, and a multiple
    /// of the largest power of two up to 8 that divides it. The host owns the result until `free`,
    /// and pools it. May block.
    pub allocate: unsafe extern "C" fn(
        device: *mut Device,
        shape: Shape,
        buffer: *mut *mut Buffer,
        pitch: *mut usize,
        error: *const Sink,
    ) -> Status,
    /// Frees a buffer that no queued work uses. May block.
    pub free: unsafe extern "C" fn(device: *mut Device, buffer: *mut Buffer),
    /// Allocates host memory, aligned to 8 bytes, that transfers are fastest with: pinned, where the
    /// driver has that. The host owns it until `free_host`. May block.
    pub allocate_host: unsafe extern "C" fn(
        device: *mut Device,
        bytes: usize,
        memory: *mut *mut c_void,
        error: *const Sink,
    ) -> Status,
    /// Frees what `allocate_host` gave for `bytes`, which no queued work uses. May block.
    pub free_host: unsafe extern "C" fn(device: *mut Device, memory: *mut c_void, bytes: usize),
    /// Sets a rectangle to zero.
    pub zero: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        to: Place,
        shape: Shape,
        error: *const Sink,
    ) -> Status,
    /// Copies a rectangle from any host memory.
    pub upload: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        to: Place,
        from: *const c_void,
        from_pitch: usize,
        shape: Shape,
        error: *const Sink,
    ) -> Status,
    /// Copies a rectangle to any host memory, leaving the bytes between its rows alone.
    pub download: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        to: *mut c_void,
        to_pitch: usize,
        from: Place,
        shape: Shape,
        error: *const Sink,
    ) -> Status,
    /// Copies a rectangle between two different buffers of the device.
    pub copy: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        to: Place,
        from: Place,
        shape: Shape,
        error: *const Sink,
    ) -> Status,
}

/// The driver's own handles, for code that works on our buffers directly.
#[repr(C)]
#[derive(Debug)]
pub struct InteropTable {
    /// The size of this struct.
    pub size: usize,
    /// The address or handle by which the driver knows a buffer. The buffer still owns it. Never blocks.
    pub buffer_handle: unsafe extern "C" fn(device: *mut Device, buffer: *mut Buffer) -> u64,
    /// May be null. Stores the handle by which the driver knows a stream, which still owns it. Never blocks.
    pub stream_handle: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            handle: *mut u64,
            error: *const Sink,
        ) -> Status,
    >,
    /// May be null. Makes a buffer for `bytes` of the application's memory, which `free` then leaves alone.
    /// Its rows have any pitch that is a multiple of their cells' size. May block.
    pub wrap_buffer: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            handle: u64,
            bytes: usize,
            buffer: *mut *mut Buffer,
            error: *const Sink,
        ) -> Status,
    >,
    /// May be null. Makes a stream for one of the application's, which `destroy` then leaves alone. May block.
    pub wrap_stream: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            handle: u64,
            stream: *mut *mut Stream,
            error: *const Sink,
        ) -> Status,
    >,
    /// Whether a buffer's handle is a host address, and `wrap_buffer` takes any host memory. Work on a wrapped
    /// buffer then accesses nothing but its arrays' cells: the bytes between rows may be unmapped, or another thread's.
    pub shares_host_memory: bool,
}
