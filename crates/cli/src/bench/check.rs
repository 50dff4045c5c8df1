//! Compares a device's results with the CPU's, so that a fast wrong answer is no result.

use anyhow::{Result, bail, ensure};
use halogrid_core::{Compiled, Device, ElementType, Size};

use super::case::Case;
use super::simulation::Simulation;
use crate::grid::{self, Grid};

/// Large enough for the kernels that a GPU keeps for large domains.
const MAX_CHECK_SIZE: Size = Size::new(2050, 1540);
/// Enough for the deepest fusion, and few enough that rounding has not grown.
const MAX_CHECK_STEPS: u64 = 48;

/// Runs the case on both devices, on a domain with odd sides that is about as large as the one that was timed.
pub fn compare(case: &Case, compiled: &Compiled, reference: &Device, timed: Size, steps: u64) -> Result<()> {
    let size = Size::new(timed.nx.min(MAX_CHECK_SIZE.nx) | 1, timed.ny.min(MAX_CHECK_SIZE.ny) | 1);
    let on_reference = reference.compile(&case.program)?;
    let (mut actual, mut expected) =
        (Simulation::new(case, compiled, size)?, Simulation::new(case, &on_reference, size)?);
    let steps = steps.min(MAX_CHECK_STEPS);
    let (done, expected_steps) = (actual.run(steps)?.0, expected.run(steps)?.0);
    let reference_id = reference.id();
    ensure!(done == expected_steps, "it did {done} steps on {size}, and {reference_id} did {expected_steps}");

    let program = &case.program;
    let has_floats = program.grids().iter().any(|grid| grid.element.range().is_none())
        || program.params().iter().any(|param| param.ty.is_float());
    let pairs = actual.grids.iter().zip(&expected.grids);
    for (actual, expected) in pairs.filter(|(grid, _)| grid.role.is_written()) {
        let (name, element, actual, expected) =
            (&actual.name, actual.element, download_cells(actual)?, download_cells(expected)?);
        let allowed =
            if compiled.flags().deterministic { 0.0 } else { tolerance(element, &expected, has_floats) };
        if let Some(index) = first_difference(&actual, &expected, allowed) {
            let (x, y, actual, expected) = (index % size.nx, index / size.nx, actual[index], expected[index]);
            bail!(
                "after {done} steps on {size}, {name}[{x}, {y}] is {actual:?}, and {reference_id} gives {expected:?}"
            );
        }
    }
    Ok(())
}

fn download_cells(grid: &Grid) -> Result<Vec<f64>> {
    let (mut all, mut buffer) = (Vec::new(), Vec::new());
    for band in grid::bands(grid.size) {
        all.extend(grid::values(grid.element, grid.bytes(band, &mut buffer)?));
    }
    Ok(all)
}

/// Returns the error that fused multiply-adds can cause. An integer that is rounded from a float may go either way.
fn tolerance(element: ElementType, expected: &[f64], has_floats: bool) -> f64 {
    let largest = expected.iter().filter(|cell| cell.is_finite()).fold(0.0, |max, cell| cell.abs().max(max));
    match element {
        ElementType::F64 => 1e-11 * largest,
        ElementType::F32 => 2e-4 * largest,
        ElementType::F16 => 1e-2 * largest,
        _ => u8::from(has_floats).into(),
    }
}

fn first_difference(actual: &[f64], expected: &[f64], allowed: f64) -> Option<usize> {
    let agree = |a: f64, b: f64| a == b || (a - b).abs() <= allowed || (a.is_nan() && b.is_nan());
    actual.iter().zip(expected).position(|(&actual, &expected)| !agree(actual, expected))
}
