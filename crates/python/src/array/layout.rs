//! Where the cells of a strided 2D array are, in the memory of the host or of a GPU.

use std::ops::Range;
use std::ptr;

use halogrid_core::Size;
use halogrid_core::ndarray::{ArrayView2, ArrayViewMut2, Axis, Ix2, ShapeBuilder, StrideShape};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes};
use numpy::{PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::prelude::*;

use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Layout {
    /// The address of the cell `[0, 0]`.
    pub address: usize,
    pub size: Size,
    /// The bytes from one row to the next, and from one column to the next.
    pub strides: [isize; 2],
    pub cell_bytes: usize,
}

impl Layout {
    /// Describes the array of `shape` at `address`. One axis is one row. `strides` count bytes, and default to row-major order.
    pub fn new(
        address: usize,
        shape: &[usize],
        strides: Option<&[isize]>,
        cell_bytes: usize,
    ) -> Result<Self> {
        let size = match *shape {
            [nx] => Size::new(nx, 1),
            [ny, nx] => Size::new(nx, ny),
            _ => {
                let message =
                    format!("its shape is {shape:?}; pass an array of shape (ny, nx), or (nx,) for one row");
                return Err(Error::argument(message));
            }
        }
        .checked()?;
        let dense = [(size.nx * cell_bytes) as isize, cell_bytes as isize];
        let strides = match (strides, shape.len()) {
            (None, _) => dense,
            (Some(&[x]), 1) => [0, x],
            (Some(&[y, x]), 2) => [y, x],
            (Some(strides), _) => {
                return Err(Error::argument(format!(
                    "its strides {strides:?} do not match its shape {shape:?}"
                )));
            }
        };
        // The stride of an axis of length 1 is arbitrary.
        let strides =
            [0, 1].map(|axis| if [size.ny, size.nx][axis] == 1 { dense[axis] } else { strides[axis] });
        let layout = Self { address, size, strides, cell_bytes };
        let invalid = || format!("no memory holds {size} cells at {address:#x} with strides {strides:?}");
        layout.compute_byte_range().map(|_| layout).ok_or_else(|| Error::argument(invalid()))
    }

    /// Returns the length of each axis, in the order of the strides.
    pub fn get_shape(&self) -> [usize; 2] {
        [self.size.ny, self.size.nx]
    }

    /// Returns the addresses from its lowest cell to the end of its highest, if memory can have them.
    fn compute_byte_range(&self) -> Option<Range<usize>> {
        let (mut start, mut end) = (self.address, self.address.checked_add(self.cell_bytes)?);
        for (length, stride) in self.get_shape().into_iter().zip(self.strides) {
            let offset = stride.checked_mul(length as isize - 1)?;
            (start, end) = (start.checked_add_signed(offset.min(0))?, end.checked_add_signed(offset.max(0))?);
        }
        (start > 0 && isize::try_from(end - start).is_ok()).then_some(start..end)
    }

    /// Returns the addresses from its lowest cell to the end of its highest.
    pub fn get_byte_range(&self) -> Range<usize> {
        self.compute_byte_range().expect("`new` has checked the range")
    }

    /// Returns whether every cell is at a multiple of its size.
    pub fn is_aligned(&self) -> bool {
        (self.address | (self.strides[0] | self.strides[1]) as usize) & (self.cell_bytes - 1) == 0
    }

    /// Returns its pitch, if its rows are contiguous and ascend.
    pub fn get_pitch(&self) -> Option<usize> {
        let pitch = usize::try_from(self.strides[0]).ok()?;
        (self.strides[1] == self.cell_bytes as isize && pitch >= self.size.nx * self.cell_bytes)
            .then_some(pitch)
    }

    /// Returns whether two indices may name one cell, as in a broadcast array.
    pub fn may_overlap_itself(&self) -> bool {
        let mut axes = [0, 1].map(|axis| (self.strides[axis].unsigned_abs(), self.get_shape()[axis]));
        axes.sort_unstable();
        let extend =
            |bytes, (stride, length)| (length == 1 || stride >= bytes).then(|| bytes + stride * (length - 1));
        axes.into_iter().try_fold(self.cell_bytes, extend).is_none()
    }

    /// Returns whether it has a byte in common with `other`.
    pub fn overlaps(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        let ranges = [self, other].map(Self::get_byte_range);
        if ranges[0].end <= ranges[1].start || ranges[1].end <= ranges[0].start {
            return Ok(false);
        }
        // Interleaved arrays, such as the channels of an image, need NumPy's exact solver.
        let describe = |layout: &Self| {
            let dtype = PyArrayDescr::new(py, format!("V{}", layout.cell_bytes))?;
            // SAFETY: `shares_memory` only compares addresses.
            unsafe { layout.to_numpy(dtype, py.None().into_bound(py), false) }
        };
        py.import("numpy")?.call_method1("shares_memory", (describe(self)?, describe(other)?))?.extract()
    }

    /// Returns a NumPy array of `dtype` over these cells, which keeps `owner` alive.
    ///
    /// # Safety
    /// The cells must be of that type, and in host memory that is valid while `owner` lives.
    pub unsafe fn to_numpy<'py>(
        mut self,
        dtype: Bound<'py, PyArrayDescr>,
        owner: Bound<'py, PyAny>,
        is_writable: bool,
    ) -> PyResult<Bound<'py, PyUntypedArray>> {
        let (py, mut shape) = (owner.py(), self.get_shape().map(|length| length as isize));
        // SAFETY: the caller guarantees the cells. NumPy copies the shape and the strides, and takes both references.
        unsafe {
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                npyffi::get_type_object(py, NpyTypes::PyArray_Type),
                dtype.into_dtype_ptr(),
                2,
                shape.as_mut_ptr(),
                self.strides.as_mut_ptr(),
                ptr::with_exposed_provenance_mut(self.address),
                if is_writable { NPY_ARRAY_WRITEABLE } else { 0 },
                ptr::null_mut(),
            );
            let array = Bound::from_owned_ptr_or_err(py, array)?;
            match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), owner.into_ptr()) {
                0 => Ok(array.cast_into_unchecked()),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }

    /// Returns the same cells with both axes ascending, as `ndarray` takes them, and the axes that this reverses.
    fn to_ascending<T>(self) -> (StrideShape<Ix2>, *mut T, impl Iterator<Item = Axis>) {
        let [y, x] = self.strides.map(|stride| stride.unsigned_abs() / size_of::<T>());
        let reversed = (0..2).filter(move |&axis| self.strides[axis] < 0).map(Axis);
        (
            self.size.shape().strides((y, x)),
            ptr::with_exposed_provenance_mut(self.get_byte_range().start),
            reversed,
        )
    }

    /// Returns a view of the cells.
    ///
    /// # Safety
    /// They must be aligned values of type `T` in host memory, which nothing writes for `'a`.
    pub unsafe fn view<'a, T>(self) -> ArrayView2<'a, T> {
        let (shape, lowest, reversed) = self.to_ascending::<T>();
        // SAFETY: guaranteed by the caller.
        let mut view = unsafe { ArrayView2::from_shape_ptr(shape, lowest) };
        reversed.for_each(|axis| view.invert_axis(axis));
        view
    }

    /// Returns a mutable view of the cells.
    ///
    /// # Safety
    /// They must be distinct, aligned values of type `T` in writable host memory, which nothing else uses for `'a`.
    pub unsafe fn view_mut<'a, T>(self) -> ArrayViewMut2<'a, T> {
        let (shape, lowest, reversed) = self.to_ascending::<T>();
        // SAFETY: guaranteed by the caller.
        let mut view = unsafe { ArrayViewMut2::from_shape_ptr(shape, lowest) };
        reversed.for_each(|axis| view.invert_axis(axis));
        view
    }
}
