//! The `Program` class.

use std::path::PathBuf;
use std::sync::Arc;

use halogrid_core::{self as core, Compiled, Number, limits};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyTuple, PyType};

use crate::arguments::list_names;
use crate::declaration::{describe_grids, describe_params, describe_vars};
use crate::definition::{Definition, Request, Source};
use crate::device::{Device, extract_selector};
use crate::error::{Error, Result};
use crate::flags::get_current_flags;
use crate::gil;
use crate::number::{convert_number, extract_number, extract_size};
use crate::result::RunResult;
use crate::run::{RunOptions, run_program};
use crate::tracer::trace_function;

/// One step of a computation on a 2D grid, from `source`, which is text or a function to trace. `consts` overrides
/// the values of the text's `const`s, or of the function's parameters.
#[pyclass(frozen, module = "halogrid")]
pub struct Program(pub Arc<Definition>);

impl From<core::Program> for Program {
    fn from(program: core::Program) -> Self {
        Self(Arc::new(Definition::new(program, None)))
    }
}

impl Program {
    fn parse(py: Python<'_>, text: String, consts: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let extract_const =
            |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| -> PyResult<(String, Number)> {
                let name: String = name.extract()?;
                extract_number(&name, &value).map(|value| (name, value))
            };
        let consts = consts.into_iter().flatten().map(extract_const).collect::<PyResult<_>>()?;
        Ok(Self(Arc::new(Definition::parse(py, Source { text, consts })?)))
    }

    /// Compiles it with the current flags, for the arguments `device=` and `size=`.
    fn compile_for(
        &self,
        py: Python<'_>,
        device: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
    ) -> Result<Arc<Compiled>> {
        let size = size.map(|size| extract_size("size", size)).transpose()?;
        self.0
            .compile(py, Request { selector: extract_selector(device)?, flags: get_current_flags(py)?, size })
    }
}

#[pymethods]
impl Program {
    #[new]
    #[pyo3(signature = (source, consts=None))]
    fn new(source: &Bound<'_, PyAny>, consts: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        if source.is_callable() {
            let (program, text) = trace_function(source, consts)?;
            return Ok(Self(Arc::new(Definition::from_trace(program, text))));
        }
        if source.hasattr("__fspath__")? {
            return Err(Error::argument(format!("{source:?} is a path; read the file with Program.load")));
        }
        Self::parse(source.py(), source.extract()?, consts)
    }

    /// Unpickles a traced program from its `data` and its `text`. Only `data` has the lines of Python.
    #[classmethod]
    fn _from_trace(_class: &Bound<'_, PyType>, data: &[u8], text: String) -> Result<Self> {
        Ok(Self(Arc::new(Definition::from_trace(core::Program::from_bytes(data)?, text))))
    }

    /// Reads the program in the file at `path`. `consts` overrides the values of its `const`s.
    #[staticmethod]
    #[pyo3(signature = (path, consts=None))]
    fn load(py: Python<'_>, path: PathBuf, consts: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let file = py.import("io")?.call_method1("open", (path.as_os_str(), "rb"))?;
        // Enough to pass the limit in any encoding, and no more, whatever the file's size.
        let bytes = file.call_method1("read", (2 * limits::SOURCE_BYTES + 8,));
        file.call_method0("close")?;
        let text = encoding_rs::UTF_8.decode(bytes?.cast::<PyBytes>()?.as_bytes()).0.into();
        Self::parse(py, text, consts).or_else(|error: Error| {
            let error = PyErr::from(error);
            let exception = error.value(py);
            exception.setattr("args", (format!("{}: {exception}", path.display()),))?;
            Err(error)
        })
    }

    /// Reads and checks what `to_bytes` returned.
    #[classmethod]
    fn from_bytes(_class: &Bound<'_, PyType>, data: &[u8]) -> Result<Self> {
        Ok(core::Program::from_bytes(data)?.into())
    }

    /// Returns the versioned form in which the program is passed to a provider.
    fn to_bytes(&self) -> Vec<u8> {
        self.0.program.to_bytes()
    }

    /// Its text, which is generated for a traced program. One from `from_bytes` has none.
    #[getter]
    fn source(&self) -> Option<&str> {
        self.0.source.as_ref().map(|source| &*source.text)
    }

    /// Its inputs, tables, states and outputs, by name.
    #[getter]
    fn grids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe_grids(py, &self.0.program)
    }

    /// Its params, by name.
    #[getter]
    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe_params(py, &self.0.program)
    }

    /// Its vars, by name.
    #[getter]
    fn vars<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe_vars(py, &self.0.program)
    }

    /// Whether it can end a run by itself.
    #[getter]
    fn has_until(&self) -> bool {
        self.0.program.has_until()
    }

    /// Compiles it for the best device that `device` names and that accepts it, on a domain of `size` if that is
    /// given. Returns that device. `run` does the same on its first call.
    #[pyo3(signature = (device=None, *, size=None))]
    fn compile(
        &self,
        py: Python<'_>,
        device: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
    ) -> Result<Device> {
        Ok(self.compile_for(py, device, size)?.device().clone().into())
    }

    /// Returns the plan and the generated code for `device`, for people to read.
    #[pyo3(signature = (device=None))]
    fn emit(&self, py: Python<'_>, device: Option<&Bound<'_, PyAny>>) -> Result<String> {
        let compiled = self.compile_for(py, device, None)?;
        gil::release(py, || Ok(compiled.describe()))
    }

    /// Runs up to `steps` steps on `arguments`, which maps names to arrays and numbers.
    ///
    /// Without `steps`, it runs one step, or until the program's `until` holds if it has one. `size` is `(nx, ny)`, and is
    /// needed where no array gives it. `device` is a `Device` or a selector. The caller's arrays get the results
    /// if `inplace`, and are otherwise unchanged. `first_step` is the value of `step` in the first step.
    /// `progress(steps_done, steps)` is called ten times a second and at the end. No result depends on `seed`, since the
    /// language has no random numbers.
    #[pyo3(signature = (
        arguments=None, steps=None, *, size=None, device=None, seed=0, inplace=false, first_step=0, progress=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keyword arguments")]
    fn run<'py>(
        &self,
        py: Python<'py>,
        arguments: Option<&Bound<'py, PyAny>>,
        steps: Option<i64>,
        size: Option<&Bound<'py, PyAny>>,
        device: Option<&Bound<'py, PyAny>>,
        seed: u64,
        inplace: bool,
        first_step: i64,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> Result<RunResult> {
        _ = seed;
        run_program(py, &self.0, arguments, RunOptions { steps, size, device, inplace, first_step, progress })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let class = py.get_type::<Self>().into_any();
        let Some(Source { text, consts }) = &self.0.source else {
            return Ok((class.getattr("from_bytes")?, (self.to_bytes(),).into_pyobject(py)?));
        };
        if self.0.is_traced {
            return Ok((class.getattr("_from_trace")?, (self.to_bytes(), text).into_pyobject(py)?));
        }
        let consts = consts.iter().map(|(name, value)| Ok((name, convert_number(py, *value)?)));
        let consts = consts.collect::<PyResult<Vec<_>>>()?.into_py_dict(py)?;
        Ok((class, (text, consts).into_pyobject(py)?))
    }

    fn __repr__(&self) -> String {
        format!("<halogrid.Program of {}>", list_names(&self.0.program).join(", "))
    }
}
