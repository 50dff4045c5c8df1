//! Passes xarray's labels from arguments to results. The work is in `halogrid._xarray`, which is imported only
//! once an argument is one of xarray's objects.

use halogrid_core::Program;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict, PyFloat, PyInt};

/// The dimensions, coordinates and attributes of a call's arguments, if any has them.
#[derive(Default)]
pub struct Labels(Option<Py<PyAny>>);

impl Labels {
    /// Replaces `mapping`, the arguments of `program`, with plain arrays if it holds xarray's objects, and returns
    /// their labels. With `inplace`, the plain arrays share the caller's memory.
    pub fn strip(program: &Program, mapping: &mut Option<Bound<'_, PyAny>>, inplace: bool) -> PyResult<Self> {
        let Some(arguments) = mapping else { return Ok(Self::default()) };
        let py = arguments.py();
        if !may_have_labels(arguments)? {
            return Ok(Self::default());
        }
        let scalars = program.params().iter().chain(program.vars()).map(|scalar| (&scalar.name, "scalar"));
        let roles = program.grids().iter().map(|grid| (&grid.name, grid.role.name())).chain(scalars);
        let module = py.import("halogrid._xarray")?;
        let stripped =
            module.call_method1("strip_labels", (&*arguments, roles.into_py_dict(py)?, inplace))?;
        let (plain_arguments, labels) = stripped.extract()?;
        *mapping = Some(plain_arguments);
        Ok(Self(labels))
    }

    /// Checks `value`, new cells for the grid `name` on the domain, against the labels, and transposes it to match.
    pub fn conform<'py>(&self, name: &str, value: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match &self.0 {
            Some(labels) => labels.bind(value.py()).call_method1("conform", (name, value)),
            None => Ok(value),
        }
    }

    /// Returns `array`, the cells of the grid `name`, as a `DataArray` if there are labels.
    pub fn attach<'py>(&self, name: &str, array: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match &self.0 {
            Some(labels) => labels.bind(array.py()).call_method1("attach", (name, array)),
            None => Ok(array),
        }
    }
}

/// Returns false if `arguments` certainly holds none of xarray's objects. It is on the path of every call.
fn may_have_labels(arguments: &Bound<'_, PyAny>) -> PyResult<bool> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = arguments.py();
    let xarray = MODULES.import(py, "sys", "modules")?.get_item(intern!(py, "xarray"))?;
    let Some(xarray) = xarray.filter(|module| !module.is_none()) else { return Ok(false) };
    let Ok(dict) = arguments.cast::<PyDict>() else { return Ok(true) };
    // Another thread may still be importing it.
    let Some(class) = xarray.getattr_opt(intern!(py, "DataArray"))? else { return Ok(false) };
    for value in dict.values() {
        if !value.is_instance_of::<PyFloat>()
            && !value.is_instance_of::<PyInt>()
            && value.is_instance(&class)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
