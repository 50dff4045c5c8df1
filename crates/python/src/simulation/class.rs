//! The `Simulation` class, and the iterator over its frames.

use std::path::PathBuf;

use halogrid_core::Role;
use parking_lot::{Mutex, MutexGuard};
use pyo3::exceptions::{PyKeyError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::checkpoint::{load_state, save_state};
use super::state::{Position, State};
use crate::arguments::{Arguments, Symbol, describe_unknown_name};
use crate::array::Array;
use crate::definition::Request;
use crate::device::{Device, extract_selector};
use crate::error::{Error, Result};
use crate::flags::get_current_flags;
use crate::labels::Labels;
use crate::number::{check_count, convert_number, extract_number};
use crate::program::Program;
use crate::result::RunResult;
use crate::supervisor::Supervisor;
use crate::{fork, gil};

/// A run of `program` that keeps its arrays on the device between calls. It starts from a copy of `arguments`, which
/// are those of `Program.run`, as are `size`, `device` and `first_step`. It keeps the flags that it was created with.
#[pyclass(frozen, mapping, weakref, module = "halogrid")]
pub struct Simulation(Mutex<State>);

impl Simulation {
    /// Locks the state, or fails at once: a progress callback that waited for its own run would deadlock.
    fn lock_state(&self) -> Result<MutexGuard<'_, State>> {
        let message =
            "the simulation is in use by another thread, or by the call that is reporting its progress";
        let state = self.0.try_lock().ok_or_else(|| PyRuntimeError::new_err(message))?;
        fork::check_device(state.bindings.compiled.device().id()).map(|()| state)
    }
}

/// Runs up to `step_count` steps of `state`, or until `until` holds, and returns how many it completed.
fn run_steps(
    py: Python<'_>,
    state: &mut State,
    step_count: Option<u64>,
    progress: Option<&Bound<'_, PyAny>>,
) -> Result<u64> {
    let (device, size) = (state.bindings.compiled.device(), state.bindings.size);
    let supervisor = Supervisor::new(&state.definition, device, size, step_count, progress)?;
    let (steps_done, interruption) =
        supervisor.run(py, |control| state.advance(step_count.unwrap_or(u64::MAX), control))?;
    interruption.map_or(Ok(steps_done), |interruption| Err(interruption.into()))
}

/// Returns a copy of the grid at `index` in `state`, which later steps do not change.
fn copy_grid<'py>(py: Python<'py>, state: &State, index: usize) -> Result<Bound<'py, PyAny>> {
    let array = &state.bindings.grids[index];
    let copy = gil::release(py, || Ok(array.copy_to(array.device())?))?;
    let (copy, grid) =
        (Bound::new(py, Array::from(copy))?.into_any(), &state.definition.program.grids()[index]);
    // A table is not on the domain's cells.
    Ok(if grid.role == Role::Table { copy } else { state.labels.attach(&grid.name, copy)? })
}

/// Returns the vars of `state`, and copies of its states and outputs.
fn create_frame(py: Python<'_>, state: &State) -> Result<RunResult> {
    let values = PyDict::new(py);
    for (index, grid) in state.definition.program.grids().iter().enumerate() {
        if grid.role.is_written() && state.has_value(index) {
            values.set_item(&grid.name, copy_grid(py, state, index)?)?;
        }
    }
    let result = RunResult::new(values, state.report.clone(), state.bindings.compiled.device())?;
    Ok(result.with_step_count(state.position.steps_done))
}

fn find_symbol(state: &State, name: &str) -> PyResult<Symbol> {
    let program = &state.definition.program;
    Symbol::find(program, name).ok_or_else(|| PyKeyError::new_err(describe_unknown_name(program, name)))
}

#[pymethods]
impl Simulation {
    #[new]
    #[pyo3(signature = (program, arguments=None, *, size=None, device=None, first_step=0))]
    fn new(
        py: Python<'_>,
        program: &Program,
        arguments: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
        device: Option<&Bound<'_, PyAny>>,
        first_step: i32,
    ) -> Result<Self> {
        let definition = program.0.clone();
        let mut mapping = arguments.cloned();
        let labels = Labels::strip(&definition.program, &mut mapping, false)?;
        let arguments = Arguments::extract(py, &definition.program, mapping.as_ref(), false)?;
        let (size, selector) =
            (arguments.resolve_size(&definition.program, size)?, arguments.resolve_selector(device)?);
        let compiled =
            definition.compile(py, Request { selector, flags: get_current_flags(py)?, size: Some(size) })?;
        let position = Position { first_step, steps_done: 0, steps_left: Some(0), ended_by_until: false };
        let mut state = gil::release(py, || State::new(definition, compiled, size, arguments, position))?;
        state.labels = labels;
        Ok(Self(state.into()))
    }

    /// Resumes the checkpoint at `path` on `device`. It holds its own program; if `program` is given, it must be that one.
    #[staticmethod]
    #[pyo3(signature = (path, program=None, *, device=None))]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        program: Option<&Program>,
        device: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let expected = program.map(|program| program.0.clone());
        load_state(py, &path, expected, extract_selector(device)?).map(|state| Self(state.into()))
    }

    /// Writes a checkpoint to `path`, for `Simulation.load` or `halogrid run --resume`.
    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        let state = &*self.lock_state()?;
        gil::release(py, || save_state(state, &path))
    }

    /// Runs up to `steps` steps, and returns how many it completed. With `steps=None`, it runs until the program's
    /// `until` holds. `progress` is that of `Program.run`.
    #[pyo3(signature = (steps=Some(1), *, progress=None), text_signature = "($self, steps=1, *, progress=None)")]
    fn step(&self, py: Python<'_>, steps: Option<i64>, progress: Option<&Bound<'_, PyAny>>) -> Result<u64> {
        let step_count = steps.map(|steps| check_count("steps", steps, 0)).transpose()?;
        let state = &mut *self.lock_state()?;
        if step_count.is_none() && !state.definition.program.has_until() {
            return Err(Error::argument(
                "steps is None, and the program has no `until` to end the run; give a count",
            ));
        }
        run_steps(py, state, step_count, progress)
    }

    /// Returns an iterator that runs up to `steps` more steps, with no limit if that is `None`. It yields a snapshot after
    /// each `every` steps, and after the last.
    #[pyo3(signature = (steps=None, *, every=1))]
    fn frames(this: Py<Self>, steps: Option<i64>, every: i64) -> Result<Frames> {
        let steps_left = steps.map(|steps| check_count("steps", steps, 0)).transpose()?;
        Ok(Frames { simulation: this, steps_left, interval: check_count("every", every, 1)? })
    }

    /// Returns the vars, and copies of the states and outputs.
    fn snapshot(&self, py: Python<'_>) -> Result<RunResult> {
        create_frame(py, &*self.lock_state()?)
    }

    /// The number of steps done, including those before a checkpoint.
    #[getter]
    fn steps(&self) -> Result<u64> {
        Ok(self.lock_state()?.position.steps_done)
    }

    /// Whether `until` has ended the run. It continues only once a grid, param or var is set.
    #[getter]
    fn finished(&self) -> Result<bool> {
        Ok(self.lock_state()?.position.ended_by_until)
    }

    /// The domain's `(nx, ny)`.
    #[getter]
    fn size(&self) -> Result<(usize, usize)> {
        self.lock_state().map(|state| (state.bindings.size.nx, state.bindings.size.ny))
    }

    /// The device that holds its arrays.
    #[getter]
    fn device(&self) -> Result<Device> {
        Ok(self.lock_state()?.bindings.compiled.device().clone().into())
    }

    /// The program that it runs.
    #[getter]
    fn program(&self) -> Result<Program> {
        Ok(Program(self.lock_state()?.definition.clone()))
    }

    fn __contains__(&self, name: &str) -> Result<bool> {
        Ok(Symbol::find(&self.lock_state()?.definition.program, name).is_some())
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> Result<Bound<'py, PyAny>> {
        let state = &*self.lock_state()?;
        let scalar = match find_symbol(state, name)? {
            Symbol::Grid(index) if state.has_value(index) => return copy_grid(py, state, index),
            Symbol::Grid(_) => {
                return Err(PyKeyError::new_err(format!(
                    "output `{name}` has no value before the first step"
                ))
                .into());
            }
            Symbol::Param(_) => state.report.param(name),
            Symbol::Var(_) => state.report.var(name),
        };
        Ok(convert_number(py, scalar.expect("the program declares it"))?)
    }

    fn __setitem__(&self, py: Python<'_>, name: &str, value: &Bound<'_, PyAny>) -> Result<()> {
        let state = &mut *self.lock_state()?;
        let mut scalars = state.bindings.scalars.clone();
        let (values, index) = match find_symbol(state, name)? {
            Symbol::Param(index) => (&mut scalars.params, index),
            Symbol::Var(index) => (&mut scalars.vars, index),
            Symbol::Grid(index) => {
                let program = &state.definition.program;
                if program.grids()[index].role == Role::Output {
                    return Err(Error::argument(format!("`{name}` is an output, which only a step assigns")));
                }
                let is_table = program.grids()[index].role == Role::Table;
                let value =
                    if is_table { value.clone() } else { state.labels.conform(name, value.clone())? };
                let mut mapping = Some([(name, value)].into_py_dict(py)?.into_any());
                Labels::strip(program, &mut mapping, false)?;
                let mut arguments = Arguments::extract(py, program, mapping.as_ref(), false)?;
                let source = arguments.grids[index].take().expect("the mapping has this grid");
                return gil::release(py, || {
                    state.set_grid(index, source.into_owned(state.bindings.compiled.device())?)
                });
            }
        };
        values.retain(|(other, _)| *other != index);
        values.push((index, extract_number(name, value)?));
        gil::release(py, || state.set_scalars(scalars))
    }

    fn __repr__(&self) -> String {
        let Some(state) = self.0.try_lock() else { return "<halogrid.Simulation, in use>".into() };
        let (bindings, steps) = (&state.bindings, state.position.steps_done);
        format!(
            "<halogrid.Simulation of {}; steps={steps}, device={}>",
            bindings.size,
            bindings.compiled.device().id()
        )
    }
}

/// An iterator that advances a simulation, and yields snapshots of it.
#[pyclass(module = "halogrid")]
pub struct Frames {
    simulation: Py<Simulation>,
    steps_left: Option<u64>,
    interval: u64,
}

#[pymethods]
impl Frames {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// Runs the remaining steps and plays them as an animation, in a notebook. An endless iterator shows as text.
    #[pyo3(signature = (**_options))]
    fn _repr_mimebundle_<'py>(
        this: &Bound<'py, Self>,
        _options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let has_until = this.borrow().simulation.get().lock_state()?.definition.program.has_until();
        if this.borrow().steps_left.map_or(!has_until, |step_count| step_count == 0) {
            return Ok(None);
        }
        let animation = this.py().import("halogrid._notebook.animation")?.call_method1("animate", (this,))?;
        Ok(Some(animation.call_method0("_repr_mimebundle_")?))
    }

    fn __next__(&mut self, py: Python<'_>) -> Result<Option<RunResult>> {
        let state = &mut *self.simulation.get().lock_state()?;
        let step_count = self.steps_left.map_or(self.interval, |left| left.min(self.interval));
        let steps_before = state.position.steps_done;
        let outcome = run_steps(py, state, Some(step_count), None);
        // An interrupted run has completed steps too.
        self.steps_left = self.steps_left.map(|left| left - (state.position.steps_done - steps_before));
        // A consumer such as `list` runs no bytecode, and so no signal handler.
        py.check_signals()?;
        (outcome? > 0).then(|| create_frame(py, state)).transpose()
    }
}
