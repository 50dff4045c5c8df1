//! Converts between NumPy arrays and a model's tensors, with no copy where the layout allows.

use halogrid_core::{Tensor, TensorType};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::array::Array;
use crate::error::{Error, Result};

/// Returns NumPy's dtype for `element`.
pub fn get_dtype(py: Python<'_>, element: TensorType) -> PyResult<Bound<'_, PyAny>> {
    // NumPy's kinds are the initials of Rust's names: b, f, i and u.
    py.import("numpy")?.call_method1("dtype", (format!("{}{}", &element.name()[..1], element.bytes()),))
}

/// The caller's array for a model's input, or a copy if it is not contiguous, aligned and in native byte order.
pub struct InputTensor<'py> {
    element: TensorType,
    shape: Vec<usize>,
    bytes: PyReadonlyArray1<'py, u8>,
}

impl<'py> InputTensor<'py> {
    /// Converts `object`, the value of the input `name`. An `Array` is always 2D, so it gets leading axes of length 1
    /// up to `port_rank`, as with [`Tensor::from_array`] but with no copy on the host.
    pub fn extract(name: &str, object: &Bound<'py, PyAny>, port_rank: usize) -> Result<Self> {
        let (py, numpy) = (object.py(), object.py().import("numpy")?);
        let needs_dlpack = !object.hasattr("__array__")? && object.hasattr("__dlpack__")?;
        let array = numpy.call_method1(if needs_dlpack { "from_dlpack" } else { "asarray" }, (object,))?;
        let dtype = array.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
        let mut elements = TensorType::ALL.iter().copied();
        let is_match = |element: &TensorType| get_dtype(py, *element).and_then(|other| other.eq(&dtype));
        let element = elements.find(|element| matches!(is_match(element), Ok(true))).ok_or_else(|| {
            Error::argument(format!(
                "the input `{name}` has dtype {dtype}; a tensor holds floats, integers or bools"
            ))
        })?;
        let array = numpy.call_method1("require", (array, dtype, "CA"))?;
        let bytes = array.call_method0("ravel")?.call_method1("view", ("u1",))?.extract()?;
        let shape: Vec<usize> = array.getattr("shape")?.extract()?;
        let rank = if object.is_instance_of::<Array>() { port_rank } else { 0 };
        Ok(Self { element, shape: [vec![1; rank.saturating_sub(shape.len())], shape].concat(), bytes })
    }

    /// Returns a tensor that borrows its values.
    pub fn to_tensor(&self) -> Result<Tensor<'_>> {
        Ok(Tensor::from_bytes(self.element, &self.shape, self.bytes.as_slice().map_err(PyErr::from)?)?)
    }
}

/// The base object of a NumPy array over a model's output. It keeps the output, and so the model, alive.
#[pyclass(frozen, module = "halogrid._native")]
struct OutputTensor(Tensor<'static>);

#[pymethods]
impl OutputTensor {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        // A provider may share an output's memory with another output or with the model's constants.
        const IS_READ_ONLY: bool = true;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, self.0.shape())?)?;
        interface.set_item("typestr", get_dtype(py, self.0.element_type())?.getattr("str")?)?;
        interface.set_item("data", (self.0.bytes().as_ptr().expose_provenance(), IS_READ_ONLY))?;
        Ok(interface)
    }
}

/// Returns a read-only NumPy array that shares the memory of `tensor`.
pub fn convert_output<'py>(py: Python<'py>, tensor: Tensor<'static>) -> PyResult<Bound<'py, PyAny>> {
    py.import("numpy")?.call_method1("asarray", (OutputTensor(tensor),))
}
