//! What a call accepts for a grid: Halogrid's arrays and views, and `ndarray`'s.
//!
//! A device that shares the host's memory uses an `ndarray` view in place if its rows are contiguous and ascend. Any other
//! view is copied to an array of the device for the call, and copied back if the call has written it.

use ndarray::{ArrayBase, ArrayView2, Data, DataMut, Ix2};

use super::region::{Binding, HostBinding, Region, compute_host_pitch};
use super::{ArrayRead, ArrayWrite, Storage};
use crate::{Device, Element, Halo, Pitch, RawHandle, Result, Size};

/// An array that a call can read: an [`Array`](crate::Array), a view of one, or a 2D `ndarray` array or view of any strides.
pub trait ReadArgument {
    /// Binds it for reading on `device`.
    #[doc(hidden)]
    fn bind_read(&self, device: &Device) -> Result<Binding<'_>>;
}

/// An array that a call can write: an [`Array`](crate::Array), a mutable view of one, or a 2D `ndarray` array or mutable
/// view of any strides.
pub trait WriteArgument: ReadArgument {
    /// Binds it for writing on `device`. Unless it `is_read` too, the call does not depend on its cells.
    #[doc(hidden)]
    fn bind_write(&mut self, device: &Device, is_read: bool) -> Result<Binding<'_>>;

    /// Binds it for reading on `device`, with a halo that a halo exchange may fill.
    #[doc(hidden)]
    fn bind_with_writable_halo(&mut self, device: &Device) -> Result<Binding<'_>> {
        self.bind_read(device)
    }
}

impl<A: ArrayRead> ReadArgument for A {
    fn bind_read(&self, _: &Device) -> Result<Binding<'_>> {
        Ok(Binding::Read(self.region()))
    }
}

impl<A: ArrayWrite> WriteArgument for A {
    fn bind_write(&mut self, _: &Device, _: bool) -> Result<Binding<'_>> {
        Ok(self.bind_exclusive())
    }

    fn bind_with_writable_halo(&mut self, _: &Device) -> Result<Binding<'_>> {
        Ok(Binding::Exclusive(A::region(self)))
    }
}

/// Wraps the cells of `size` and `strides` at `first`, if `device` can use them in place.
///
/// # Safety
/// The cells must stay valid while the result lives, and must be writable if it is written.
unsafe fn try_wrap<T: Element>(
    device: &Device,
    first: *const T,
    size: Size,
    strides: &[isize],
) -> Option<Result<Storage>> {
    let pitch = compute_host_pitch::<T>(size, strides).filter(|_| device.shares_host_memory())?;
    let handle = RawHandle { buffer: first.expose_provenance() as u64, offset: 0, pitch: Pitch(pitch) };
    // SAFETY: the device's handles are host addresses, and the caller guarantees the cells.
    Some(unsafe { Storage::wrap(device, handle, T::TYPE, size, Halo::NONE) })
}

/// Allocates an array on `device` of the size of `cells`, and copies them to it if `is_read`.
fn stage<T: Element>(device: &Device, cells: ArrayView2<T>, is_read: bool) -> Result<Storage> {
    let storage = Storage::new(device, T::TYPE, Size::of_shape(cells.dim()), Halo::NONE)?;
    if is_read {
        storage.region().upload(cells)?;
    }
    Ok(storage)
}

impl<S: Data<Elem: Element>> ReadArgument for ArrayBase<S, Ix2> {
    fn bind_read(&self, device: &Device) -> Result<Binding<'_>> {
        // SAFETY: the binding borrows the cells, and a run writes no input or table.
        let wrapped = unsafe { try_wrap(device, self.as_ptr(), Size::of_shape(self.dim()), self.strides()) };
        let storage = wrapped.unwrap_or_else(|| stage(device, self.view(), true))?;
        Ok(Binding::Host(HostBinding { storage, write_back: None }))
    }
}

impl<S: DataMut<Elem: Element>> WriteArgument for ArrayBase<S, Ix2> {
    fn bind_write(&mut self, device: &Device, is_read: bool) -> Result<Binding<'_>> {
        let mut cells = self.view_mut();
        // SAFETY: the binding borrows the cells exclusively.
        let wrapped =
            unsafe { try_wrap(device, cells.as_mut_ptr(), Size::of_shape(cells.dim()), cells.strides()) };
        Ok(Binding::Host(match wrapped {
            Some(storage) => HostBinding { storage: storage?, write_back: None },
            None => HostBinding {
                storage: stage(device, cells.view(), is_read)?,
                write_back: Some(Box::new(move |result: Region| result.download(cells))),
            },
        }))
    }
}
