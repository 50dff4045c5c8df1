//! An array whose element type is known only at run time.

use std::any::Any;

use dlpark::ffi::{DLDevice, DLDeviceType};
use halogrid_core::ir::Grid;
use halogrid_core::{
    Array, ArrayLayout, ArrayRead, ArrayWrite, Call, Device, Element, ElementType, Halo, ReadArgument,
    Result, Size, with_element,
};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::layout::Layout;
use crate::{fork, gil};

/// The providers whose handles are addresses that other libraries know.
pub const GPU_PROVIDERS: [(&str, DLDeviceType); 2] =
    [("cuda", DLDeviceType::CUDA), ("rocm", DLDeviceType::ROCM)];

/// Returns DLPack's name for the memory of `device`, if other libraries can address it.
pub fn get_dlpack_device(device: &Device) -> Option<DLDevice> {
    if device.shares_host_memory() {
        return Some(DLDevice::CPU);
    }
    let (provider, index) = device.id().split_once(':')?;
    let (_, device_type) = GPU_PROVIDERS.into_iter().find(|&(name, _)| name == provider)?;
    Some(DLDevice { device_type, device_id: index.parse().ok()? })
}

/// An [`Array`] of any element type.
pub struct UntypedArray {
    element: ElementType,
    array: Box<dyn Any + Send + Sync>,
}

impl<T: Element> From<Array<T>> for UntypedArray {
    fn from(array: Array<T>) -> Self {
        Self { element: T::TYPE, array: Box::new(array) }
    }
}

impl UntypedArray {
    /// Allocates an array of zeros with `size` cells of type `element` on `device`.
    pub fn zeros(device: &Device, element: ElementType, size: Size) -> Result<Self> {
        with_element!(element, T => device.array::<T>(size, Halo::NONE).map(Self::from))
    }

    /// Allocates `size` uninitialised cells of type `element` on `device`. If the array `may_be_exported`, its rows are
    /// dense, since JAX takes no others.
    ///
    /// # Safety
    /// Every cell must be written before it is read.
    pub unsafe fn allocate(
        device: &Device,
        element: ElementType,
        size: Size,
        may_be_exported: bool,
    ) -> Result<Self> {
        let is_dense = may_be_exported && get_dlpack_device(device).is_some();
        // SAFETY: the caller writes the cells, and the devices that DLPack names can wrap memory.
        with_element!(element, T => unsafe { device.uninitialised_array::<T>(size, is_dense) }.map(Self::from))
    }

    /// Copies the array to `device`, which may be its own, in a layout that can be exported.
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        // SAFETY: the copy writes every cell.
        let mut copy = unsafe { Self::allocate(device, self.element, self.size(), true) }?;
        copy.copy_from(self).map(|()| copy)
    }

    /// Replaces its cells with those of `source`, which has the same type and size on any device.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        with_element!(self.element, T => self.as_typed_mut::<T>().copy_from(source.as_typed::<T>()))
    }

    /// Returns the typed array. Panics unless `T` is its element type.
    pub fn as_typed<T: Element>(&self) -> &Array<T> {
        self.array.downcast_ref().expect("`T` is the element type")
    }

    /// Returns the typed array for writing. Panics unless `T` is its element type.
    pub fn as_typed_mut<T: Element>(&mut self) -> &mut Array<T> {
        self.array.downcast_mut().expect("`T` is the element type")
    }

    /// Returns it as the argument for an input or a table.
    pub fn as_read_argument(&self) -> &dyn ReadArgument {
        with_element!(self.element, T => self.as_typed::<T>())
    }

    /// Copies the array to a NumPy array.
    pub fn download<'py>(&self, py: Python<'py>) -> crate::error::Result<Bound<'py, PyAny>> {
        fork::check_device(self.device().id())?;
        with_element!(self.element, T => {
            Ok(gil::release(py, || Ok(self.as_typed::<T>().download()?))?.into_pyarray(py).into_any())
        })
    }

    pub fn element_type(&self) -> ElementType {
        self.element
    }

    pub fn size(&self) -> Size {
        with_element!(self.element, T => self.as_typed::<T>().size())
    }

    pub fn device(&self) -> &Device {
        with_element!(self.element, T => self.as_typed::<T>().device())
    }

    /// Returns where its cells are, which no call changes from then on. DLPack must have a name for its device.
    pub fn pin(&self) -> Result<Layout> {
        let (handle, cell_bytes) =
            (with_element!(self.element, T => self.as_typed::<T>().raw_handle())?, self.element.bytes());
        let strides = [handle.pitch.bytes(), cell_bytes].map(|bytes| bytes as isize);
        Ok(Layout { address: handle.buffer as usize + handle.offset, size: self.size(), strides, cell_bytes })
    }

    /// Does what [`Self::pin`] does, for another library. That may release a GPU's array while it still has work on it.
    pub fn export(&self) -> Result<Layout> {
        if !self.device().shares_host_memory() {
            with_element!(self.element, T => self.as_typed::<T>().exclude_from_pool());
        }
        self.pin()
    }

    /// Binds the array to `grid` in `call`. A state gets the program's initial value if `is_fresh`.
    pub fn bind<'a>(&'a mut self, call: Call<'a>, grid: &Grid, is_fresh: bool) -> Call<'a> {
        with_element!(self.element, T => call.grid(grid.role, &grid.name, self.as_typed_mut::<T>(), is_fresh))
    }
}
