//! Copies an array to a device, where calls can use it without a transfer.

use halogrid_core::ir::Grid;
use halogrid_core::{Boundary, ElementType, Role, with_element};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;

use crate::array::{Array, GridSource};
use crate::borrow::Borrow;
use crate::device::{extract_selector, open_device};
use crate::error::{Error, Result};
use crate::gil;

/// Returns a copy of `array` on `device`, with cells of `dtype`. That may be left out if `array` has a NumPy `dtype`.
#[pyfunction]
#[pyo3(signature = (array, device=None, dtype=None))]
pub fn to_device(
    array: &Bound<'_, PyAny>,
    device: Option<&Bound<'_, PyAny>>,
    dtype: Option<Bound<'_, PyAny>>,
) -> Result<Array> {
    let py = array.py();
    let own_dtype = || Some(array.getattr("dtype").ok()?.cast_into::<PyArrayDescr>().ok()?.into_any());
    let dtype = dtype
        .or_else(own_dtype)
        .ok_or_else(|| Error::argument("the array has no NumPy dtype; pass dtype="))?;
    let dtype = PyArrayDescr::new(py, dtype)?;
    let is_match =
        |element: &ElementType| with_element!(*element, T => dtype.is_equiv_to(&numpy::dtype::<T>(py)));
    let element = ElementType::ALL.into_iter().find(is_match).ok_or_else(|| {
        Error::argument(format!("no grid stores {dtype}; pass dtype=, such as numpy.float32 or numpy.int32"))
    })?;
    let grid = Grid { name: "array".into(), role: Role::Input, element, boundary: Boundary::NONE };
    let (source, device) =
        (GridSource::extract(array, &grid, false)?, open_device(py, &extract_selector(device)?)?);
    let _borrow = Borrow::acquire(py, [(&*grid.name, &source)])?;
    gil::release(py, || source.into_owned(&device).map(Array::from))
}
