//! Sliding windows along a row. A value that is read at several columns is computed once, at the rightmost, and reused
//! by later iterations through [`Operation::Slide`]. For `g = f[x-1] + f[x] + f[x+1]`, inlining `f` gives
//!
//! ```text
//! for x in start..end:
//!     g[x] = f(x - 1) + f(x) + f(x + 1)
//! ```
//!
//! which evaluates `f` three times for each cell. With a sliding window it is evaluated once, and never stored:
//!
//! ```text
//! f2, f1 = f(start - 1), f(start)         # warm-up
//! for x in start..end:
//!     f0 = f(x + 1)
//!     g[x] = f2 + f1 + f0                 # Slide(f0, 2) + Slide(f0, 1) + f0
//!     f2, f1 = f1, f0
//! ```

use halogrid_core::Type;
use halogrid_core::ir::{Axis, Footprint};
use indexmap::IndexMap;

use crate::graph::{Graph, Op};
use crate::plan::{Kernel, Operation};

/// Marks the nodes of `graph` that could slide, or none unless `is_enabled`. One that depends on `x` cannot, since tests
/// of the position are folded for each offset. Nor can one that `is_invariant`, since it may be in two kernels. No node
/// can if there are gathers, for which a back end may need code that does not move along rows.
pub(super) fn find_candidates(graph: &Graph, is_invariant: &[bool], is_enabled: bool) -> Vec<bool> {
    let has_gathers = graph.nodes.iter().any(|node| matches!(node.op, Op::Gather(..)) && !node.is_scalar());
    let mut uses_x = Vec::<bool>::new();
    let candidates = graph.nodes.iter().enumerate().map(|(id, node)| {
        let operand_uses_x = !node.is_scalar() && node.op.operands().any(|operand| uses_x[operand]);
        uses_x.push(operand_uses_x || node.op == Op::Position(Axis::X));
        is_enabled
            && node.varies[0]
            && node.ty != Type::Bool
            && !(has_gathers || uses_x[id] || is_invariant[id])
    });
    candidates.collect()
}

/// Widens the footprints of the `inputs` of `kernel` by the cells that its warm-up loads.
pub(super) fn widen_footprints(kernel: &Kernel, inputs: &mut IndexMap<usize, Footprint, impl Sized>) {
    let mut distances = vec![0; kernel.instructions.len()];
    for (index, operation) in kernel.instructions.iter().map(|it| it.operation).enumerate().rev() {
        let distance = distances[index] + if let Operation::Slide(_, by) = operation { by.into() } else { 0 };
        operation.operands().for_each(|operand| distances[operand] = distances[operand].max(distance));
        if let Operation::Load(input, [dx, dy]) = operation {
            inputs[input] = inputs[input].union(Footprint::of([dx - distance, dy]));
        }
    }
}
