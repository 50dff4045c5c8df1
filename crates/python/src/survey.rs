//! Lists the devices, and the plugins that offer none.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::device::{Device, extract_selector};
use crate::error::Result;
use crate::gil;
use crate::registry::get_registry;

/// Returns the devices, best first: all of them, or those that `selector` names.
#[pyfunction]
#[pyo3(signature = (selector=None))]
pub fn devices(py: Python<'_>, selector: Option<&Bound<'_, PyAny>>) -> Result<Vec<Device>> {
    let registry = get_registry(py)?;
    let selector = selector.map(|selector| extract_selector(Some(selector))).transpose()?;
    let listed = gil::release(py, || match selector {
        Some(selector) => Ok(registry.candidates(&selector)?),
        None => Ok(registry.survey().devices),
    })?;
    Ok(listed.into_iter().map(Device::from).collect())
}

/// Returns the path of each plugin that cannot be used, with the reason and the remedy.
#[pyfunction]
pub fn unavailable_plugins(py: Python<'_>) -> Result<Bound<'_, PyDict>> {
    let registry = get_registry(py)?;
    let unavailable = gil::release(py, || Ok(registry.survey().unavailable))?;
    Ok(unavailable.into_iter().map(|entry| (entry.plugin, entry.reason)).into_py_dict(py)?)
}
