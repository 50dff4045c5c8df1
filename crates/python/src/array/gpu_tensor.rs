//! An array in the memory of a GPU. A call uses it in place if its rows are contiguous and of the grid's type, and
//! otherwise through a mirror on the host.

use std::any::Any;

use halogrid_core::ndarray::ArrayViewMut2;
use halogrid_core::{
    Array, ArrayRead, ArrayWrite, Device, Element, ElementType, Halo, Pitch, RawHandle, Size, with_element,
};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;

use super::host_array::{HostArray, get_dtype};
use super::layout::Layout;
use super::untyped::UntypedArray;
use crate::error::Result;
use crate::gil;

/// The cells of `layout` on `device`. Its default stream is ordered after the work that produces them.
pub struct GpuTensor {
    pub device: Device,
    pub layout: Layout,
    pub dtype: Py<PyArrayDescr>,
    /// Keeps the memory alive.
    pub _owner: Box<dyn Any + Send + Sync>,
}

/// One axis of a tensor, in ascending order of addresses.
#[derive(Clone, Copy)]
struct AscendingAxis {
    /// Its index in the tensor's layout.
    index: usize,
    /// The distinct cells along it.
    length: usize,
    stride: usize,
}

impl GpuTensor {
    /// Wraps `size` cells of type `T` at `address`, in rows that are `pitch` bytes apart.
    ///
    /// # Safety
    /// They must lie in the tensor, which must outlive the result.
    unsafe fn wrap_rows<T: Element>(&self, address: usize, size: Size, pitch: usize) -> Result<Array<T>> {
        let handle = RawHandle { buffer: address as u64, offset: 0, pitch: Pitch::from_bytes(pitch) };
        // SAFETY: guaranteed by the caller, and the device's default stream follows the producer's work.
        Ok(unsafe { self.device.wrap_array(handle, size, Halo::NONE) }?)
    }

    /// Wraps it as an array of `element`, if it has that type and contiguous, ascending rows.
    ///
    /// # Safety
    /// It must outlive the result.
    pub unsafe fn try_wrap(&self, py: Python<'_>, element: ElementType) -> Result<Option<UntypedArray>> {
        let has_type = self.dtype.bind(py).is_equiv_to(&get_dtype(py, element)) && self.layout.is_aligned();
        let Some(pitch) = self.layout.get_pitch().filter(|_| has_type) else { return Ok(None) };
        let Layout { address, size, .. } = self.layout;
        // SAFETY: these are its cells, and the caller keeps it alive.
        with_element!(element, T => Ok(Some(unsafe { self.wrap_rows::<T>(address, size, pitch) }?.into())))
    }

    /// Returns its outer axis and its inner axis, which has the shorter stride.
    fn sort_axes(&self) -> [AscendingAxis; 2] {
        let mut axes = [0, 1].map(|index| {
            let stride = self.layout.strides[index].unsigned_abs();
            AscendingAxis {
                index,
                length: if stride == 0 { 1 } else { self.layout.get_shape()[index] },
                stride,
            }
        });
        axes.sort_by_key(|axis| std::cmp::Reverse(if axis.length == 1 { usize::MAX } else { axis.stride }));
        axes
    }

    /// Calls `copy` with each pitched rectangle of its bytes, and the same bytes of the `mirror` that [`Self::download`] made.
    fn for_each_rectangle(
        &self,
        mirror: Layout,
        mut copy: impl FnMut(Array<u8>, ArrayViewMut2<u8>) -> halogrid_core::Result<()>,
    ) -> Result<()> {
        let ([outer, inner], cell_bytes) = (self.sort_axes(), self.layout.cell_bytes);
        let row_bytes = inner.length * cell_bytes;
        // If the cells of the inner axis have gaps between them, each is a row of its own.
        let (count, size, pitch) = match inner.length == 1 || inner.stride == cell_bytes {
            true if outer.stride >= row_bytes => (1, Size::new(row_bytes, outer.length), outer.stride),
            true => (outer.length, Size::new(row_bytes, 1), row_bytes),
            false => (outer.length, Size::new(cell_bytes, inner.length), inner.stride),
        };
        let [device_start, host_start] = [self.layout, mirror].map(|layout| layout.get_byte_range().start);
        (0..count).try_for_each(|index| {
            let host_bytes = std::ptr::with_exposed_provenance_mut(host_start + index * row_bytes);
            // SAFETY: the rectangle lies in the tensor, and the mirror holds the same bytes densely.
            let (rectangle, bytes) = unsafe {
                let rectangle = self.wrap_rows(device_start + index * outer.stride, size, pitch)?;
                (rectangle, ArrayViewMut2::from_shape_ptr(size.shape(), host_bytes))
            };
            Ok(copy(rectangle, bytes)?)
        })
    }

    /// Copies it to a mirror on the host: an array with the same indices, and its cells in the same order without gaps.
    pub fn download(&self, py: Python<'_>) -> Result<HostArray> {
        let ([outer, inner], cell_bytes) = (self.sort_axes(), self.layout.cell_bytes);
        let bytes = HostArray::create(py, "empty", ((outer.length, inner.length * cell_bytes), "uint8"))?;
        let mut mirror = Layout { address: bytes.layout.address, ..self.layout };
        for (axis, stride) in [(outer, inner.length * cell_bytes), (inner, cell_bytes)] {
            let sign = self.layout.strides[axis.index].signum();
            mirror.strides[axis.index] = sign * stride as isize;
            mirror.address += if sign < 0 { (axis.length - 1) * stride } else { 0 };
        }
        gil::release(py, || {
            self.for_each_rectangle(mirror, |rectangle, bytes| rectangle.download_into(bytes))
        })?;
        // SAFETY: the mirror lies in `bytes`, which now holds the tensor's cells.
        HostArray::new(unsafe {
            mirror.to_numpy(self.dtype.bind(py).clone(), bytes.array.into_bound(py).into_any(), true)
        }?)
    }

    /// Replaces its cells with those of the `mirror` that [`Self::download`] made.
    pub fn upload(&self, mirror: &HostArray) -> Result<()> {
        self.for_each_rectangle(mirror.layout, |mut rectangle, bytes| rectangle.upload(bytes.view()))
    }
}
