//! Lowers sliding windows along a row.
//!
//! A value that is needed further left is not recomputed. Its vector is carried in scratch memory to the next iteration,
//! which funnel-shifts the two together. A row starts with a warm-up iteration that only fills those vectors.

use halogrid_compiler::plan::Operation;
use halogrid_core::Type;

use super::ir::{Operand, Value};
use super::isa::{Arithmetic, DataMovement, Isa};
use super::select::Selector;

impl<C: Isa> Selector<'_, C>
where
    Self: Arithmetic + DataMovement,
{
    /// Marks the kernel's instructions that a sliding window depends on.
    pub fn find_window_inputs(&self) -> Vec<bool> {
        let mut is_needed = vec![false; self.kernel.instructions.len()];
        for (index, instruction) in self.kernel.instructions.iter().enumerate().rev() {
            if is_needed[index] || matches!(instruction.operation, Operation::Slide(..)) {
                instruction.operation.operands().for_each(|operand| is_needed[operand] = true);
            }
        }
        is_needed
    }

    /// Returns the vector of the instruction `index` that starts `distance` cells before the current one.
    pub fn lower_slide(&mut self, index: usize, distance: u8, ty: Type) -> Value {
        let (current, bytes) = (self.get_operand(index), self.config.size_of(ty));
        let previous = if self.copy > 0 {
            self.get_operand_of_copy(index, self.copy - 1)
        } else {
            let slot = self.get_carried_slot(index);
            self.load_lazily(slot)
        };
        self.funnel_shift(previous, current, bytes * self.config.lanes(), usize::from(distance) * bytes)
    }

    /// Stores the last vector of the instruction `index` for the next iteration.
    pub fn carry_window(&mut self, index: usize) {
        let (slot, vector) = (self.get_carried_slot(index), self.get_operand(index));
        self.emit_store(C::get_store(self.config, false), slot, Operand::register(vector));
    }
}
