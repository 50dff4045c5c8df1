//! Converts scalars, counts and sizes between Python and core.

use halogrid_core::{Number, Size};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

use crate::error::{Error, Result};

/// Converts `value`, a Python or NumPy scalar or an array with no axes. `name` is for the error message.
pub fn extract_number(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Number> {
    if let Ok(float) = value.cast::<PyFloat>() {
        return Ok(Number::Float(float.value()));
    }
    if !value.is_exact_instance_of::<PyInt>() {
        if let Ok(boolean) = value.extract() {
            return Ok(Number::Bool(boolean));
        }
        // NumPy's complex scalars would convert to `float` by dropping this part.
        if value.getattr("imag").is_ok_and(|part| part.is_truthy().unwrap_or(true)) {
            return Err(create_type_error(name, value));
        }
    }
    let number = value.extract().map(Number::Int).or_else(|_| value.extract().map(Number::Float));
    number.map_err(|_| create_type_error(name, value))
}

fn create_type_error(name: &str, value: &Bound<'_, PyAny>) -> PyErr {
    let describe =
        |type_name| PyTypeError::new_err(format!("`{name}` must be a real number, not {type_name}"));
    value.get_type().name().map_or_else(|error| error, describe)
}

/// Converts `number` to a `bool`, an `int` or a `float`.
pub fn convert_number(py: Python<'_>, number: impl Into<Number>) -> PyResult<Bound<'_, PyAny>> {
    match number.into() {
        Number::Bool(value) => value.into_bound_py_any(py),
        Number::Int(value) => value.into_bound_py_any(py),
        Number::Float(value) => value.into_bound_py_any(py),
    }
}

/// Converts `count`, the value of the argument `name`, which must be at least `minimum`.
pub fn check_count(name: &str, count: i64, minimum: u64) -> Result<u64> {
    let valid_count = u64::try_from(count).ok().filter(|&count| count >= minimum);
    valid_count.ok_or_else(|| Error::argument(format!("{name} is {count}, and must be at least {minimum}")))
}

/// Converts `value`, the `(nx, ny)` of the argument `name`.
pub fn extract_size(name: &str, value: &Bound<'_, PyAny>) -> Result<Size> {
    let Ok([nx, ny]) = value.extract::<[usize; 2]>() else {
        return Err(Error::argument(format!("{name} is {value:?}; give two positive integers, (nx, ny)")));
    };
    Ok(Size::new(nx, ny).checked()?)
}
