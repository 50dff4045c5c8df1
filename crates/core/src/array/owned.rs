//! Arrays that own their memory.

use std::marker::PhantomData;
use std::sync::atomic::Ordering;

use ndarray::ArrayView2;

use super::traits::{Backing, BackingMut};
use super::{ArrayLayout, ArrayRead, ArrayWrite, Binding, Region, Storage};
use crate::{Device, Element, Halo, Result, Size};

/// A pitched 2D array with a halo, on a device. Dropping it gives its memory to the device's pool.
#[derive(derive_more::Debug)]
#[debug("Array<{}>({}, halo {}, on {})", _0.layout.element, _0.layout.size, _0.layout.halo, _0.device.id())]
pub struct Array<T>(Storage, PhantomData<T>);

impl Device {
    /// Allocates an array of zeros, with an interior of `size` inside `halo`.
    pub fn array<T: Element>(&self, size: Size, halo: Halo) -> Result<Array<T>> {
        let storage = Storage::new(self, T::TYPE, size, halo)?;
        storage.region().subregion(storage.layout.whole())?.zero()?;
        Ok(Array(storage, PhantomData))
    }

    /// Allocates an array of `size` with no halo, and leaves its cells uninitialised. If `is_dense`, its rows have no gap
    /// between them, as other libraries expect.
    ///
    /// # Safety
    /// Every cell must be written before it is read. If `is_dense`, the device must be able to [wrap](Self::wrap_array)
    /// memory, since only such a device takes any pitch.
    pub unsafe fn uninitialised_array<T: Element>(&self, size: Size, is_dense: bool) -> Result<Array<T>> {
        let storage = match is_dense {
            true => Storage::new_dense(self, T::TYPE, size),
            false => Storage::new(self, T::TYPE, size, Halo::NONE),
        };
        storage.map(Array::from_parts)
    }

    /// Allocates an array whose interior is `interior`, with a halo of zeros.
    pub fn array_from<T: Element>(&self, interior: ArrayView2<T>, halo: Halo) -> Result<Array<T>> {
        let storage = Storage::new(self, T::TYPE, Size::of_shape(interior.dim()), halo)?;
        storage.layout.halo_strips().try_for_each(|strip| storage.region().subregion(strip)?.zero())?;
        storage.region().upload(interior)?;
        Ok(Array(storage, PhantomData))
    }

    /// Allocates an array whose interior and halo together are `whole`.
    pub fn array_from_padded<T: Element>(&self, whole: ArrayView2<T>, halo: Halo) -> Result<Array<T>> {
        let storage = Storage::new(self, T::TYPE, halo.inside(Size::of_shape(whole.dim()))?, halo)?;
        storage.region().subregion(storage.layout.whole())?.upload(whole)?;
        Ok(Array(storage, PhantomData))
    }
}

impl<T: Element> Array<T> {
    /// Wraps `storage`, which must hold cells of type `T`.
    pub(crate) fn from_parts(storage: Storage) -> Self {
        Self(storage, PhantomData)
    }

    /// Makes dropping the array free its memory. The pool would reuse that at once, even if code that was given the
    /// [raw handle](ArrayLayout::raw_handle) still had work on it in a stream of its own.
    pub fn exclude_from_pool(&self) {
        self.0.bypasses_pool.store(true, Ordering::Relaxed);
    }

    /// Copies the array, with its halo, to `device`, which may be its own.
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        let storage = Storage::new(device, T::TYPE, self.size(), self.halo())?;
        storage.region().subregion(self.whole())?.copy_across::<T>(self.region().subregion(self.whole())?)?;
        Ok(Self(storage, PhantomData))
    }
}

impl<T: Element> Backing for Array<T> {
    fn region(&self) -> Region<'_> {
        self.0.region()
    }
}

impl<T: Element> BackingMut for Array<T> {
    fn bind_exclusive(&mut self) -> Binding<'_> {
        Binding::Whole(&mut self.0)
    }
}

impl<T: Element> ArrayRead for Array<T> {
    type Element = T;
}

impl<T: Element> ArrayWrite for Array<T> {}
