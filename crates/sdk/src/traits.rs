//! What a provider implements. The host has checked every argument before it gets here.

use std::alloc::{self, Layout};
use std::ffi::CStr;
use std::ptr::NonNull;

use crate::{DeviceInfo, Error, Host, Library, Result, Shape};

/// A source of devices.
pub trait Provider: Send + Sync + 'static {
    /// Its devices, once they are open.
    type Device: Device;

    /// Returns its name in selectors: lower-case ASCII letters, digits, `-` and `_`. It must not touch a driver.
    fn name(&self) -> &'static CStr;

    /// Returns the priority: among devices of one rank, the higher comes first. It must not touch a driver.
    fn priority(&self) -> i32;

    /// Loads the driver and describes its devices, in an order that is the same in every process.
    /// An error should say what to install.
    fn list(&self, host: &Host) -> Result<Vec<DeviceInfo>>;

    /// Opens the device at `index` in that order.
    fn open(&self, index: usize, host: &Host) -> Result<Self::Device>;

    /// Loads and describes the vendors' libraries that it uses, the missing ones too. It needs no device.
    fn libraries(&self, _host: &Host) -> Vec<Library> {
        Vec::new()
    }
}

/// Where a rectangle starts in a buffer.
#[derive(Debug)]
pub struct Place<'a, B> {
    /// The buffer.
    pub buffer: &'a B,
    /// Bytes from its start.
    pub offset: usize,
    /// Bytes from one row to the next.
    pub pitch: usize,
}

impl<B> Clone for Place<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Place<'_, B> {}

/// Memory, streams and events. Methods that take a stream may do their work at once, or only queue it.
///
/// The `unsafe` methods share one contract, which the host keeps: each rectangle lies inside its
/// buffer or host memory, both stay valid until the work is complete, and no other work races with it.
///
/// # Safety
/// Safe code in the host relies on an implementation for these guarantees:
/// - [`Device::allocate_host`] returns `bytes` bytes that are readable, writable, aligned to 8 and not
///   aliased, until [`Device::free_host`] receives them. Override both methods, or neither.
/// - [`Device::allocate`] returns a buffer that holds every row of `shape` at the returned pitch.
/// - Work accesses only its own rectangles, and not after [`Device::synchronise`] has returned or
///   [`Device::query`] has reported its completion.
///
/// So a safe `impl` is rejected:
///
/// ```compile_fail,E0200
/// # use halogrid_sdk::*;
/// struct Dangling;
///
/// impl Device for Dangling {
///     fn allocate_host(&self, _bytes: usize) -> Result<std::ptr::NonNull<u8>> {
///         Ok(std::ptr::NonNull::dangling())
///     }
/// #   type Buffer = ();
/// #   type Stream = ();
/// #   type Event = ();
/// #   fn allocate(&self, _: Shape) -> Result<((), usize)> { Ok(((), 0)) }
/// #   unsafe fn zero(&self, _: &(), _: Place<()>, _: Shape) -> Result<()> { Ok(()) }
/// #   unsafe fn upload(&self, _: &(), _: Place<()>, _: *const u8, _: usize, _: Shape) -> Result<()> { Ok(()) }
/// #   unsafe fn download(&self, _: &(), _: *mut u8, _: usize, _: Place<()>, _: Shape) -> Result<()> { Ok(()) }
/// #   unsafe fn copy(&self, _: &(), _: Place<()>, _: Place<()>, _: Shape) -> Result<()> { Ok(()) }
/// #   fn stream(&self) -> Result<()> { Ok(()) }
/// #   fn synchronise(&self, _: &()) -> Result<()> { Ok(()) }
/// #   fn record(&self, _: &()) -> Result<()> { Ok(()) }
/// #   fn wait(&self, _: &(), _: &()) -> Result<()> { Ok(()) }
/// #   fn query(&self, _: &(), _: bool) -> Result<bool> { Ok(true) }
/// }
/// ```
#[allow(clippy::missing_safety_doc, reason = "the trait states the contract once")]
pub unsafe trait Device: Send + Sync + Sized + 'static {
    /// Memory on the device. Dropping it frees it.
    type Buffer: Send + Sync;
    /// A queue whose work runs in order. Work that is queued when it is dropped must still complete.
    type Stream: Send + Sync;
    /// A point in a stream.
    type Event: Send + Sync;

    /// Allocates the uninitialised rows of `shape`, and returns their pitch: at least `row_bytes`, and a multiple of the largest
    /// power of two up to 8 that divides it.
    fn allocate(&self, shape: Shape) -> Result<(Self::Buffer, usize)>;

    /// Allocates `bytes` of the host memory that transfers are fastest with, aligned to 8. By default it is not pinned.
    fn allocate_host(&self, bytes: usize) -> Result<NonNull<u8>> {
        // SAFETY: the size of the layout is not 0.
        let memory = host_layout(bytes).and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }));
        memory.ok_or_else(|| Error::OutOfMemory(format!("the host cannot allocate {bytes} bytes")))
    }

    /// Frees what [`Device::allocate_host`] gave for `bytes`.
    unsafe fn free_host(&self, memory: NonNull<u8>, bytes: usize) {
        // SAFETY: it was allocated above, with this layout.
        unsafe { alloc::dealloc(memory.as_ptr(), host_layout(bytes).expect("it was allocated")) }
    }

    /// Sets the rectangle of `shape` at `to` to zero.
    unsafe fn zero(&self, stream: &Self::Stream, to: Place<Self::Buffer>, shape: Shape) -> Result<()>;

    /// Copies `shape` to `to` from the host rows at `from`, which are `pitch` bytes apart.
    unsafe fn upload(
        &self,
        stream: &Self::Stream,
        to: Place<Self::Buffer>,
        from: *const u8,
        pitch: usize,
        shape: Shape,
    ) -> Result<()>;

    /// Copies `shape` from `from` to the host rows at `to`, which are `pitch` bytes apart.
    unsafe fn download(
        &self,
        stream: &Self::Stream,
        to: *mut u8,
        pitch: usize,
        from: Place<Self::Buffer>,
        shape: Shape,
    ) -> Result<()>;

    /// Copies `shape` from `from` to `to`, which are in different buffers.
    unsafe fn copy(
        &self,
        stream: &Self::Stream,
        to: Place<Self::Buffer>,
        from: Place<Self::Buffer>,
        shape: Shape,
    ) -> Result<()>;

    /// Creates a stream.
    fn stream(&self) -> Result<Self::Stream>;

    /// Blocks until the work queued so far is complete, or has failed and released host memory.
    fn synchronise(&self, stream: &Self::Stream) -> Result<()>;

    /// Records an event that completes with the work queued in `stream` so far.
    fn record(&self, stream: &Self::Stream) -> Result<Self::Event>;

    /// Makes the work that is queued later in `stream` wait for `event`.
    fn wait(&self, stream: &Self::Stream, event: &Self::Event) -> Result<()>;

    /// Returns whether `event` is complete. With `block`, waits until it is.
    fn query(&self, event: &Self::Event, block: bool) -> Result<bool>;
}

/// The global allocator must not be called with a size of 0, so that case gets one byte.
fn host_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), 64).ok()
}

/// Access to the driver's own handles.
pub trait Interop: Device {
    /// Whether a buffer's handle is a host address, and [`Interop::wrap_buffer`] takes any host memory. Work on a wrapped
    /// buffer must then access nothing but its arrays' cells: the bytes between rows may be unmapped, or another thread's.
    const SHARES_HOST_MEMORY: bool = false;

    /// Returns the address or handle by which the driver knows a buffer.
    fn buffer_handle(&self, buffer: &Self::Buffer) -> u64;

    /// Returns the handle by which the driver knows a stream.
    fn stream_handle(&self, _stream: &Self::Stream) -> Result<u64> {
        Err(Error::Unsupported("its streams have no handles".into()))
    }

    /// Wraps the `bytes` at `handle`, which the caller owns, as a buffer. Dropping it does not free them.
    ///
    /// # Safety
    /// The handle must be the driver's for that much of this device's memory, and outlive the result.
    unsafe fn wrap_buffer(&self, _handle: u64, _bytes: usize) -> Result<Self::Buffer> {
        Err(Error::Unsupported("it cannot wrap memory that it did not allocate".into()))
    }

    /// Wraps the stream `handle`, which the caller owns. Dropping it does not destroy that.
    ///
    /// # Safety
    /// The handle must be the driver's for a stream of this device, and outlive the result.
    unsafe fn wrap_stream(&self, _handle: u64) -> Result<Self::Stream> {
        Err(Error::Unsupported("it cannot wrap a stream that it did not make".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::HostMemory;

    struct DefaultAllocation;

    // SAFETY: it has no buffers.
    unsafe impl HostMemory for DefaultAllocation {
        type Rows = std::convert::Infallible;

        fn rows(&self, _: Shape) -> Result<(Self::Rows, usize)> {
            Err(Error::Unsupported("it has no buffers".into()))
        }

        fn start(buffer: &Self::Rows) -> *mut u8 {
            match *buffer {}
        }
    }

    #[test]
    fn the_allocator_never_receives_a_size_of_0() {
        assert_eq!(host_layout(0).map(|layout| layout.size()), Some(1));
        let memory = DefaultAllocation.allocate_host(0).unwrap();
        // SAFETY: it was allocated for 0 bytes.
        unsafe { DefaultAllocation.free_host(memory, 0) };
        assert!(matches!(DefaultAllocation.allocate_host(usize::MAX), Err(Error::OutOfMemory(_))));
    }
}
