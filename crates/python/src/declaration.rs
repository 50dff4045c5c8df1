//! The `Declaration` class: a grid, param or var of a program.

use halogrid_core::ir::{ScalarDecl, Target};
use halogrid_core::{ElementType, Program, Role, with_element};
use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

/// A grid, param or var of a program.
#[pyclass(frozen, module = "halogrid")]
pub struct Declaration {
    /// The key of its argument and its result.
    #[pyo3(get)]
    name: String,
    /// Its keyword: `input`, `table`, `state`, `output`, `param` or `var`.
    #[pyo3(get)]
    role: &'static str,
    /// Whether a run must be given a value for it.
    #[pyo3(get)]
    required: bool,
    element: ElementType,
}

#[pymethods]
impl Declaration {
    /// The NumPy type of its cells or its value.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDescr> {
        with_element!(self.element, T => numpy::dtype::<T>(py))
    }

    fn __repr__(&self) -> String {
        format!("<halogrid.Declaration {} {}: {}>", self.role, self.name, self.element)
    }
}

impl Declaration {
    fn from_scalar(role: &'static str, scalar: &ScalarDecl, required: bool) -> Self {
        Self { name: scalar.name.clone(), role, required, element: scalar.ty.element() }
    }
}

fn index_by_name(py: Python<'_>, all: impl Iterator<Item = Declaration>) -> PyResult<Bound<'_, PyDict>> {
    all.map(|declaration| (declaration.name.clone(), declaration)).into_py_dict(py)
}

/// Returns the grids of `program` by name.
pub fn describe_grids<'py>(py: Python<'py>, program: &Program) -> PyResult<Bound<'py, PyDict>> {
    let grids = program.grids().iter().zip(0..).map(|(grid, index)| Declaration {
        name: grid.name.clone(),
        role: grid.role.name(),
        required: grid.role != Role::Output && !program.initialises(Target::Grid(index)),
        element: grid.element,
    });
    index_by_name(py, grids)
}

/// Returns the params of `program` by name.
pub fn describe_params<'py>(py: Python<'py>, program: &Program) -> PyResult<Bound<'py, PyDict>> {
    let describe = |param| Declaration::from_scalar("param", param, param.default.is_none());
    index_by_name(py, program.params().iter().map(describe))
}

/// Returns the vars of `program` by name.
pub fn describe_vars<'py>(py: Python<'py>, program: &Program) -> PyResult<Bound<'py, PyDict>> {
    let describe =
        |(var, index)| Declaration::from_scalar("var", var, !program.initialises(Target::Var(index)));
    index_by_name(py, program.vars().iter().zip(0..).map(describe))
}
