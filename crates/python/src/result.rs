//! The `Result` class: what a run returns, and what a simulation yields as a frame.

use std::borrow::Cow;

use halogrid_core::{self as core, Report, Stop};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyTuple, PyType};

use crate::device::{Device, extract_selector, open_device};
use crate::error::Result;
use crate::number::convert_number;

/// A mapping from the names of the states, outputs and vars to their values at the end of a run.
#[pyclass(frozen, mapping, name = "Result", module = "halogrid")]
pub struct RunResult {
    values: Py<PyDict>,
    /// The number of steps completed: by the run, or by the simulation since its start.
    #[pyo3(get)]
    steps: u64,
    /// The value that `step` would have next.
    #[pyo3(get)]
    next_step: i64,
    /// Why the run ended: `steps`, `until` or `interrupt`.
    #[pyo3(get)]
    stopped: Cow<'static, str>,
    device: core::Device,
}

impl RunResult {
    /// Creates the result of a run on `device` from its written `grids`, by name, and the vars of `report`.
    pub fn new(grids: Bound<'_, PyDict>, report: Report, device: &core::Device) -> PyResult<Self> {
        for (name, value) in report.vars() {
            grids.set_item(name, convert_number(grids.py(), value)?)?;
        }
        let stopped = match report.stop {
            Stop::Steps => "steps",
            Stop::Until => "until",
            Stop::Cancelled => "interrupt",
        };
        let (steps, next_step, device) = (report.steps, report.next_step(), device.clone());
        Ok(Self { values: grids.unbind(), steps, next_step, stopped: stopped.into(), device })
    }

    /// Replaces the number of steps, for a simulation, which counts those of all its calls.
    pub fn with_step_count(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    fn join_names(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.values.bind(py).keys().extract::<Vec<String>>()?.join(", "))
    }
}

#[pymethods]
impl RunResult {
    /// Unpickles a result.
    #[classmethod]
    fn _from_parts(
        _class: &Bound<'_, PyType>,
        values: Py<PyDict>,
        steps: u64,
        next_step: i64,
        stopped: String,
        device: &Bound<'_, PyAny>,
    ) -> Result<Self> {
        let device = open_device(device.py(), &extract_selector(Some(device))?)?;
        Ok(Self { values, steps, next_step, stopped: stopped.into(), device })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let parts = (&self.values, self.steps, self.next_step, &self.stopped, self.device.id());
        Ok((py.get_type::<Self>().getattr("_from_parts")?, parts.into_pyobject(py)?))
    }

    /// The device that it ran on.
    #[getter]
    fn device(&self) -> Device {
        self.device.clone().into()
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.values.bind(py).call_method0("keys")
    }

    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.values.bind(py).call_method0("values")
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.values.bind(py).call_method0("items")
    }

    #[pyo3(signature = (key, default=None, /))]
    fn get<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.values.bind(key.py()).get_item(key)?.or(default))
    }

    fn __getitem__<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(value) = self.values.bind(name.py()).get_item(name)? {
            return Ok(value);
        }
        Err(PyKeyError::new_err(format!(
            "the result has no `{name}`; it has: {}",
            self.join_names(name.py())?
        )))
    }

    fn __contains__(&self, name: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.values.bind(name.py()).contains(name)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.values.bind(py).try_iter()
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.values.bind(py).len()
    }

    /// Shows its grids as images, in a notebook.
    #[pyo3(signature = (**_options))]
    fn _repr_mimebundle_<'py>(
        this: &Bound<'py, Self>,
        _options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("halogrid._notebook.images")?.call_method1("render_result", (this,))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (names, steps, id) = (self.join_names(py)?, self.steps, self.device.id());
        Ok(format!("<halogrid.Result of {names}; steps={steps}, device={id}>"))
    }
}
