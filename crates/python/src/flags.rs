//! The `Flags` class, and the flags of the calling Python context.
//!
//! Core scopes flags to a thread, but asyncio's tasks share one. So `halogrid.flags` keeps its scope in a context
//! variable, and each call applies that to core.

use halogrid_core as core;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::IntoPyDict;

/// Settings that a program takes when it is compiled.
#[pyclass(frozen, eq, hash, module = "halogrid")]
#[derive(PartialEq, Hash)]
pub struct Flags(pub core::Flags);

#[pymethods]
impl Flags {
    /// Whether models may use vendors' DNN libraries.
    #[getter]
    fn enabled(&self) -> bool {
        self.0.enabled
    }

    /// Whether to tune by timing candidates instead of by rule.
    #[getter]
    fn benchmark(&self) -> bool {
        self.0.benchmark
    }

    /// How many candidates `benchmark` may time; 0 means all.
    #[getter]
    fn benchmark_limit(&self) -> u32 {
        self.0.benchmark_limit
    }

    /// Whether results have the same bits on every device and thread count.
    #[getter]
    fn deterministic(&self) -> bool {
        self.0.deterministic
    }

    /// Whether models may compute `f32` in TensorFloat-32.
    #[getter]
    fn allow_tf32(&self) -> bool {
        self.0.allow_tf32
    }

    /// Whether models may compute `f32` in `f16`.
    #[getter]
    fn allow_f16(&self) -> bool {
        self.0.allow_f16
    }

    /// Returns a copy with the given flags changed.
    #[pyo3(signature = (
        *, enabled=None, benchmark=None, benchmark_limit=None, deterministic=None, allow_tf32=None, allow_f16=None
    ))]
    fn replace(
        &self,
        enabled: Option<bool>,
        benchmark: Option<bool>,
        benchmark_limit: Option<u32>,
        deterministic: Option<bool>,
        allow_tf32: Option<bool>,
        allow_f16: Option<bool>,
    ) -> Self {
        Self(self.0.with(|flags| {
            flags.enabled = enabled.unwrap_or(flags.enabled);
            flags.benchmark = benchmark.unwrap_or(flags.benchmark);
            flags.benchmark_limit = benchmark_limit.unwrap_or(flags.benchmark_limit);
            flags.deterministic = deterministic.unwrap_or(flags.deterministic);
            flags.allow_tf32 = allow_tf32.unwrap_or(flags.allow_tf32);
            flags.allow_f16 = allow_f16.unwrap_or(flags.allow_f16);
        }))
    }

    fn __repr__(&self) -> String {
        format!("<halogrid.{:?}>", self.0)
    }
}

/// Returns the context variable that holds the `Flags` of the innermost scope, or `None` outside any.
#[pyfunction]
pub fn get_scope_variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || {
        let default = [("default", py.None())].into_py_dict(py)?;
        py.import("contextvars")?
            .call_method("ContextVar", ("halogrid.flags",), Some(&default))
            .map(Bound::unbind)
    };
    Ok(VARIABLE.get_or_try_init(py, create)?.bind(py))
}

/// Returns the flags of the calling thread or asyncio task.
pub fn get_current_flags(py: Python<'_>) -> PyResult<core::Flags> {
    static GETTER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let getter = GETTER.get_or_try_init(py, || get_scope_variable(py)?.getattr("get").map(Bound::unbind))?;
    let scoped = getter.bind(py).call0()?;
    Ok(if scoped.is_none() { core::Flags::current() } else { scoped.cast::<Flags>()?.get().0 })
}

/// Returns the flags of the innermost `with halogrid.flags(...)`, or else the global ones.
#[pyfunction]
pub fn get_flags(py: Python<'_>) -> PyResult<Flags> {
    get_current_flags(py).map(Flags)
}

/// Replaces the global flags with `flags`.
#[pyfunction]
pub fn set_global_flags(flags: &Flags) {
    core::Flags::set(|global| *global = flags.0);
}

/// Runs `body`, which calls core, with `flags` as this thread's current flags.
pub fn with_flags<R>(flags: core::Flags, body: impl FnOnce() -> R) -> R {
    core::Flags::scope(|current| *current = flags, body)
}
