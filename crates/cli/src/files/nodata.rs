//! The nodata value of an output. A float's is NaN. The inputs' own value is declared only where it masks no
//! valid cell, which is one that was not nodata in an input.

use anyhow::Result;
use halogrid_core::{Element, Role, with_element};

use crate::grid::{Grid, bands};

/// The nodata of a run's inputs.
#[derive(Clone, Default)]
pub struct InputNodata {
    /// The value that the inputs declare.
    pub value: Option<f64>,
    /// One bit for each cell of the domain, in row-major order, which is set if an input grid holds its file's nodata
    /// value there, as with `--nodata keep`. It ends after its last set bit.
    pub mask: Vec<u8>,
}

/// Returns the nodata value of `grid` where the inputs' does not apply.
pub fn get_default_nodata(grid: &Grid) -> Option<f64> {
    grid.element.range().is_none().then_some(f64::NAN)
}

/// Returns `value` as a cell of `grid` stores it, unless it is NaN or does not fit.
fn convert_value(value: f64, grid: &Grid) -> Option<f64> {
    let stored = with_element!(grid.element, T => <T as Element>::from_f64(value).to_f64());
    let fits = match grid.element.range() {
        Some(_) => stored == value,
        None => !value.is_nan() && stored.is_infinite() == value.is_infinite(),
    };
    fits.then_some(stored)
}

/// Calls `visit` with the row-major index of each cell of `grid` that equals `value`.
fn visit_equal_cells(grid: &Grid, value: f64, mut visit: impl FnMut(usize)) -> Result<()> {
    let (Some(value), mut buffer) = (convert_value(value, grid), Vec::new()) else { return Ok(()) };
    for band in bands(grid.size) {
        let (bytes, start) = (grid.bytes(band, &mut buffer)?, band.y * grid.size.nx + band.x);
        with_element!(grid.element, T => {
            let cells = (start..).zip(bytemuck::cast_slice::<_, T>(bytes));
            cells.filter(|(_, cell)| cell.to_f64() == value).for_each(|(index, _)| visit(index));
        });
    }
    Ok(())
}

impl InputNodata {
    /// Adds to the mask the cells of `grid` that hold `value`, the nodata value of its file.
    pub fn add_input(&mut self, grid: &Grid, value: f64) -> Result<()> {
        visit_equal_cells(grid, value, |index| {
            self.mask.resize(self.mask.len().max(index / 8 + 1), 0);
            self.mask[index / 8] |= 1 << (index % 8);
        })
    }

    /// Returns the inputs' value as `grid` stores it, if it applies there. It takes the place of NaN only if
    /// cells hold it.
    pub fn get_value(&self, grid: &Grid) -> Option<f64> {
        let applies =
            grid.role != Role::Table && (get_default_nodata(grid).is_none() || !self.mask.is_empty());
        convert_value(self.value.filter(|_| applies)?, grid)
    }

    /// Returns whether a valid cell of `grid` equals the inputs' value.
    pub fn masks_valid_cell(&self, grid: &Grid) -> Result<bool> {
        let (Some(value), mut is_found) = (self.value, false) else { return Ok(false) };
        let is_valid =
            |index: usize| self.mask.get(index / 8).is_none_or(|bits| bits >> (index % 8) & 1 == 0);
        visit_equal_cells(grid, value, |index| is_found |= is_valid(index))?;
        Ok(is_found)
    }

    /// Returns the nodata value of a file that has one for all of `grids`, which have one type.
    pub fn choose_value(&self, grids: &[&Grid]) -> Result<Option<f64>> {
        for grid in grids {
            if self.get_value(grid).is_none() || self.masks_valid_cell(grid)? {
                return Ok(get_default_nodata(grid));
            }
        }
        Ok(self.get_value(grids[0]))
    }
}
