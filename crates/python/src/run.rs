//! `Program.run`: from Python arguments to core's call, and back to a result.

use halogrid_core::Role;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::Arguments;
use crate::array::GridArgument;
use crate::definition::{Definition, Request};
use crate::error::Result;
use crate::flags::get_current_flags;
use crate::labels::Labels;
use crate::number::check_count;
use crate::result::RunResult;
use crate::supervisor::Supervisor;

/// The keyword arguments of `Program.run`.
pub struct RunOptions<'a, 'py> {
    pub steps: Option<i64>,
    pub size: Option<&'a Bound<'py, PyAny>>,
    pub device: Option<&'a Bound<'py, PyAny>>,
    pub inplace: bool,
    pub first_step: i64,
    pub progress: Option<&'a Bound<'py, PyAny>>,
}

/// Runs the program of `definition` on `mapping`, from its names to arrays and numbers.
pub fn run_program(
    py: Python<'_>,
    definition: &Definition,
    mapping: Option<&Bound<'_, PyAny>>,
    options: RunOptions<'_, '_>,
) -> Result<RunResult> {
    let (program, first_step) = (&definition.program, options.first_step);
    let step_count = match options.steps {
        Some(steps) => Some(check_count("steps", steps, 0)?),
        None => (!program.has_until()).then_some(1),
    };
    let max_steps = step_count.unwrap_or(u64::MAX);
    program.check_step_range(first_step, max_steps)?;
    let mut mapping = mapping.cloned();
    let labels = Labels::strip(program, &mut mapping, options.inplace)?;
    let arguments = Arguments::extract(py, program, mapping.as_ref(), options.inplace)?;
    let size = arguments.resolve_size(program, options.size)?;
    let selector = arguments.resolve_selector(options.device)?;
    let compiled =
        definition.compile(py, Request { selector, flags: get_current_flags(py)?, size: Some(size) })?;
    let (device, grids) = (compiled.device(), program.grids());

    let supervisor = Supervisor::new(definition, device, size, step_count, options.progress)?;
    let ((report, arrays), interruption) = supervisor.run(py, |control| {
        let mut arrays = Vec::with_capacity(grids.len());
        for (grid, source) in grids.iter().zip(arguments.grids) {
            arrays.push(match source {
                Some(source) => Some(source.into_argument(device)?),
                None if grid.role.is_written() => Some(GridArgument::allocate(device, grid, size)?),
                None => None,
            });
        }
        let mut call = compiled.call().size(size).first_step(first_step).control(control);
        for (grid, array) in grids.iter().zip(&mut arrays) {
            if let Some(array) = array {
                call = array.bind(call, grid);
            }
        }
        let report = arguments.scalars.bind(call, program).run(max_steps)?;
        arrays.iter_mut().flatten().try_for_each(|array| array.write_back(report.steps))?;
        Ok((report, arrays))
    })?;

    let values = PyDict::new(py);
    for (grid, array) in grids.iter().zip(arrays) {
        // Only a step defines an output.
        let has_value = grid.role == Role::State || (grid.role == Role::Output && report.steps > 0);
        if let Some(array) = array.filter(|_| has_value) {
            values.set_item(&grid.name, labels.attach(&grid.name, array.into_object(py)?)?)?;
        }
    }
    let result = RunResult::new(values, report, device)?;
    let Some(interruption) = interruption else { return Ok(result) };
    interruption.value(py).setattr("result", result)?;
    Err(interruption.into())
}
