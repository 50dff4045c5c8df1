//! Matches the mapping of arguments with a program's declarations.

use halogrid_core::ir::Grid;
use halogrid_core::{Call, Number, Program, Role, Selector, Size};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};
use smallvec::SmallVec;

use crate::array::{GridSource, resolve_overlaps};
use crate::borrow::Borrow;
use crate::device::extract_selector;
use crate::error::{Error, Result};
use crate::number::{extract_number, extract_size};

/// The index of a declaration among the program's grids, params or vars.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symbol {
    Grid(usize),
    Param(usize),
    Var(usize),
}

impl Symbol {
    /// Returns the declaration of `program` that is called `name`.
    pub fn find(program: &Program, name: &str) -> Option<Self> {
        let grid = || program.grids().iter().position(|grid| grid.name == name).map(Self::Grid);
        let param = || program.params().iter().position(|param| param.name == name).map(Self::Param);
        let var = || program.vars().iter().position(|var| var.name == name).map(Self::Var);
        grid().or_else(param).or_else(var)
    }
}

/// Returns the names of the grids, params and vars of `program`.
pub fn list_names(program: &Program) -> Vec<&str> {
    let scalars = program.params().iter().chain(program.vars()).map(|scalar| &*scalar.name);
    program.grids().iter().map(|grid| &*grid.name).chain(scalars).collect()
}

/// Returns the error message for a `name` that `program` does not declare.
pub fn describe_unknown_name(program: &Program, name: &str) -> String {
    format!("the program has no grid, param or var `{name}`; it has: {}", list_names(program).join(", "))
}

/// Values of params and vars, by index. Of two values for one index, the later holds.
#[derive(Clone, Default)]
pub struct Scalars {
    pub params: SmallVec<(usize, Number), 4>,
    pub vars: SmallVec<(usize, Number), 4>,
}

impl Scalars {
    /// Sets the values in `call`, which is of `program`.
    pub fn bind<'a>(&self, call: Call<'a>, program: &Program) -> Call<'a> {
        let (params, vars) = (program.params(), program.vars());
        let call =
            self.params.iter().fold(call, |call, &(index, value)| call.param(&params[index].name, value));
        self.vars.iter().fold(call, |call, &(index, value)| call.var(&vars[index].name, value))
    }
}

/// The arguments of a run or a simulation.
pub struct Arguments {
    /// The caller's array for each grid of the program.
    pub grids: Vec<Option<GridSource>>,
    pub scalars: Scalars,
    /// Keeps other calls off the arrays' memory.
    _borrow: Borrow,
}

impl Arguments {
    /// Converts `mapping`, from names of `program` to arrays and numbers. With `inplace`, the arrays get the results.
    pub fn extract(
        py: Python<'_>,
        program: &Program,
        mapping: Option<&Bound<'_, PyAny>>,
        inplace: bool,
    ) -> Result<Self> {
        let (declared, mut scalars) = (program.grids(), Scalars::default());
        let mut grids = Vec::from_iter(declared.iter().map(|_| None));
        for (name, value) in mapping.map(collect_items).transpose()?.into_iter().flatten() {
            let name = name.cast::<PyString>().map_err(PyErr::from)?.to_str()?;
            match Symbol::find(program, name) {
                Some(Symbol::Grid(index)) => {
                    grids[index] = Some(GridSource::extract(&value, &declared[index], inplace)?);
                }
                Some(Symbol::Param(index)) => scalars.params.push((index, extract_number(name, &value)?)),
                Some(Symbol::Var(index)) => scalars.vars.push((index, extract_number(name, &value)?)),
                None => return Err(Error::argument(describe_unknown_name(program, name))),
            }
        }
        resolve_overlaps(py, declared, &mut grids)?;
        let sources =
            declared.iter().zip(&grids).filter_map(|(grid, source)| Some((&*grid.name, source.as_ref()?)));
        Ok(Self { _borrow: Borrow::acquire(py, sources)?, grids, scalars })
    }

    /// Returns the domain's size: the `size=` argument, or else that of the first array that is not a table.
    pub fn resolve_size(&self, program: &Program, size: Option<&Bound<'_, PyAny>>) -> Result<Size> {
        if let Some(size) = size {
            return extract_size("size", size);
        }
        let on_domain =
            || program.grids().iter().zip(&self.grids).filter(|(grid, _)| grid.role != Role::Table);
        on_domain().find_map(|(_, source)| source.as_ref().map(GridSource::size)).ok_or_else(|| {
            let suggest = |(grid, _): (&Grid, _)| format!(", or an array for `{}`", grid.name);
            let alternative = on_domain().find(|(grid, _)| grid.role != Role::Output).map(suggest);
            let alternative = alternative.unwrap_or_default();
            Error::argument(format!("the domain's size is unknown; pass size=(nx, ny){alternative}"))
        })
    }

    /// Returns the `device=` argument, or else the device that holds one of the arrays, or else the default.
    pub fn resolve_selector(&self, device: Option<&Bound<'_, PyAny>>) -> Result<Selector> {
        match self.grids.iter().flatten().find_map(GridSource::device_selector) {
            Some(selector) if device.is_none() => Ok(selector),
            _ => extract_selector(device),
        }
    }
}

type Items<'py> = SmallVec<(Bound<'py, PyAny>, Bound<'py, PyAny>), 4>;

/// Returns the items of `mapping`. Another thread may change it while they are converted.
fn collect_items<'py>(mapping: &Bound<'py, PyAny>) -> PyResult<Items<'py>> {
    if let Ok(dict) = mapping.cast::<PyDict>() {
        return Ok(dict.iter().collect());
    }
    let Ok(mapping) = mapping.cast::<PyMapping>() else {
        let type_name = mapping.get_type().name()?;
        let message = format!("arguments must be a dict of names to arrays and numbers, not {type_name}");
        return Err(PyTypeError::new_err(message));
    };
    let dict = PyDict::new(mapping.py());
    dict.update(mapping).map(|()| dict.iter().collect())
}
