//! `halogrid._native`, the extension module of the Python package. It converts arguments and results, and leaves
//! checking, typing and error messages to `halogrid-core`.
//!
//! Code that may wait, for a driver or for a lock, runs with the GIL released.

mod arguments;
mod array;
mod borrow;
mod declaration;
mod definition;
mod device;
mod error;
mod flags;
mod fork;
mod gil;
mod image;
mod kernel;
mod labels;
mod library;
mod logging;
mod model;
mod number;
mod program;
mod registry;
mod result;
mod run;
mod setup;
mod simulation;
mod supervisor;
mod survey;
mod tensor;
mod tracer;
mod upload;

use halogrid_workspace_hack as _;
use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::array::Array;
    #[pymodule_export]
    use crate::declaration::Declaration;
    #[pymodule_export]
    use crate::device::Device;
    #[pymodule_export]
    use crate::flags::{Flags, get_flags, get_scope_variable, set_global_flags};
    #[pymodule_export]
    use crate::image::encode_png;
    #[pymodule_export]
    use crate::kernel::Kernel;
    #[pymodule_export]
    use crate::library::{Library, find_library, libraries};
    #[pymodule_export]
    use crate::model::{Model, Port, get_execution_provider};
    #[pymodule_export]
    use crate::program::Program;
    #[pymodule_export]
    use crate::result::RunResult;
    #[pymodule_export]
    use crate::setup::{
        InstalledRuntime, install_runtimes, list_runtimes, remove_runtimes, set_up_resources,
    };
    #[pymodule_export]
    use crate::simulation::{Frames, Simulation};
    #[pymodule_export]
    use crate::survey::{devices, unavailable_plugins};
    #[pymodule_export]
    use crate::tracer::{Operand, Span, Tracer};
    #[pymodule_export]
    use crate::upload::to_device;

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's convention")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn initialise(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::logging::install_subscriber();
        crate::fork::register_handler(module)?;
        pyo3::types::PyMapping::register::<RunResult>(module.py())
    }
}
