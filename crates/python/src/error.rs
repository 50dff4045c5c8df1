//! Converts core's errors to the exceptions of `halogrid._errors`.

use halogrid_core::Error as CoreError;
use pyo3::prelude::*;

/// The result of a function that calls both core and Python. Python methods may return it.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of core or of Python. Creating one does not need the GIL.
#[derive(Debug)]
pub enum Error {
    Core(CoreError),
    Python(PyErr),
}

impl Error {
    /// Creates an `ArgumentError`, which is a `ValueError`, with `message`.
    pub fn argument(message: impl Into<String>) -> Self {
        Self::Core(CoreError::Argument(message.into()))
    }
}

impl From<CoreError> for Error {
    fn from(error: CoreError) -> Self {
        Self::Core(error)
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Core(error) => {
                Python::attach(|py| create_exception(py, &error).map_or_else(|cause| cause, Self::from_value))
            }
            Error::Python(error) => error,
        }
    }
}

/// Creates the exception for `error`, with its fields as attributes.
fn create_exception<'py>(py: Python<'py>, error: &CoreError) -> PyResult<Bound<'py, PyAny>> {
    let class_name = match error {
        CoreError::Program(_) => "ProgramError",
        CoreError::Argument(_) => "ArgumentError",
        CoreError::NoDevice(_) => "NoDeviceError",
        CoreError::Unsupported(_) => "UnsupportedError",
        CoreError::OutOfMemory(_) => "OutOfMemoryError",
        CoreError::DeviceLost(_) => "DeviceLostError",
        CoreError::Provider(_) => "ProviderError",
        CoreError::NotANumber { .. } => "NotANumberError",
        CoreError::StepOverflow { .. } => "StepOverflowError",
        _ => "HalogridError",
    };
    let exception = py.import("halogrid._errors")?.call_method1(class_name, (error.to_string(),))?;
    match error {
        CoreError::Program(diagnostic) => {
            let (line, column) = diagnostic.position().unzip();
            exception.setattr("line", line)?;
            exception.setattr("column", column)?;
            exception.setattr("message", diagnostic.message())?;
            exception.setattr("help", diagnostic.help())?;
        }
        CoreError::NotANumber { line, step, .. } => {
            exception.setattr("line", line)?;
            exception.setattr("step", step)?;
        }
        CoreError::StepOverflow { step } => exception.setattr("step", step)?,
        _ => {}
    }
    Ok(exception)
}
