//! Devices whose arrays are in host memory. All work is done when it is asked for, so streams and events
//! are empty.

use crate::{Device, Place, Result, Shape};

/// A device whose buffers the host can address. It gets [`Device`] from this.
///
/// # Safety
/// [`HostMemory::start`] must return the address of all the rows that [`HostMemory::rows`] was asked for, at the
/// pitch that it returned. They must be readable and writable for as long as the buffer lives.
pub unsafe trait HostMemory: Send + Sync + Sized + 'static {
    /// A buffer. Dropping it frees it.
    type Rows: Send + Sync;

    /// Allocates the rows of `shape`, as [`Device::allocate`] does.
    fn rows(&self, shape: Shape) -> Result<(Self::Rows, usize)>;

    /// Returns the first byte of a buffer.
    fn start(buffer: &Self::Rows) -> *mut u8;
}

fn address<D: HostMemory>(place: Place<D::Rows>) -> *mut u8 {
    D::start(place.buffer).wrapping_add(place.offset)
}

/// # Safety
/// Both rectangles must be valid, and must not overlap.
unsafe fn copy_rows(to: *mut u8, to_pitch: usize, from: *const u8, from_pitch: usize, shape: Shape) {
    let dense = to_pitch == shape.row_bytes && from_pitch == shape.row_bytes;
    let (rows, bytes) = if dense { (1, shape.rows * shape.row_bytes) } else { (shape.rows, shape.row_bytes) };
    for row in 0..rows {
        // SAFETY: guaranteed by the caller.
        unsafe { to.add(row * to_pitch).copy_from_nonoverlapping(from.add(row * from_pitch), bytes) }
    }
}

// SAFETY: host memory is the default allocation, all work is synchronous, and `HostMemory` guarantees buffers.
unsafe impl<D: HostMemory> Device for D {
    type Buffer = D::Rows;
    type Stream = ();
    type Event = ();

    fn allocate(&self, shape: Shape) -> Result<(D::Rows, usize)> {
        self.rows(shape)
    }

    unsafe fn zero(&self, (): &(), to: Place<D::Rows>, shape: Shape) -> Result<()> {
        // SAFETY: the trait's contract.
        (0..shape.rows)
            .for_each(|row| unsafe { address::<D>(to).add(row * to.pitch).write_bytes(0, shape.row_bytes) });
        Ok(())
    }

    unsafe fn upload(
        &self,
        (): &(),
        to: Place<D::Rows>,
        from: *const u8,
        pitch: usize,
        shape: Shape,
    ) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { copy_rows(address::<D>(to), to.pitch, from, pitch, shape) };
        Ok(())
    }

    unsafe fn download(
        &self,
        (): &(),
        to: *mut u8,
        pitch: usize,
        from: Place<D::Rows>,
        shape: Shape,
    ) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { copy_rows(to, pitch, address::<D>(from), from.pitch, shape) };
        Ok(())
    }

    unsafe fn copy(&self, stream: &(), to: Place<D::Rows>, from: Place<D::Rows>, shape: Shape) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.upload(stream, to, address::<D>(from), from.pitch, shape) }
    }

    fn stream(&self) -> Result<()> {
        Ok(())
    }

    fn synchronise(&self, (): &()) -> Result<()> {
        Ok(())
    }

    fn record(&self, (): &()) -> Result<()> {
        Ok(())
    }

    fn wait(&self, (): &(), (): &()) -> Result<()> {
        Ok(())
    }

    fn query(&self, (): &(), _: bool) -> Result<bool> {
        Ok(true)
    }
}
