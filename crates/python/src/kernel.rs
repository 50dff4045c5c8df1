//! The `Kernel` class: a kernel in a device's own language.

use std::sync::Arc;

use halogrid_core::{self as core, KernelLaunch, with_element};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::array::{Array, UntypedArray};
use crate::device::{extract_selector, open_device};
use crate::error::{Error, Result};
use crate::number::extract_size;
use crate::{fork, gil};

/// The kernel called `name` in `source`, which is in the `kernel_language` of `device`.
#[pyclass(frozen, module = "halogrid")]
pub struct Kernel {
    kernel: core::Kernel,
    device: core::Device,
}

enum Argument {
    Read(Arc<UntypedArray>),
    /// A copy of the caller's array.
    Write(UntypedArray),
    Value(Vec<u8>),
}

impl Argument {
    /// Converts `object`, the argument at `index`.
    fn extract(index: usize, object: &Bound<'_, PyAny>, is_written: bool) -> Result<Self> {
        let py = object.py();
        if let Ok(array) = object.cast::<Array>() {
            let cells = array.get().get_cells();
            if is_written {
                return gil::release(py, || Ok(Self::Write(cells.copy_to(cells.device())?)));
            }
            return Ok(Self::Read(cells));
        }
        // Python's own numbers have no width.
        if !is_written && object.is_instance(&py.import("numpy")?.getattr("generic")?)? {
            return Ok(Self::Value(object.call_method0("tobytes")?.extract()?));
        }
        let alternative = if is_written { "" } else { " or a NumPy scalar" };
        let type_name = object.get_type().name()?;
        let message =
            format!("argument {index} must be an Array from to_device{alternative}, not {type_name}");
        Err(PyTypeError::new_err(message).into())
    }

    fn bind<'a>(&'a mut self, launch: KernelLaunch<'a>) -> KernelLaunch<'a> {
        match self {
            Self::Read(array) => with_element!(array.element_type(), T => launch.read(array.as_typed::<T>())),
            Self::Write(array) => {
                with_element!(array.element_type(), T => launch.write(array.as_typed_mut::<T>()))
            }
            Self::Value(bytes) => launch.value_bytes(bytes),
        }
    }
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (source, name, device=None))]
    fn new(py: Python<'_>, source: &str, name: &str, device: Option<&Bound<'_, PyAny>>) -> Result<Self> {
        let device = open_device(py, &extract_selector(device)?)?;
        Ok(Self { kernel: gil::release(py, || Ok(device.kernel(source, name)?))?, device })
    }

    /// Runs enough groups of `group` threads to cover `cells`, both `(nx, ny)`, and waits for them. The kernel writes
    /// copies of the `arguments` whose indices are in `written`, and those are returned in order.
    ///
    /// Halogrid cannot check a kernel: `arguments` must match its parameters, and it must stay within the arrays.
    #[pyo3(signature = (arguments, *, written, cells, group))]
    fn launch(
        &self,
        arguments: Vec<Bound<'_, PyAny>>,
        written: Vec<usize>,
        cells: &Bound<'_, PyAny>,
        group: &Bound<'_, PyAny>,
    ) -> Result<Vec<Array>> {
        fork::check_device(self.device.id())?;
        let (py, cells, group) = (cells.py(), extract_size("cells", cells)?, extract_size("group", group)?);
        if let Some(index) = written.iter().find(|&&index| index >= arguments.len()) {
            return Err(Error::argument(format!(
                "written has {index}, and there are {} arguments",
                arguments.len()
            )));
        }
        let extract = |(index, object)| Argument::extract(index, object, written.contains(&index));
        let mut arguments = arguments.iter().enumerate().map(extract).collect::<Result<Vec<_>>>()?;
        gil::release(py, || {
            let launch =
                arguments.iter_mut().fold(self.kernel.launch(), |launch, argument| argument.bind(launch));
            // SAFETY: the caller vouches for the kernel's parameters and accesses, as for a function called through `ctypes`.
            Ok(unsafe { launch.run(cells, group) }?.synchronise()?)
        })?;
        let into_result =
            |argument| if let Argument::Write(array) = argument { Some(array.into()) } else { None };
        Ok(arguments.into_iter().filter_map(into_result).collect())
    }
}
