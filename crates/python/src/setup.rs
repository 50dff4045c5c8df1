//! Installs vendors' runtimes and the resources of manifests, through `halogrid-setup`.

use std::path::PathBuf;
use std::time::Duration;

use halogrid_core::Error as CoreError;
use halogrid_setup::Error as SetupError;
use halogrid_setup::resources::{self, Manifest, Options, Report};
use halogrid_setup::runtimes::{Event, Machine, Runtime, Runtimes};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Error, Result};
use crate::gil;

/// A runtime's directory.
#[pyclass(frozen, get_all, module = "halogrid")]
pub struct InstalledRuntime {
    name: &'static str,
    /// `None` if it is damaged.
    version: Option<String>,
    directory: PathBuf,
}

#[pymethods]
impl InstalledRuntime {
    fn __repr__(&self) -> String {
        format!("<halogrid.InstalledRuntime {} {}>", self.name, self.version.as_deref().unwrap_or("damaged"))
    }
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        match error {
            SetupError::Argument(_) | SetupError::Invalid { .. } => Self::argument(error.to_string()),
            SetupError::Unavailable(reason) => CoreError::Unsupported(reason).into(),
            _ => Python::attach(|py| {
                create_exception(py, &error).map_or_else(|cause| cause, PyErr::from_value)
            })
            .into(),
        }
    }
}

fn create_exception<'py>(py: Python<'py>, error: &SetupError) -> PyResult<Bound<'py, PyAny>> {
    let exception = py.import("halogrid._errors")?.call_method1("SetupError", (error.to_string(),))?;
    if let SetupError::Incomplete(report) = error {
        exception.setattr("outcomes", convert_report(py, report)?)?;
    }
    Ok(exception)
}

fn convert_report<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyDict>> {
    let outcomes = PyDict::new(py);
    report.items.iter().try_for_each(|item| outcomes.set_item(&item.name, item.outcome.to_string()))?;
    Ok(outcomes)
}

fn open_runtimes() -> Result<Runtimes> {
    let no_home = || Error::argument("this user has no home directory; set HALOGRID_HOME");
    halogrid_core::home().map(Runtimes::new).ok_or_else(no_home)
}

fn log_event(event: Event) {
    match event {
        Event::Installed(..) | Event::Removed(_) => {
            tracing::warn!(
                "{event}; restart Python if this process has already listed devices or loaded a model"
            );
        }
        _ => tracing::info!("{event}"),
    }
}

/// Returns the installed runtimes.
#[pyfunction]
pub fn list_runtimes() -> Result<Vec<InstalledRuntime>> {
    let runtimes = open_runtimes()?;
    let installed = runtimes.list().into_iter().map(|(runtime, record)| InstalledRuntime {
        name: runtime.name(),
        version: record.map(|record| record.version),
        directory: runtimes.directory(runtime),
    });
    Ok(installed.collect())
}

/// Installs the runtimes with these `names`, where `auto` stands for what the hardware needs.
///
/// They come from the files `wheels` if any are given, and otherwise through pip. `cuda` is 12 or 13, the CUDA
/// version to get NVIDIA's libraries for.
#[pyfunction]
#[pyo3(signature = (*names, wheels=Vec::new(), cuda=None))]
pub fn install_runtimes(
    py: Python<'_>,
    names: Vec<String>,
    wheels: Vec<PathBuf>,
    cuda: Option<u32>,
) -> Result<()> {
    if names.is_empty() && wheels.is_empty() {
        return Err(Error::argument("name a runtime, such as 'onnxruntime' or 'auto', or give wheels="));
    }
    let runtimes = open_runtimes()?;
    gil::release(py, || {
        let (mut machine, mut requested) = (Machine::detect(), Vec::new());
        machine.cuda = cuda.or(machine.cuda);
        for name in &names {
            if name == "auto" {
                requested.extend(machine.needs());
                machine.advice().iter().for_each(|advice| tracing::warn!("{advice}"));
            } else {
                requested.push(name.parse()?);
            }
        }
        if wheels.is_empty() {
            return Ok(runtimes.install(&requested, &machine, log_event)?);
        }
        Ok(runtimes.install_from(&wheels, &requested, &machine, log_event)?)
    })
}

/// Removes the runtimes with these `names`.
#[pyfunction]
#[pyo3(signature = (*names))]
pub fn remove_runtimes(py: Python<'_>, names: Vec<String>) -> Result<()> {
    let requested = names.iter().map(|name| name.parse()).collect::<Result<Vec<Runtime>, _>>()?;
    let runtimes = open_runtimes()?;
    gil::release(py, || Ok(runtimes.remove(&requested, log_event)?))
}

/// Brings `directory` up to date with the file `manifest`, and returns what became of each file, by its name.
///
/// The keyword arguments are the flags of `halogrid setup`. `npus` are compiled for beside the default ones.
#[pyfunction]
#[pyo3(signature = (
    manifest, directory, *, use_cases=Vec::new(), skip_vela=false, npus=Vec::new(), arena_cache_size=0,
    requirements_file=None, clean=false, timeout=None
))]
#[expect(clippy::too_many_arguments, reason = "they are keyword arguments")]
pub fn set_up_resources(
    py: Python<'_>,
    manifest: PathBuf,
    directory: PathBuf,
    use_cases: Vec<String>,
    skip_vela: bool,
    npus: Vec<String>,
    arena_cache_size: u64,
    requirements_file: Option<PathBuf>,
    clean: bool,
    timeout: Option<f64>,
) -> Result<Bound<'_, PyDict>> {
    const MAX_TIMEOUT_SECONDS: f64 = 86400.0;
    let mut options = Options::default();
    options.npus.extend(npus.iter().map(|name| name.parse()).collect::<Result<Vec<resources::Npu>, _>>()?);
    options.npus.retain(|_| !skip_vela);
    options.use_cases = use_cases;
    options.arena_cache_size = arena_cache_size;
    options.requirements_file = requirements_file;
    options.clean = clean;
    if let Some(seconds) = timeout {
        if !(seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS) {
            let message = format!("timeout is {seconds}; give seconds above 0, up to {MAX_TIMEOUT_SECONDS}");
            return Err(Error::argument(message));
        }
        options.timeout = Duration::from_secs_f64(seconds);
    }
    let log_event = |event: resources::Event| match event {
        resources::Event::Progress { .. } => {}
        resources::Event::Note(_) => tracing::warn!("{event}"),
        _ => tracing::info!("{event}"),
    };
    let report = gil::release(py, || {
        Ok(resources::set_up(&Manifest::read(manifest)?, directory, &options, log_event)?)
    })?;
    Ok(convert_report(py, &report)?)
}
