//! Finds the values that are invariant across the steps of a run, such as a coefficient that depends only on the
//! position. A back end that fuses steps can compute them once for all of those.

use crate::graph::{ArrayId, Op, Origin};
use crate::lower::LoweredProgram;
use crate::plan::Given;

/// Past this weight, an invariant value costs more to compute than to load.
pub(super) const MIN_HOISTED_WEIGHT: u32 = 6;

/// Marks the invariant nodes of `program`, or none unless `is_enabled`.
pub(super) fn find_invariants(program: &LoweredProgram, is_enabled: bool) -> Vec<bool> {
    let (graph, mut is_invariant) = (&program.graph, Vec::<bool>::new());
    let is_constant = |array: ArrayId| {
        matches!(graph.arrays[array].origin, Origin::Start(_))
            && !program.is_assigned[graph.arrays[array].grid]
    };
    for node in &graph.nodes {
        let is_pure = match node.op {
            Op::Primitive(_) | Op::Position(_) | Op::Shift(..) => true,
            Op::Given(given, _) => given != Given::Step,
            Op::Load(load) => {
                is_constant(load.array)
                    && graph.boundaries[load.boundary].rules.values().all(|id| is_invariant[id])
            }
            Op::Gather(array, _) => is_constant(array),
            Op::Carried(_) | Op::Reduce(..) => false,
        };
        is_invariant.push(is_enabled && is_pure && node.op.operands().all(|id| is_invariant[id]));
    }
    is_invariant
}
