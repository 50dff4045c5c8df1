//! Point probes as passes, for a back end whose kernels can reduce a field but cannot pick out one cell.

use halogrid_core::Type;
use halogrid_core::ir::{Axis, Boundary, Footprint, ReduceOp};

use super::{Field, Kernel, Operation, Pass, Plan, Reduction, Register, Slot, Source, Stage};
use crate::Binary;

impl Plan {
    /// Appends a pass that no action refers to, and returns its index. Its one reduction is the cell of its one
    /// source, which has the type of `slot`, at the index in its two scalars: a maximum with all other cells masked.
    pub fn add_probe_pass(&mut self, slot: Slot) -> usize {
        let info = self.slots[slot.0];
        let (ty, mut kernel) =
            (info.element.read_as(), Kernel { inputs: vec![info.element], ..Kernel::default() });
        let [is_column, is_row] = Axis::BOTH.map(|axis| {
            let position = kernel.push(Operation::Position(axis), Type::I32);
            let index = kernel.push(Operation::Uniform(axis as usize), Type::I32);
            kernel.push_binary(Binary::Eq, position, index)
        });
        let is_probed = kernel.push_binary(Binary::And, is_column, is_row);
        kernel.push_masked_load(is_probed, ReduceOp::Max);
        let [x, y, result] = [0, 1, 2].map(|offset| Register(self.registers.len() + offset));
        self.registers.extend([Type::I32, Type::I32, ty]);
        let source = Source { slot, boundary: Boundary::NONE, grid: 0, base: [0, 0] };
        self.passes.push(Pass {
            fields: vec![
                Field { element: info.element, reach: Footprint::CENTRE, source: Some(source) },
                Field { element: ty.element(), reach: Footprint::CENTRE, source: None },
            ],
            stages: vec![Stage {
                kernel: self.kernels.len(),
                inputs: vec![(0, Footprint::CENTRE)],
                outputs: vec![1],
                uniforms: vec![x, y],
                ..Stage::default()
            }],
            reductions: vec![Reduction { field: 1, op: ReduceOp::Max, result }],
            domain: info.domain,
            ..Pass::EMPTY
        });
        self.kernels.push(kernel);
        self.passes.len() - 1
    }
}
