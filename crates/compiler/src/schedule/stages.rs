//! Chooses the stages of a pass: which values are stored as fields instead of being recomputed at each offset, and
//! which of those share a kernel. The choice is greedy, since a search by estimated cost finds no faster stages.

use std::collections::BTreeMap;

use halogrid_core::ir::Footprint;
use rustc_hash::FxHashMap;

use super::builder::{PlanBuilder, Root};
use super::invariants::MIN_HOISTED_WEIGHT;
use crate::graph::{Id, Op, Origin, Time};

/// The cost of each byte of a field beyond its loads: a store, the traffic between caches, and a kernel call.
const FIELD_BYTE_COST: f64 = 3.0;
/// The cost of a whole field that is a few rows of registers.
const REGISTER_FIELD_COST: f64 = 3.0;
/// The cost of a sliding window, beyond one operation for each use.
const SLIDE_COST: f64 = 1.5;
/// Past this weight, a loop-invariant value is stored in memory before its loop.
const MAX_RECOMPUTED_IN_LOOP: u32 = 6;
/// Outside loops, memory costs more than arithmetic. A value is stored only past this weight, and once so many passes
/// have recomputed it that the work would otherwise grow quadratically.
const MAX_RECOMPUTED_WEIGHT: u32 = 64;
const MAX_RECOMPUTATIONS: u32 = 3;

/// Where a pass computes or loads a node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// At each use.
    Inline,
    /// At this column offset in each row that needs it, from where it slides to the other columns.
    SlidingWindow(i32),
    /// Nowhere: it is another node at an offset.
    Alias(Id, [i32; 2]),
    /// In a stage at this depth. The pass's results are at depth 0.
    Field(usize),
    /// From a grid's array.
    Source,
    /// From an array that the pass at this time stores.
    Temporary(Time),
}

/// The placement and the footprint of every node that a pass computes or loads.
pub(super) type Placements = FxHashMap<Id, (Placement, Footprint)>;

/// The uses of a node.
#[derive(Default)]
struct Demand {
    /// The depth of the stage and the offset of each use.
    sites: Vec<(usize, [i32; 2])>,
    /// The offsets from each cell of the results at which it is needed.
    footprint: Option<Footprint>,
    /// Whether a user varies across steps.
    has_varying_user: bool,
    /// The cells by which its users slide within their kernels.
    window: i32,
}

impl Demand {
    /// Adds the uses of `other`, moved by `offset`.
    fn add(&mut self, other: &Self, offset: [i32; 2]) {
        self.sites.extend(other.sites.iter().map(|&(depth, [x, y])| (depth, [x + offset[0], y + offset[1]])));
        other.footprint.iter().for_each(|it| it.then(Footprint::of(offset)).merge_into(&mut self.footprint));
        self.has_varying_user |= other.has_varying_user;
        self.window = self.window.max(other.window);
    }

    fn deduplicate(mut self) -> Self {
        self.sites.sort_unstable();
        self.sites.dedup();
        self
    }

    /// Returns the demand with every site moved to the rightmost column, and that column.
    fn to_sliding_window(&self) -> (Self, i32) {
        let columns = || self.sites.iter().map(|&(_, [dx, _])| dx);
        let [first, last] = [columns().min(), columns().max()].map(|dx| dx.expect("a demand has a site"));
        let sites = self.sites.iter().map(|&(depth, [_, dy])| (depth, [last, dy])).collect();
        (Self { sites, window: self.window + last - first, ..*self }.deduplicate(), last)
    }
}

/// Places every node that `roots`, those of the pass at `time`, depend on.
pub(super) fn place_nodes(builder: &PlanBuilder, time: Time, roots: &[Root]) -> Placements {
    let (nodes, mut placements, mut pending) = (&builder.graph.nodes, Placements::default(), BTreeMap::new());
    let request = |pending: &mut BTreeMap<Id, Demand>, id: Id, demand: &Demand, offset| {
        if !nodes[id].is_scalar() {
            pending.entry(id).or_default().add(demand, offset);
        }
    };
    let result = Demand { sites: vec![(0, [0, 0])], footprint: Some(Footprint::CENTRE), ..Demand::default() };
    roots.iter().for_each(|root| request(&mut pending, root.value, &result, [0, 0]));
    while let Some((id, demand)) = pending.pop_last() {
        let demand = demand.deduplicate();
        let (placement, footprint) = (place_node(builder, time, id, &demand), demand.footprint);
        placements.insert(id, (placement, footprint.expect("a demand has a footprint")));
        let mut demand = match placement {
            Placement::Inline => demand,
            Placement::SlidingWindow(_) => demand.to_sliding_window().0,
            Placement::Field(depth) => {
                Demand { sites: vec![(depth, [0, 0])], footprint, ..Demand::default() }
            }
            Placement::Alias(other, offset) => {
                request(&mut pending, other, &demand, offset);
                continue;
            }
            Placement::Source | Placement::Temporary(_) => continue,
        };
        demand.has_varying_user = !builder.analysis.is_invariant[id];
        nodes[id].op.operands().for_each(|operand| request(&mut pending, operand, &demand, [0, 0]));
    }
    placements
}

fn place_node(builder: &PlanBuilder, time: Time, id: Id, demand: &Demand) -> Placement {
    let (node, weight) = (builder.graph.nodes[id], builder.analysis.weights[id]);
    match node.op {
        Op::Load(load) => match builder.graph.arrays[load.array].origin {
            Origin::Computed(value, computed) if computed == time => Placement::Alias(value, [0, 0]),
            _ => Placement::Source,
        },
        Op::Shift(inner, offset) => Placement::Alias(inner, offset),
        Op::Position(_) => Placement::Inline,
        _ => {
            let (step_start, loop_depth) = builder.program.segments[time.segment];
            let earliest = node.time.max(Time::start(step_start));
            let is_expensive = match loop_depth > builder.program.segments[earliest.segment].1 {
                true => weight > MAX_RECOMPUTED_IN_LOOP,
                false => weight > MAX_RECOMPUTED_WEIGHT && builder.pass_counts[id] >= MAX_RECOMPUTATIONS,
            };
            // An array holds only the domain's cells, and a temporary has no boundary rule.
            let can_store =
                earliest < time && demand.footprint == Some(Footprint::CENTRE) && !builder.options.recompute;
            if can_store && is_expensive {
                Placement::Temporary(earliest)
            } else {
                place_within_pass(builder, id, demand)
            }
        }
    }
}

/// Returns the cheapest placement for the `demand` on the node `id`, which the pass computes.
fn place_within_pass(builder: &PlanBuilder, id: Id, demand: &Demand) -> Placement {
    let PlanBuilder { analysis, options, graph, .. } = builder;
    let (min_depth, max_depth) = (demand.sites[0].0, demand.sites[demand.sites.len() - 1].0);
    if demand.has_varying_user && analysis.is_invariant[id] && analysis.weights[id] > MIN_HOISTED_WEIGHT {
        return Placement::Field(max_depth + 1);
    }
    let (weight, rows) = (f64::from(analysis.weights[id]), options.unroll_and_jam_rows.max(1));
    let use_count = count_evaluations(&demand.sites, rows);
    let in_memory = FIELD_BYTE_COST * graph.nodes[id].narrowest_element().bytes().min(4) as f64;
    let store_cost = if options.fields_in_registers { REGISTER_FIELD_COST } else { in_memory };
    let mut candidates = vec![(Placement::Inline, use_count * weight)];
    if analysis.can_slide[id] && min_depth == max_depth {
        let (Demand { sites, window, .. }, column) = demand.to_sliding_window();
        if demand.window < window && window <= options.sliding_window.into() {
            let cost = count_evaluations(&sites, rows) * (weight - 1.0 + SLIDE_COST) + use_count;
            candidates.push((Placement::SlidingWindow(column), cost));
        }
    }
    candidates.push((Placement::Field(max_depth + 1), weight + use_count + store_cost));
    candidates.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are candidates").0
}

/// Returns how often a value that is inlined at the sorted `sites` is computed for each cell, if `rows` rows share it.
fn count_evaluations(sites: &[(usize, [i32; 2])], rows: u32) -> f64 {
    let extra = sites.array_windows().map(|&[(depth, [dx, dy]), (next_depth, [next_dx, next_dy])]| {
        if (depth, dx) == (next_depth, next_dx) { next_dy.abs_diff(dy).min(rows) } else { rows }
    });
    1.0 + extra.map(f64::from).sum::<f64>() / f64::from(rows)
}

/// Labels `values`, those at `depth`, with the first index in their connected component. Components share no work and
/// no input. Merging them into one kernel raises register pressure, and loses on more programs than it gains.
pub(super) fn label_components(
    builder: &PlanBuilder,
    placements: &Placements,
    values: &[Id],
    depth: usize,
) -> Vec<usize> {
    let (mut labels, mut first_users) = (Vec::from_iter(0..values.len()), FxHashMap::<Id, usize>::default());
    for (index, &value) in values.iter().enumerate() {
        let mut pending = vec![value];
        while let Some(id) = pending.pop() {
            let Some(&(placement, _)) = placements.get(&id) else { continue };
            if let Some(&other) = first_users.get(&id) {
                let (a, b) = (labels[index], labels[other]);
                labels.iter_mut().filter(|it| a != b && **it == a.max(b)).for_each(|it| *it = a.min(b));
                continue;
            }
            first_users.insert(id, index);
            match placement {
                Placement::Alias(other, _) => pending.push(other),
                Placement::Field(other) if other != depth => {}
                Placement::Source | Placement::Temporary(_) => {}
                _ => pending.extend(builder.graph.nodes[id].op.operands()),
            }
        }
    }
    labels
}
