//! Arrays and streams over those that the application made with the driver itself.

use std::sync::Arc;

use crate::array::{Layout, Storage};
use crate::device::{Block, invoke};
use crate::error::require;
use crate::{Array, Device, Element, ElementType, Error, Halo, RawHandle, Result, Size, Stream, abi};

/// Returns the layout of the array at `handle`, and how many bytes of the buffer it spans.
fn compute_layout(
    handle: RawHandle,
    element: ElementType,
    size: Size,
    halo: Halo,
) -> Result<(Layout, usize)> {
    let (Size { nx, ny }, cell) = (halo.around(size), element.bytes());
    let (offset, pitch) = (handle.offset, handle.pitch.bytes());
    require!(
        offset.is_multiple_of(cell) && pitch.is_multiple_of(cell),
        "the offset {offset} and the pitch {pitch} count bytes, and must be multiples of {cell} for {element}"
    );
    let row_bytes = nx * cell;
    require!(pitch >= row_bytes, "a row of {nx} cells takes {row_bytes} bytes, and the pitch is {pitch}");
    let corner =
        halo.y.checked_mul(pitch).and_then(|rows| offset.checked_sub(rows)?.checked_sub(halo.x * cell));
    let too_small =
        || Error::Argument(format!("an offset of {offset} bytes is too small for a halo of {halo}"));
    let corner = corner.ok_or_else(too_small)?;
    let bytes = (ny - 1).saturating_mul(pitch).saturating_add(corner).saturating_add(row_bytes);
    require!(isize::try_from(bytes).is_ok(), "no memory holds {ny} rows that are {pitch} bytes apart");
    Ok((Layout { element, size, halo, corner, pitch }, bytes))
}

impl Storage {
    /// Wraps the array of `element`, `size` and `halo` that `device` has at `handle`.
    ///
    /// # Safety
    /// As for [`Device::wrap_array`].
    pub(crate) unsafe fn wrap(
        device: &Device,
        handle: RawHandle,
        element: ElementType,
        size: Size,
        halo: Halo,
    ) -> Result<Self> {
        Self::check_supported(device, element, size, halo)?;
        let (layout, bytes) = compute_layout(handle, element, size, halo)?;
        let wrap = device
            .get_interop_entry("cannot wrap memory that it did not allocate", |table| table.wrap_buffer)?;
        let (connection, free) = (device.connection(), device.connection().provider.memory.free);
        // SAFETY: the device is open, the caller guarantees `handle`, and `free` accepts what `wrap` writes.
        let buffer =
            unsafe { connection.create(free, |out| invoke!(connection, wrap, handle.buffer, bytes, out)) }?;
        let block = Block { buffer, pitch: layout.pitch, pending: Default::default(), shape: None };
        Ok(Self::from_parts(device, block, layout))
    }
}

impl Device {
    /// Returns whether its arrays are in host memory, so that a [`RawHandle`] holds an address, and a call uses an
    /// `ndarray` view with contiguous, ascending rows in place.
    pub fn shares_host_memory(&self) -> bool {
        self.connection().provider.interop.is_some_and(|table| table.shares_host_memory)
    }

    /// Returns an optional `entry` of the interop table, or an error with `reason`.
    fn get_interop_entry<E>(
        &self,
        reason: &str,
        entry: impl FnOnce(&abi::InteropTable) -> Option<E>,
    ) -> Result<E> {
        let entry = self.connection().provider.interop.and_then(entry);
        entry.ok_or_else(|| Error::Unsupported(format!("{} {reason}", self.id())))
    }

    /// Creates an array over memory that the caller owns. It is never pooled, freed or moved, and dropping the
    /// array waits for the work that uses it.
    ///
    /// # Safety
    /// The handle must be the driver's for memory of this device that holds the interior and the halo,
    /// and outlives the array. Any other work on those cells must be ordered with the array's, by a
    /// shared stream or by waiting.
    pub unsafe fn wrap_array<T: Element>(
        &self,
        handle: RawHandle,
        size: Size,
        halo: Halo,
    ) -> Result<Array<T>> {
        // SAFETY: guaranteed by the caller.
        unsafe { Storage::wrap(self, handle, T::TYPE, size, halo) }.map(Array::from_parts)
    }

    /// Creates a stream over one that the caller owns. It is never destroyed.
    ///
    /// # Safety
    /// The handle must be the driver's for a stream of this device, and outlive the result and its clones.
    pub unsafe fn wrap_stream(&self, handle: u64) -> Result<Stream> {
        let wrap =
            self.get_interop_entry("cannot wrap a stream that it did not make", |table| table.wrap_stream)?;
        let (connection, destroy) = (self.connection(), self.connection().provider.streams.destroy);
        // SAFETY: the device is open, the caller guarantees `handle`, and `destroy` accepts what `wrap` writes.
        let queue = unsafe { connection.create(destroy, |out| invoke!(connection, wrap, handle, out)) }?;
        Ok(Stream { device: self.clone(), queue: Arc::new(queue) })
    }
}

impl Stream {
    /// Returns the handle by which the driver knows this stream. It is valid while the stream lives.
    pub fn raw_handle(&self) -> Result<u64> {
        let (entry, mut handle) =
            (self.device.get_interop_entry("shows no handles of streams", |table| table.stream_handle)?, 0);
        // SAFETY: the stream belongs to the device, and both are open.
        unsafe { invoke!(self.queue.connection, entry, self.queue.raw, &raw mut handle) }?;
        Ok(handle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pitch;

    #[test]
    fn a_wrapped_array_is_measured_to_its_last_cell_and_must_fit_its_rows() {
        let compute_layout = |offset, pitch| {
            let handle = RawHandle { buffer: 0, offset, pitch: Pitch::from_bytes(pitch) };
            let measured = compute_layout(handle, ElementType::F32, Size::new(5, 3), Halo::new(2, 1));
            measured.map(|(layout, bytes)| (layout.corner, bytes)).map_err(|error| error.to_string())
        };
        assert_eq!(compute_layout(52, 40), Ok((4, 200)));
        let invalid_cases = [
            (50, 40, "multiples"),
            (52, 42, "multiples"),
            (52, 32, "36 bytes"),
            (44, 40, "halo"),
            (1 << 63, 1 << 62, "no memory"),
        ];
        for (offset, pitch, cause) in invalid_cases {
            assert!(
                compute_layout(offset, pitch).is_err_and(|error| error.contains(cause)),
                "{offset}, {pitch}"
            );
        }
    }
}
