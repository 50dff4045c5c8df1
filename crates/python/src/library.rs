//! The `Library` class: the vendors' libraries that providers use.

use halogrid_core::{self as core, with_element};
use pyo3::prelude::*;

use crate::array::Array;
use crate::device::{extract_selector, open_device};
use crate::error::Result;
use crate::flags::{get_current_flags, with_flags};
use crate::gil;
use crate::registry::get_registry;

/// A vendor's library, as a provider found it.
#[pyclass(frozen, module = "halogrid")]
pub struct Library(core::Library);

impl Library {
    /// Returns core's verdict on `array` under the current flags.
    fn test_array(&self, py: Python<'_>, array: &Array) -> PyResult<core::Result<()>> {
        let cells = array.get_cells();
        let test = || with_element!(cells.element_type(), T => self.0.is_acceptable(cells.as_typed::<T>()));
        Ok(with_flags(get_current_flags(py)?, test))
    }
}

#[pymethods]
impl Library {
    /// The name that its vendor gives it.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// The provider that uses it.
    #[getter]
    fn provider(&self) -> &str {
        &self.0.provider
    }

    /// `(major, minor, patch)`, if it could be loaded.
    #[getter]
    fn version(&self) -> Option<(u32, u32, u32)> {
        self.0.version.map(|version| (version.major, version.minor, version.patch))
    }

    /// The file that was loaded.
    #[getter]
    fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    /// Why it cannot be used, and the remedy.
    #[getter]
    fn problem(&self) -> Option<&str> {
        self.0.problem.as_deref()
    }

    /// The execution providers that it has.
    #[getter]
    fn execution_providers(&self) -> Vec<String> {
        self.0.execution_providers.clone()
    }

    /// Returns whether it could be loaded. It may still have a `problem`.
    fn is_available(&self) -> bool {
        self.0.is_available()
    }

    /// Returns whether it may work on `array` under the current flags.
    fn is_acceptable(&self, py: Python<'_>, array: &Array) -> PyResult<bool> {
        Ok(self.test_array(py, array)?.is_ok())
    }

    /// Raises `UnsupportedError`, with the reason, unless it may work on `array` under the current flags.
    fn check_acceptable(&self, py: Python<'_>, array: &Array) -> Result<()> {
        Ok(self.test_array(py, array)??)
    }

    fn __repr__(&self) -> String {
        let version = self.0.version.map_or_else(|| "unavailable".into(), |version| version.to_string());
        format!("<halogrid.Library {} of {}: {version}>", self.0.name, self.0.provider)
    }
}

/// Returns the vendors' libraries of every provider, whether or not it has a device, or those of `device` alone.
#[pyfunction]
#[pyo3(signature = (device=None))]
pub fn libraries(py: Python<'_>, device: Option<&Bound<'_, PyAny>>) -> Result<Vec<Library>> {
    let registry = get_registry(py)?;
    let device = device.map(|device| open_device(py, &extract_selector(Some(device))?)).transpose()?;
    let list = || device.map_or_else(|| Ok(registry.libraries()), |device| Ok(device.libraries()?));
    Ok(gil::release(py, list)?.into_iter().map(Library).collect())
}

/// Returns the library called `name`, in either case, if a provider uses it.
#[pyfunction(name = "library")]
pub fn find_library(py: Python<'_>, name: &str) -> Result<Option<Library>> {
    let registry = get_registry(py)?;
    gil::release(py, || Ok(registry.library(name).map(Library)))
}
