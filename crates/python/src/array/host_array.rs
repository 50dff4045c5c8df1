//! Host memory, as a NumPy array, and its conversion to a grid's type.

use halogrid_core::{ElementType, convert_cells, with_element};
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{IntoPyArray, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::layout::Layout;
use crate::error::{Error, Result};

/// Returns NumPy's type for cells of `element`.
pub fn get_dtype(py: Python<'_>, element: ElementType) -> Bound<'_, PyArrayDescr> {
    with_element!(element, T => numpy::dtype::<T>(py))
}

/// Returns whether NumPy's rule `casting` allows a cast from the type `from` to the type `to`.
fn can_cast(from: &Bound<'_, PyArrayDescr>, to: &Bound<'_, PyArrayDescr>, casting: &str) -> PyResult<bool> {
    from.py().import("numpy")?.call_method1("can_cast", (from, to, casting))?.extract()
}

/// A NumPy array of real numbers, with one or two axes.
pub struct HostArray {
    pub array: Py<PyUntypedArray>,
    pub layout: Layout,
    pub is_writable: bool,
}

impl HostArray {
    pub fn new(array: Bound<'_, PyUntypedArray>) -> Result<Self> {
        let dtype = array.dtype();
        // Other packages add types of real numbers, such as bfloat16.
        if !b"fiub".contains(&dtype.kind()) && !can_cast(&dtype, &numpy::dtype::<f64>(array.py()), "safe")? {
            return Err(PyTypeError::new_err(format!(
                "expected an array of real numbers, found {dtype} values"
            ))
            .into());
        }
        // SAFETY: the object is a NumPy array.
        let fields = unsafe { &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()) };
        let (address, is_writable) =
            (fields.data.expose_provenance(), fields.flags & NPY_ARRAY_WRITEABLE != 0);
        let layout = Layout::new(address, array.shape(), Some(array.strides()), dtype.itemsize())?;
        Ok(Self { array: array.unbind(), layout, is_writable })
    }

    /// Wraps the array that NumPy's `function` returns for `arguments`.
    pub fn create<'py>(
        py: Python<'py>,
        function: &str,
        arguments: impl pyo3::call::PyCallArgs<'py>,
    ) -> Result<Self> {
        Self::new(py.import("numpy")?.call_method1(function, arguments)?.cast_into().map_err(PyErr::from)?)
    }

    /// Returns whether its cells are aligned values of type `element`, in the machine's byte order.
    pub fn has_element_type(&self, py: Python<'_>, element: ElementType) -> bool {
        self.array.bind(py).dtype().is_equiv_to(&get_dtype(py, element)) && self.layout.is_aligned()
    }

    /// Checks that it can hold every value of type `element`.
    pub fn check_holds(&self, py: Python<'_>, element: ElementType) -> Result<()> {
        let (dtype, expected) = (self.array.bind(py).dtype(), get_dtype(py, element));
        if can_cast(&expected, &dtype, "safe")? {
            return Ok(());
        }
        Err(Error::argument(format!(
            "inplace=True cannot store {element} results in an array of {dtype}; pass an array of {expected}"
        )))
    }

    /// Returns a copy whose cells are of type `element`, by core's rule.
    pub fn convert(&self, py: Python<'_>, element: ElementType) -> Result<Self> {
        let (array, dtype) = (self.array.bind(py), get_dtype(py, element));
        if can_cast(&array.dtype(), &dtype, "safe")? {
            return Self::create(py, "require", (array, dtype, "ACE"));
        }
        let wide = Self::create(py, "require", (array, "float64", "AE"))?;
        // SAFETY: `require` has given aligned values of `f64`, which `wide` keeps alive.
        let values = unsafe { wide.layout.view::<f64>() };
        with_element!(element, T => {
            let cells = py.detach(|| convert_cells::<_, T>(values, |value| value)).map_err(|(y, x)| {
                let value = values[[y, x]];
                Error::argument(format!(
                    "the value {value} at x {x}, y {y} does not fit {element}; round and clip the array, \
                     or declare the grid with a type that holds it"
                ))
            })?;
            Self::new(cells.into_pyarray(py).into_any().cast_into().map_err(PyErr::from)?)
        })
    }
}
