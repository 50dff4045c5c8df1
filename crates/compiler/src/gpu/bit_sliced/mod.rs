//! Bit slicing for the strip kernel: a fusion group on small integers becomes logic on 32-bit words, each of which holds
//! one bit of 32 adjacent cells.
//!
//! Arrays keep one byte for each cell. A row is packed into bit planes after it is loaded, and unpacked before it is
//! stored, so both are amortised over all the fused steps. Loads wrap around the domain, and `constant` rules are
//! masks, so such a kernel needs no frame of tiles.

mod kernels;

use std::borrow::Cow;

use halogrid_core::ir::{Footprint, Rule, Side};
use halogrid_core::{ElementType, Type};
pub use kernels::CELLS_PER_WORD;
use kernels::{BYTE_WORD_COUNT, BitPlanes, Circuit};

use super::dataflow::{BoundaryCondition, Dataflow, Stage, Task, TaskKind};
use super::primitives::estimate_operation_count;
use crate::bit_slicing::BitSliced;
use crate::plan::{Pass, Plan};

/// A pass is bit-sliced only if its gates number at most this many times its operations on one cell.
const MAX_GATES_PER_OPERATION: u32 = 8;

/// The cost of one word of a bit-sliced pass.
#[derive(Debug, Clone, Copy)]
pub struct BitSlicedCost {
    /// The number of two-input gates.
    pub gate_count: u32,
    /// The rows of bit planes that stay in registers between iterations.
    pub row_count: u32,
}

/// Returns the cost of bit-slicing `pass`, or `None` if that is impossible or no faster.
pub fn estimate_bit_sliced_cost(plan: &Plan, pass: &Pass) -> Option<BitSlicedCost> {
    let stores_bytes = pass.results.iter().all(|&(field, _)| pass.fields[field].element == ElementType::U8);
    let loads_bytes = pass.sources().all(|(_, field, source)| {
        let is_supported =
            |side| matches!(source.boundary[side], None | Some(Rule::Wrap | Rule::Constant(_)));
        field.element == ElementType::U8 && source.base == [0, 0] && Side::ALL.into_iter().all(is_supported)
    });
    if !stores_bytes || !loads_bytes || !pass.reductions.is_empty() {
        return None;
    }
    let (mut gate_count, mut operation_count, mut row_count) = (0, 0, 0);
    for stage in &pass.stages {
        let kernel = &plan.kernels[stage.kernel];
        let sliced = BitSliced::of(kernel)?;
        gate_count += estimate_operation_count(&sliced.kernel) - 2 * sliced.kernel.inputs.len() as u32;
        operation_count += estimate_operation_count(kernel);
        for (&(_, offsets), &plane_count) in stage.inputs.iter().zip(&sliced.planes.inputs) {
            row_count += plane_count as u32 * (offsets[Side::Y0] + offsets[Side::Y1]).max(1) as u32;
        }
    }
    (gate_count <= MAX_GATES_PER_OPERATION * operation_count)
        .then_some(BitSlicedCost { gate_count, row_count })
}

/// Rewrites `cells`, a graph with its boundary rules, as a graph in which `x` counts words.
pub(super) fn slice_dataflow<'p>(cells: &Dataflow<'p>) -> Dataflow<'p> {
    let mut words = Dataflow::default();
    let mut planes = vec![BitPlanes::default(); cells.fields.len()];
    for task in &cells.tasks {
        let output = task.outputs[0];
        match &task.kind {
            &TaskKind::Load(array, _, boundary) => {
                let bytes = Vec::from_iter((0..BYTE_WORD_COUNT).map(|_| words.add_field(Type::U32)));
                let kind = TaskKind::Load(array, [0, 0], None);
                words.tasks.push(Task { kind, inputs: Vec::new(), outputs: bytes.clone() });
                let packed =
                    std::array::from_fn(|plane| Some(add_stage(&mut words, kernels::pack(&bytes, plane))[0]));
                planes[output] = boundary
                    .map_or(packed, |boundary| apply_constants(&mut words, packed, boundary, cells.periodic));
            }
            &TaskKind::ApplyBoundary(boundary) => {
                planes[output] =
                    apply_constants(&mut words, planes[task.inputs[0].0], boundary, cells.periodic);
                continue;
            }
            TaskKind::Stage(stage) => {
                let sliced = BitSliced::of(&stage.kernel).expect("every pass of the group can be bit-sliced");
                let inputs = task.inputs.iter().zip(&sliced.planes.inputs);
                let inputs = Vec::from_iter(
                    inputs.flat_map(|(&(field, _), &count)| planes[field].into_iter().take(count)),
                );
                let mut results = add_stage(&mut words, kernels::widen(&sliced.kernel, &inputs)).into_iter();
                for (&field, &count) in task.outputs.iter().zip(&sliced.planes.outputs) {
                    planes[field][..count].fill_with(|| results.next());
                }
            }
        }
        for &field in task.outputs.iter().filter(|&&field| cells.fields[field].has_sinks()) {
            for bytes in add_stage(&mut words, kernels::unpack(planes[field])) {
                words.fields[bytes].stores.clone_from(&cells.fields[field].stores);
            }
        }
    }
    words.infer_footprints();
    words
}

/// Adds a stage that runs `kernel` on the `fields` that are its inputs, and returns its output fields.
fn add_stage(graph: &mut Dataflow, Circuit { kernel, fields, uniforms }: Circuit) -> Vec<usize> {
    let mut inputs = Vec::from_iter(fields.into_iter().map(|field| (field, Footprint::CENTRE)));
    for (input, offset) in kernel.loads() {
        inputs[input].1 = inputs[input].1.union(Footprint::of(offset));
    }
    let outputs = Vec::from_iter(kernel.outputs.iter().map(|_| graph.add_field(Type::U32)));
    let kind = TaskKind::Stage(Stage { kernel: Cow::Owned(kernel), inset: 0, uniforms, tables: Vec::new() });
    graph.tasks.push(Task { kind, inputs, outputs: outputs.clone() });
    outputs
}

/// Replaces the cells of `planes` that lie past a side for which `boundary` has a `constant` rule, except along a
/// `periodic` axis. Unused planes are removed later.
fn apply_constants(
    graph: &mut Dataflow,
    planes: BitPlanes,
    boundary: BoundaryCondition,
    periodic: [bool; 2],
) -> BitPlanes {
    let constants = Side::ALL.map(|side| {
        let rule = boundary.rules[side].filter(|_| !periodic[side as usize / 2]);
        rule.and_then(Rule::value)
    });
    if constants == [None; 4] {
        return planes;
    }
    std::array::from_fn(|plane| {
        Some(add_stage(graph, kernels::fill_outside(planes[plane], plane, constants))[0])
    })
}
