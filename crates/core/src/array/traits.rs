//! What every array and view can do, so that downstream code can take either.

use std::marker::PhantomData;
use std::sync::atomic::Ordering;

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::{Binding, Region, View, ViewMut};
use crate::{Device, Element, ElementType, Error, Extent, Halo, Pitch, Result, Size};

/// The sealed supertrait of all arrays: other crates cannot name it, so they cannot implement them.
pub trait Backing {
    fn region(&self) -> Region<'_>;
}

/// The sealed supertrait of the arrays that can be written.
pub trait BackingMut: Backing {
    fn bind_exclusive(&mut self) -> Binding<'_>;
}

/// Where an array is, in its driver's terms. It stays true while the array lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RawHandle {
    /// The driver's address or handle of the buffer; a host address on the `cpu` provider.
    pub buffer: u64,
    /// Bytes from there to the first cell of the interior.
    pub offset: usize,
    /// The distance between rows.
    pub pitch: Pitch,
}

/// The shape of an array or a view.
pub trait ArrayLayout: Backing {
    /// Returns the device that holds it.
    fn device(&self) -> &Device {
        self.region().device()
    }

    /// Returns what it stores.
    fn element_type(&self) -> ElementType {
        self.region().layout.element
    }

    /// Returns the columns and rows of the interior.
    fn size(&self) -> Size {
        self.region().layout.size
    }

    /// Returns the cells around the interior.
    fn halo(&self) -> Halo {
        self.region().layout.halo
    }

    /// Returns the extent of the interior.
    fn interior(&self) -> Extent {
        self.region().layout.interior()
    }

    /// Returns the extent of the interior together with the halo.
    fn whole(&self) -> Extent {
        self.region().layout.whole()
    }

    /// Returns the distance between rows.
    fn pitch(&self) -> Pitch {
        Pitch(self.region().layout.pitch)
    }

    /// Returns the distances between rows and between columns, in cells: `ndarray`'s order and unit.
    fn strides(&self) -> [usize; 2] {
        [self.pitch().bytes() / self.element_type().bytes(), 1]
    }

    /// Waits for the work that uses the array, and returns its location for code that calls the driver
    /// itself. From then on a call may have to copy its result back to keep it there.
    fn raw_handle(&self) -> Result<RawHandle> {
        let region = self.region();
        let connection = region.device().connection();
        let no_handles = || Error::Unsupported(format!("{} shows no raw handles", region.device().id()));
        let interop = connection.provider.interop.ok_or_else(no_handles)?;
        region.block().synchronise()?;
        region.storage.pinned.store(true, Ordering::Relaxed);
        // SAFETY: the buffer belongs to the device, and both are alive.
        let buffer = unsafe { (interop.buffer_handle)(connection.raw, region.block().buffer.raw) };
        Ok(RawHandle { buffer, offset: region.layout.origin(), pitch: self.pitch() })
    }
}

impl<A: Backing + ?Sized> ArrayLayout for A {}

/// Reading an array or a view. Every method blocks until its cells have arrived.
pub trait ArrayRead: ArrayLayout {
    /// What it stores.
    type Element: Element;

    /// Returns the interior, with shape `(ny, nx)`.
    fn download(&self) -> Result<Array2<Self::Element>> {
        self.region().to_array()
    }

    /// Returns the cells of `extent`.
    fn download_extent(&self, extent: Extent) -> Result<Array2<Self::Element>> {
        self.region().subregion(extent)?.to_array()
    }

    /// Copies the interior into cells of the same shape and any strides.
    fn download_into(&self, to: ArrayViewMut2<Self::Element>) -> Result<()> {
        self.region().download(to)
    }

    /// Returns the cells of `extent`, as an array with no halo.
    fn view(&self, extent: Extent) -> Result<View<'_, Self::Element>> {
        Ok(View(self.region().subregion(extent)?, PhantomData))
    }
}

/// Writing an array or a view. Every method blocks until its cells have arrived.
pub trait ArrayWrite: ArrayRead + BackingMut {
    /// Replaces the interior with cells of shape `(ny, nx)` and any strides.
    fn upload(&mut self, from: ArrayView2<Self::Element>) -> Result<()> {
        self.region().upload(from)
    }

    /// Replaces the cells of an extent.
    fn upload_extent(&mut self, extent: Extent, from: ArrayView2<Self::Element>) -> Result<()> {
        self.region().subregion(extent)?.upload(from)
    }

    /// Replaces the interior with that of an array on this device or any other.
    fn copy_from(&mut self, from: &impl ArrayRead<Element = Self::Element>) -> Result<()> {
        self.region().copy_across::<Self::Element>(from.region())
    }

    /// Sets the interior to zero.
    fn zero(&mut self) -> Result<()> {
        self.region().zero()
    }

    /// Returns the cells of `extent`, as an array with no halo that can be written.
    fn view_mut(&mut self, extent: Extent) -> Result<ViewMut<'_, Self::Element>> {
        Ok(ViewMut(self.region().subregion(extent)?, PhantomData))
    }
}

macro_rules! impl_view {
    ($($view:ident),*) => {$(
        impl<T> $view<'_, T> {
            /// Returns the same cells, of which the outer ones are now `halo`.
            pub fn with_halo(self, halo: Halo) -> Result<Self> {
                Ok(Self(self.0.with_halo(halo)?, PhantomData))
            }
        }

        impl<T: Element> Backing for $view<'_, T> {
            fn region(&self) -> Region<'_> {
                self.0
            }
        }

        impl<T: Element> ArrayRead for $view<'_, T> {
            type Element = T;
        }
    )*};
}
impl_view!(View, ViewMut);

impl<T: Element> BackingMut for ViewMut<'_, T> {
    fn bind_exclusive(&mut self) -> Binding<'_> {
        Binding::Exclusive(self.0)
    }
}

impl<T: Element> ArrayWrite for ViewMut<'_, T> {}
