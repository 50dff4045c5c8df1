//! Builds a pass from its roots and the placements of their nodes.

use std::collections::{BTreeMap, BTreeSet};

use halogrid_core::ir::{Axis, Boundary, Footprint, Rule};
use rustc_hash::FxHashMap;

use super::builder::{PlanBuilder, Root, Sink};
use super::extract::{Output, extract_stage};
use super::stages::{Placement, Placements, label_components, place_nodes};
use crate::graph::{Graph, GridBoundary, Id, Op, Time};
use crate::plan::{Field, Pass, Reduction, Source, Stage};

/// Builds the pass at `time`, which produces `roots`.
pub(super) fn build(builder: &mut PlanBuilder, time: Time, roots: &[Root]) -> Pass {
    let (graph, placements) = (builder.graph, place_nodes(builder, time, roots));
    let periodic = Axis::BOTH.map(|axis| is_periodic(graph, &placements, axis));
    let (mut pass, mut field_of) = (Pass { periodic, ..Pass::default() }, FxHashMap::<Id, usize>::default());
    // The outputs of the varying and of the invariant stages at each depth.
    let mut levels = BTreeMap::<(usize, bool), Vec<Output>>::new();
    let mut add_field = |element, source| {
        pass.fields.push(Field { element, reach: Footprint::CENTRE, source });
        pass.fields.len() - 1
    };
    for (&value, &(placement, _)) in BTreeMap::from_iter(&placements) {
        builder.pass_counts[value] += 1;
        if let Some(source) = create_source(builder, &placements, value) {
            field_of.insert(value, add_field(builder.plan.slots[source.slot.0].element, Some(source)));
        } else if let Placement::Field(depth) = placement {
            let field =
                *field_of.entry(value).or_insert(add_field(graph.nodes[value].narrowest_element(), None));
            levels.entry((depth, builder.analysis.is_invariant[value])).or_default().push((value, field));
        }
    }
    let mut stored = FxHashMap::default();
    let (stores, reductions): (Vec<&Root>, Vec<_>) =
        roots.iter().partition(|it| matches!(it.sink, Sink::Store(_)));
    for &Root { value, element, sink } in stores.into_iter().chain(reductions) {
        let (node, is_reduced) = (&graph.nodes[value], matches!(sink, Sink::Reduce(..)));
        let is_narrowed = is_reduced && builder.options.narrow_reductions;
        let element = if is_narrowed { node.narrowest_element() } else { element };
        let existing = match (node.op, placements.get(&value)) {
            (_, Some(&(Placement::Alias(result, [0, 0]), _))) if is_narrowed => {
                stored.get(&(result, element))
            }
            (Op::Load(it), _) if is_reduced && graph.arrays[it.array].element == element => {
                field_of.get(&value)
            }
            _ => None,
        };
        let field = existing.copied().unwrap_or_else(|| {
            let field = add_field(element, None);
            levels.entry((0, false)).or_default().push((value, field));
            field
        });
        match sink {
            Sink::Store(slot) => {
                stored.insert((value, element), field);
                pass.results.push((field, slot))
            }
            Sink::Reduce(op, result) => pass.reductions.push(Reduction { field, op, result }),
        }
    }
    for (&(depth, is_loop_invariant), outputs) in levels.iter().rev() {
        let labels =
            label_components(builder, &placements, &Vec::from_iter(outputs.iter().map(|it| it.0)), depth);
        for label in BTreeSet::from_iter(&labels) {
            let members =
                Vec::from_iter(outputs.iter().zip(&labels).filter(|it| it.1 == label).map(|it| *it.0));
            let stage = extract_stage(builder, &placements, &field_of, &pass.fields, depth, &members);
            pass.stages.push(Stage { is_loop_invariant, ..stage });
        }
    }
    infer_footprints(&mut pass);
    pass
}

/// Returns the array from which `value` is read, if `placements` put it in one.
fn create_source(builder: &mut PlanBuilder, placements: &Placements, value: Id) -> Option<Source> {
    let (placement, footprint) = placements[&value];
    match (placement, builder.graph.nodes[value].op) {
        (Placement::Source, Op::Load(load)) => {
            let GridBoundary { grid, rules } = builder.graph.boundaries[load.boundary];
            let is_centred = footprint == Footprint::CENTRE && load.base == [0, 0];
            let boundary = if is_centred { Boundary::NONE } else { rules.map(|it| builder.get_register(it)) };
            Some(Source { slot: builder.get_slot(load.array), boundary, grid, base: load.base })
        }
        (Placement::Temporary(time), _) => {
            let slot = builder.get_temporary(value, time);
            Some(Source { slot, boundary: Boundary::NONE, grid: 0, base: [0, 0] })
        }
        _ => None,
    }
}

/// Returns whether everything that `placements` read past the ends of `axis` wraps around.
fn is_periodic(graph: &Graph, placements: &Placements, axis: Axis) -> bool {
    placements.iter().all(|(&id, &(placement, footprint))| match (placement, graph.nodes[id].op) {
        (Placement::Source, Op::Load(load)) => {
            (footprint.radius(axis) == 0 && load.base[axis as usize] == 0)
                || graph.boundaries[load.boundary].rules.along(axis)[0] == Some(Rule::Wrap)
        }
        (_, Op::Position(along)) => along != axis || footprint.radius(axis) == 0,
        _ => true,
    })
}

/// Sets the footprint of each field of `pass`. A stage computes all its outputs wherever any of them is needed.
fn infer_footprints(pass: &mut Pass) {
    let mut footprints = vec![None; pass.fields.len()];
    let roots = pass.results.iter().map(|it| it.0).chain(pass.reductions.iter().map(|it| it.field));
    roots.for_each(|field| footprints[field] = Some(Footprint::CENTRE));
    for stage in pass.stages.iter().rev() {
        let required = stage.outputs.iter().filter_map(|&field| footprints[field]);
        let own = required.reduce(Footprint::union).expect("every stage is used");
        stage.outputs.iter().for_each(|&field| footprints[field] = Some(own));
        for &(field, offsets) in &stage.inputs {
            own.then(offsets).merge_into(&mut footprints[field]);
        }
    }
    for (field, footprint) in pass.fields.iter_mut().zip(footprints) {
        field.reach = footprint.expect("every field is used");
    }
}
