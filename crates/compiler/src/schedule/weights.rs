//! The scheduler's cost model. A node's *weight* is roughly the number of cheap vector operations that one cell takes.

use super::invariants::{MIN_HOISTED_WEIGHT, find_invariants};
use super::sliding_window::find_candidates;
use crate::graph::{Graph, Id, Op};
use crate::lower::LoweredProgram;
use crate::{Binary, Options, Primitive};

/// Past this weight, a value that is read at an offset is expected to be a field, which its users only load.
const FIELD_WEIGHT: u32 = 5;
/// The threshold for a value that can be a sliding window, and is read in other rows.
const SLIDING_FIELD_WEIGHT: u32 = 10;

/// What the scheduler knows of each node.
pub(super) struct Analysis {
    pub weights: Vec<u32>,
    /// Whether it is invariant across steps, and so kept apart from nodes that are not.
    pub is_invariant: Vec<bool>,
    pub can_slide: Vec<bool>,
}

impl Analysis {
    pub fn new(program: &LoweredProgram, options: Options) -> Self {
        let (graph, mut shifted) = (&program.graph, program.graph.find_shifted());
        let is_invariant = find_invariants(program, options.hoist_invariant_stages && program.carries_grids);
        let mut can_slide = find_candidates(graph, &is_invariant, options.sliding_window > 0);
        if options.recompute_products {
            for (product, [a, b]) in find_products_of_shared_factors(graph, &shifted) {
                (can_slide[product], can_slide[a], can_slide[b]) = (false, false, false);
                (shifted[a], shifted[b]) = ([true; 2], [true; 2]);
            }
        }
        let mut weights = Vec::<u32>::with_capacity(graph.nodes.len());
        for (user, node) in graph.nodes.iter().enumerate() {
            let is_field = |id: Id| {
                let is_expensive = match can_slide[id] {
                    true => shifted[id][1] && weights[id] > SLIDING_FIELD_WEIGHT,
                    false => shifted[id] != [false; 2] && weights[id] > FIELD_WEIGHT,
                };
                is_expensive || (is_invariant[id] && !is_invariant[user] && weights[id] > MIN_HOISTED_WEIGHT)
            };
            weights.push(match node.op {
                // Neighbouring cells share the work of a sliding window.
                Op::Shift(id, [dx, _]) if dx != 0 && can_slide[id] && !is_field(id) => 1 + weights[id] / 3,
                _ => node.estimate_weight(|id| if is_field(id) { 1 } else { weights[id] }),
            });
        }
        Self { weights, is_invariant, can_slide }
    }
}

/// Lists the `shifted` products of a few values with each other, such as the entries of a structure tensor, with their
/// factors. A product is free in a sum, and there are fewer factors than products, so the factors are better stored.
fn find_products_of_shared_factors(graph: &Graph, shifted: &[[bool; 2]]) -> Vec<(Id, [Id; 2])> {
    let (mut products, mut use_counts) = (Vec::new(), vec![0; graph.nodes.len()]);
    for (id, node) in graph.nodes.iter().enumerate().filter(|&(id, _)| shifted[id] != [false; 2]) {
        if let Op::Primitive(Primitive::Binary(Binary::Mul, a, b)) = node.op
            && !(graph.nodes[a].is_scalar() || graph.nodes[b].is_scalar())
        {
            products.push((id, [a, b]));
            use_counts[a] += 1;
            use_counts[b] += u32::from(a != b);
        }
    }
    products.retain(|(_, factors)| factors.iter().all(|&factor| use_counts[factor] > 1));
    products
}
