//! The `Model` class: an ONNX model on a device, run on NumPy arrays.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use halogrid_core::{self as core, Dimension, ModelChoice};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyTuple};

use crate::device::{Device, extract_selector};
use crate::error::Result;
use crate::flags::{get_current_flags, with_flags};
use crate::registry::{get_registry, retain_device};
use crate::tensor::{InputTensor, convert_output, get_dtype};
use crate::{fork, gil};

/// An input or an output of a model.
#[pyclass(frozen, module = "halogrid")]
pub struct Port(core::Port);

#[pymethods]
impl Port {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// NumPy's type for its values.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        get_dtype(py, self.0.element)
    }

    /// The length of each fixed axis, and the name or `None` for each dynamic one. `None` if the rank is unknown.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let convert_axis = |axis: &Dimension| match axis {
            Dimension::Fixed(length) => length.into_bound_py_any(py),
            Dimension::Dynamic(name) => name.into_bound_py_any(py),
        };
        let Some(axes) = &self.0.shape else { return Ok(None) };
        PyTuple::new(py, axes.iter().map(convert_axis).collect::<PyResult<Vec<_>>>()?).map(Some)
    }

    fn __repr__(&self) -> String {
        format!("<halogrid.Port {}>", self.0)
    }
}

/// An ONNX model that a device has loaded. Several threads may run it at once.
#[pyclass(frozen, module = "halogrid")]
pub struct Model(core::Model);

#[pymethods]
impl Model {
    /// Loads the file at `path`, with the current flags, on the best device that `device` names and that can.
    /// `options` add to or replace those of the device's execution provider.
    #[staticmethod]
    #[pyo3(signature = (path, device=None, *, options=None))]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        device: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyMapping>>,
    ) -> Result<Self> {
        // An error is raised as `open` raises it, such as `FileNotFoundError`.
        py.import("os")?.call_method1("stat", (path.as_os_str(),))?;
        load_model(py, &path, device, options)
    }

    /// Loads a model from the contents of its file, as `load` does. Its weights must not be in external files.
    #[staticmethod]
    #[pyo3(signature = (data, device=None, *, options=None))]
    fn from_bytes(
        py: Python<'_>,
        data: &[u8],
        device: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyMapping>>,
    ) -> Result<Self> {
        // Providers take a path. In a directory of its own, the model cannot name another file as its weights.
        let directory = tempfile::tempdir().map_err(PyErr::from)?;
        let path = directory.path().join("model.onnx");
        py.detach(|| std::fs::write(&path, data)).map_err(PyErr::from)?;
        load_model(py, &path, device, options)
    }

    /// The device that it runs on.
    #[getter]
    fn device(&self) -> Device {
        self.0.device().clone().into()
    }

    /// Its input ports, by name.
    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert_ports(py, self.0.inputs())
    }

    /// Its output ports, by name.
    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert_ports(py, self.0.outputs())
    }

    /// The name and the options of the execution provider that it was loaded with.
    #[getter]
    fn execution_provider(&self) -> (String, BTreeMap<String, String>) {
        let provider = self.0.execution_provider().clone();
        (provider.name, provider.options)
    }

    /// Computes every output from `inputs`, which maps each input's name to an array of exactly its type.
    /// Returns read-only NumPy arrays over the runtime's own memory.
    fn run<'py>(&self, inputs: &Bound<'py, PyMapping>) -> Result<Bound<'py, PyDict>> {
        fork::check_device(self.0.device().id())?;
        let (py, items) = (inputs.py(), inputs.items()?.extract::<Vec<(String, Bound<'py, PyAny>)>>()?);
        let arrays = items.iter().map(|(name, value)| {
            let port = self.0.inputs().iter().find(|port| port.name == *name);
            InputTensor::extract(name, value, port.and_then(|port| port.shape.as_ref()).map_or(0, Vec::len))
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let tensors = items.iter().zip(&arrays).map(|((name, _), array)| Ok((&**name, array.to_tensor()?)));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let outputs = gil::release(py, || Ok(self.0.run(tensors)?))?;
        let results = PyDict::new(py);
        for (name, tensor) in outputs.iter() {
            results.set_item(name, convert_output(py, tensor.clone())?)?;
        }
        Ok(results)
    }

    fn __repr__(&self) -> String {
        let join = |ports: &[core::Port]| Vec::from_iter(ports.iter().map(core::Port::to_string)).join(", ");
        let (inputs, outputs) = (join(self.0.inputs()), join(self.0.outputs()));
        format!("<halogrid.Model ({inputs}) -> ({outputs}) on {}>", self.0.device().id())
    }
}

fn load_model(
    py: Python<'_>,
    path: &Path,
    device: Option<&Bound<'_, PyAny>>,
    options: Option<&Bound<'_, PyMapping>>,
) -> Result<Model> {
    let options: Vec<(String, String)> =
        options.map_or(Ok(Vec::new()), |options| options.items()?.extract())?;
    let options = Vec::from_iter(options.iter().map(|(key, value)| (&**key, &**value)));
    let (selector, registry, flags) = (extract_selector(device)?, get_registry(py)?, get_current_flags(py)?);
    gil::release(py, || {
        fork::check_selector(registry, &selector)?;
        let ModelChoice { model, passed_over } =
            with_flags(flags, || registry.choose_model(&selector, path, &options))?;
        passed_over.iter().for_each(|(id, reason)| tracing::warn!("passed over {id}: {reason}"));
        retain_device(model.device());
        Ok(Model(model))
    })
}

fn convert_ports<'py>(py: Python<'py>, ports: &[core::Port]) -> PyResult<Bound<'py, PyDict>> {
    let by_name = PyDict::new(py);
    ports.iter().try_for_each(|port| by_name.set_item(&port.name, Port(port.clone())))?;
    Ok(by_name)
}

/// Returns the name and the options that select `device` under the current flags, for an ONNX Runtime session
/// of the caller's own.
#[pyfunction]
#[pyo3(signature = (device=None))]
pub fn get_execution_provider(
    py: Python<'_>,
    device: Option<&Bound<'_, PyAny>>,
) -> Result<(String, BTreeMap<String, String>)> {
    let (device, flags) =
        (crate::device::open_device(py, &extract_selector(device)?)?, get_current_flags(py)?);
    let provider = gil::release(py, || Ok(with_flags(flags, || device.execution_provider())?))?;
    Ok((provider.name, provider.options))
}
