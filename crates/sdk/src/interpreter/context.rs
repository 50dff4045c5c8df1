//! What the interpreter needs from the caller of a run: its arguments, its arrays and its control flags.

use halogrid_compiler::plan::{Given, SlotInfo};

use crate::{ArrayId, Device, Result, Run};

/// The caller's side of a run. [`Run`] implements it; so do a tuning trial and the dry run of `halogrid emit`.
pub trait RunContext {
    /// Returns the bits of the scalar `given` after `step_count` steps.
    fn get_given(&self, given: Given, step_count: u64) -> u64;

    /// Returns an array for a value of `slot`, with any contents. It is none for which `is_live` holds.
    fn allocate_array(&mut self, slot: SlotInfo, is_live: impl Fn(ArrayId) -> bool) -> Result<ArrayId>;

    /// Returns the bits of the cell at `index` in `array`. Blocks until earlier work in the run's stream is done.
    fn read_cell(&self, array: ArrayId, index: [i64; 2]) -> Result<u64>;

    /// Returns whether the caller has requested cancellation. Once true, it stays true.
    fn is_cancelled(&self) -> bool;

    /// Adds `step_count` completed steps to the run's progress. They are never rolled back.
    fn add_progress(&mut self, step_count: u64);
}

impl<D: Device> RunContext for Run<'_, D> {
    fn get_given(&self, given: Given, step_count: u64) -> u64 {
        self.given(given, step_count)
    }

    fn allocate_array(&mut self, slot: SlotInfo, is_live: impl Fn(ArrayId) -> bool) -> Result<ArrayId> {
        self.arrays.allocate(slot, is_live)
    }

    fn read_cell(&self, array: ArrayId, index: [i64; 2]) -> Result<u64> {
        self.arrays.read_cell(array, index)
    }

    fn is_cancelled(&self) -> bool {
        Run::is_cancelled(self)
    }

    fn add_progress(&mut self, step_count: u64) {
        self.advance(step_count);
    }
}

impl<D: Device> AsMut<Self> for Run<'_, D> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}
