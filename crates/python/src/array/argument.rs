//! A grid of one call, on the call's device, and its result.
//!
//! Only [`GridArgument::into_object`] needs the GIL. The steps before it run with it released.

use halogrid_core::ir::Grid;
use halogrid_core::{Call, Device, ReadArgument, Role, Size, WriteArgument, with_element};
use pyo3::prelude::*;

use super::class::Array;
use super::source::{Cells, GridSource};
use super::untyped::UntypedArray;
use crate::error::Result;

/// What a call binds.
enum Operand {
    /// An array that the call initialises.
    Fresh(UntypedArray),
    /// A copy of the source.
    Copy(UntypedArray, GridSource),
    /// The source's cells, which are on the call's device.
    Device(GridSource),
    /// A view of the source's cells on the host, which core uses in place where it can.
    View(Box<dyn ReadArgument + Send>, GridSource),
    ViewMut(Box<dyn WriteArgument + Send>, GridSource),
}

/// A grid of one call, on the call's device.
pub struct GridArgument(Operand);

impl GridSource {
    /// Makes the array available on `device` for one call.
    pub fn into_argument(self, device: &Device) -> Result<GridArgument> {
        let (role, is_updated) = (self.role, self.target.is_some());
        let needs_copy = self.is_overwritten || (role.is_written() && !is_updated);
        let operand = match &self.cells {
            Cells::Host(array) if !needs_copy => with_element!(self.element, T => {
                // SAFETY: the source keeps these aligned cells alive for longer than the view. Those that are updated are
                // writable and distinct, and no other grid of the call is bound to them.
                unsafe {
                    match is_updated {
                        true => Operand::ViewMut(Box::new(array.layout.view_mut::<T>()), self),
                        false => Operand::View(Box::new(array.layout.view::<T>()), self),
                    }
                }
            }),
            Cells::Wrapped(cells) if !needs_copy && cells.device() == device => Operand::Device(self),
            // Other calls may be reading these cells, so an update replaces them.
            Cells::Opaque(cells) if !role.is_written() && cells.device() == device => Operand::Device(self),
            _ => Operand::Copy(self.copy_to(device, !is_updated)?, self),
        };
        Ok(GridArgument(operand))
    }
}

/// Binds `array` to `grid`, an input or a table, in `call`.
fn bind_for_reading<'a>(call: Call<'a>, grid: &Grid, array: &'a dyn ReadArgument) -> Call<'a> {
    if grid.role == Role::Table { call.table(&grid.name, array) } else { call.input(&grid.name, array) }
}

impl GridArgument {
    /// Allocates `grid`, an output or a state that the caller did not pass, with `size` cells on `device`.
    pub fn allocate(device: &Device, grid: &Grid, size: Size) -> Result<Self> {
        // SAFETY: a call initialises a fresh state, and a result has an output only after a step has written it.
        let array = unsafe { UntypedArray::allocate(device, grid.element, size, true) }?;
        Ok(Self(Operand::Fresh(array)))
    }

    /// Binds the array to `grid` in `call`.
    pub fn bind<'a>(&'a mut self, call: Call<'a>, grid: &Grid) -> Call<'a> {
        match &mut self.0 {
            Operand::Fresh(array) => array.bind(call, grid, true),
            Operand::Copy(array, _) => array.bind(call, grid, false),
            Operand::Device(source) => match &mut source.cells {
                Cells::Wrapped(array) => array.bind(call, grid, false),
                Cells::Opaque(array) => bind_for_reading(call, grid, array.as_read_argument()),
                Cells::Host(_) => unreachable!("host cells are bound as views"),
            },
            Operand::View(view, _) => bind_for_reading(call, grid, &**view),
            Operand::ViewMut(view, _) => call.grid(grid.role, &grid.name, &mut **view, false),
        }
    }

    /// Completes the result of a call that has run `step_count` steps: an update that was computed in a copy is copied to
    /// the caller's array.
    pub fn write_back(&mut self, step_count: u64) -> Result<()> {
        match &mut self.0 {
            _ if step_count == 0 => Ok(()),
            Operand::ViewMut(_, source) => source.write_back_host_cells(),
            Operand::Copy(result, GridSource { cells, target: Some(target), .. }) => {
                match cells {
                    Cells::Wrapped(cells) => cells.copy_from(result)?,
                    Cells::Opaque(cells) => {
                        let updated = result.copy_to(cells.device())?;
                        let target =
                            Python::attach(|py| target.extract::<Py<Array>>(py).map_err(PyErr::from))?;
                        target.get().replace_cells(updated);
                    }
                    Cells::Host(_) => unreachable!("host cells are updated through a view"),
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Returns the object that the call's result holds for this written grid: the caller's own, if it was updated.
    pub fn into_object(self, py: Python<'_>) -> Result<Bound<'_, PyAny>> {
        match self.0 {
            Operand::Fresh(array) | Operand::Copy(array, GridSource { target: None, .. }) => {
                Ok(Bound::new(py, Array::from(array))?.into_any())
            }
            Operand::Copy(_, ref source)
            | Operand::Device(ref source)
            | Operand::View(_, ref source)
            | Operand::ViewMut(_, ref source) => {
                Ok(source.target.as_ref().expect("a written grid is copied or updated").bind(py).clone())
            }
        }
    }
}
