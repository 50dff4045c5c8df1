//! The `Device` class, and the `device=` argument.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use halogrid_core::{self as core, DeviceInfo, Listed, Selector};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::error::Result;
use crate::registry::{get_registry, retain_device};
use crate::{fork, gil};

/// A device that holds arrays and runs programs. `Device(selector)` opens the best one that `selector` names.
#[pyclass(frozen, eq, hash, module = "halogrid")]
pub struct Device {
    /// `PROVIDER:N`, which selects this device.
    #[pyo3(get)]
    id: String,
    info: DeviceInfo,
    /// Listing a device does not load its driver.
    opened: OnceLock<core::Device>,
}

impl From<core::Device> for Device {
    fn from(device: core::Device) -> Self {
        Self { id: device.id().into(), info: device.info().clone(), opened: device.into() }
    }
}

impl From<Listed> for Device {
    fn from(listed: Listed) -> Self {
        Self { id: listed.id(), info: listed.info, opened: OnceLock::new() }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl Device {
    /// Returns core's device, and opens it on the first call.
    pub fn open(&self, py: Python<'_>) -> Result<&core::Device> {
        fork::check_device(&self.id)?;
        if let Some(device) = self.opened.get() {
            return Ok(device);
        }
        let device = open_device(py, &self.id.parse()?)?;
        Ok(self.opened.get_or_init(|| device))
    }
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (selector=None))]
    fn new(py: Python<'_>, selector: Option<&Bound<'_, PyAny>>) -> Result<Self> {
        open_device(py, &extract_selector(selector)?).map(Self::from)
    }

    /// The name of its provider, such as `cuda`.
    #[getter]
    fn provider(&self) -> &str {
        self.id.split_once(':').expect("an id is `PROVIDER:N`").0
    }

    /// The name that its vendor gives it.
    #[getter]
    fn name(&self) -> &str {
        &self.info.name
    }

    /// `discrete`, `other`, `integrated`, `npu`, `virtual` or `cpu`.
    #[getter]
    fn kind(&self) -> &'static str {
        self.info.kind.name()
    }

    /// The rank of its kind. The highest is the best.
    #[getter]
    fn score(&self) -> u8 {
        self.info.kind.score()
    }

    /// What it can do beyond the basics, such as `f64` and `bit_exact`.
    #[getter]
    fn features<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.info.features.names())
    }

    /// The size of its memory, where that is known.
    #[getter]
    fn memory_bytes(&self) -> Option<u64> {
        self.info.memory_bytes
    }

    /// The id under which a better provider offers the same physical device, if one does.
    #[getter]
    fn same_as(&self, py: Python<'_>) -> Result<Option<String>> {
        let registry = get_registry(py)?;
        let devices = gil::release(py, || Ok(registry.survey().devices))?;
        Ok(devices.into_iter().find(|listed| listed.id() == self.id).and_then(|listed| listed.same_as))
    }

    /// The language of its native kernels, if it has one: `cuda`, `hip`, `opencl` or `wgsl`.
    #[getter]
    fn kernel_language(&self, py: Python<'_>) -> Result<Option<String>> {
        Ok(self.open(py)?.kernel_language())
    }

    /// Returns the bytes that its arrays use as `used`, and those together with its pool's as `reserved`.
    fn memory_usage<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let (device, usage) = (self.open(py)?, PyDict::new(py));
        let core::MemoryUsage { used, reserved } = gil::release(py, || Ok(device.memory_usage()))?;
        usage.set_item("used", used)?;
        usage.set_item("reserved", reserved)?;
        Ok(usage)
    }

    /// Returns the memory that no array uses to the driver.
    fn trim(&self, py: Python<'_>) -> Result<()> {
        let device = self.open(py)?;
        gil::release(py, || {
            device.trim();
            Ok(())
        })
    }

    /// Lets the pool keep up to `byte_count` unused bytes, and returns the previous cap.
    fn set_pool_cap(&self, py: Python<'_>, byte_count: usize) -> Result<usize> {
        let device = self.open(py)?;
        gil::release(py, || Ok(device.set_pool_cap(byte_count)))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> (Bound<'py, PyAny>, (String,)) {
        (this.get_type().into_any(), (this.get().id.clone(),))
    }

    fn __str__(&self) -> &str {
        &self.id
    }

    fn __repr__(&self) -> String {
        format!("<halogrid.Device {}: {}>", self.id, self.info.name)
    }
}

/// Opens the best device that `selector` names.
pub fn open_device(py: Python<'_>, selector: &Selector) -> Result<core::Device> {
    let registry = get_registry(py)?;
    gil::release(py, || {
        fork::check_selector(registry, selector)?;
        Ok(registry.open(selector).inspect(retain_device)?)
    })
}

/// Converts a `device=` argument, a `Device` or a selector's text. `None` gives `HALOGRID_DEVICE`, or else `best`.
pub fn extract_selector(device: Option<&Bound<'_, PyAny>>) -> Result<Selector> {
    let Some(device) = device else {
        let variable = std::env::var("HALOGRID_DEVICE").unwrap_or_default();
        return Ok(if variable.is_empty() { Selector::Best } else { variable.parse()? });
    };
    if let Ok(text) = device.cast::<PyString>() {
        return Ok(text.to_str()?.parse()?);
    }
    if let Ok(device) = device.cast::<Device>() {
        return Ok(device.get().id.parse()?);
    }
    let message =
        format!("device must be a Device or a selector such as 'cpu', not {}", device.get_type().name()?);
    Err(PyTypeError::new_err(message).into())
}
