//! The resources that a pass or a fusion group needs. The unit of work is one cheap operation on one cell.

use halogrid_compiler::Kernel;
use halogrid_compiler::bit_slicing::BitSliced;
use halogrid_compiler::plan::{Field, Pass, Plan, Stage};
use halogrid_core::ir::{Axis, Footprint};
use rustc_hash::FxHashSet;

use crate::sweep::task::CELLS_PER_BYTE;

/// What an action, or a task of a pass, costs before it touches a cell.
const ACTION_COST: f64 = 1e4;
/// The cost of moving a byte to or from a cache.
pub(super) const CACHED_BYTE_COST: f64 = 1.5;
/// The cost of starting and joining worker threads.
pub(super) const FORK_JOIN_COST: f64 = 4e5;
/// The extra cost of an unaligned vector load. Past the first few of a kernel, arithmetic hides it.
const UNALIGNED_LOAD_COST: f64 = 2.0;
const MAX_UNALIGNED_COST: f64 = 4.0;
/// The fraction of the work that transposed rows must save to be considered.
const MIN_TRANSPOSED_SAVING: f64 = 0.04;
/// The fraction of its work that a bit-sliced pass may still take.
const MAX_BIT_SLICED_WORK: f64 = 0.8;
/// The most bytes of line buffers that one thread expects to stay in the last-level cache.
pub(crate) const MAX_SPILL_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Default)]
pub(crate) struct Cost {
    /// Loop-invariant stages are counted apart, since fused passes share them.
    pub operations: f64,
    invariant_operations: f64,
    /// The operations that transposed rows would save.
    pub unaligned_operations: f64,
    /// The operations on bit planes, the passes that have such code, and the most planes of a field.
    sliced_operations: f64,
    sliced_passes: usize,
    pub plane_count: usize,
    pub reductions: usize,
    pub radius: [i64; 2],
    /// The bytes per column that stay live from one block of rows to the next.
    pub live_bytes: f64,
    /// The most bytes per column that a stage accesses for one row, and the most that one writes.
    pub window_bytes: f64,
    pub written_bytes: f64,
    pub tasks: usize,
    pub passes: usize,
}

/// Scales the `operations` of `kernel` to 4-byte lanes.
fn scale_by_lanes(kernel: &Kernel, operations: impl Into<f64>) -> f64 {
    operations.into() * kernel.lane_bytes() as f64 / 4.0
}

impl Cost {
    /// Measures `pass`, whose stages refer to `kernels`.
    pub fn of(pass: &Pass, kernels: &[Kernel]) -> Self {
        let footprint =
            pass.sources().map(|(_, field, _)| field.reach).fold(Footprint::CENTRE, Footprint::union);
        let live_bytes = |field: &Field| {
            // Every source is loaded as early as the one that is read furthest down.
            let [_, below] = if field.source.is_some() { footprint } else { field.reach }.along(Axis::Y);
            field.element.bytes() * (field.reach.along(Axis::Y)[0] + below).max(0) as usize
        };
        let mut cost = Self {
            reductions: pass.reductions.len(),
            operations: 4.0 * pass.reductions.len() as f64,
            radius: Axis::BOTH.map(|axis| footprint.radius(axis) as i64),
            live_bytes: pass.fields.iter().map(live_bytes).sum::<usize>() as f64,
            passes: 1,
            tasks: pass.fields.len().max(pass.stages.len()),
            ..Self::default()
        };
        for stage in &pass.stages {
            let (kernel, bytes) = (&kernels[stage.kernel], |field: usize| pass.fields[field].element.bytes());
            let rows = FxHashSet::from_iter(kernel.loads().map(|(input, [_, dy])| (input, dy)));
            let read: usize = rows.iter().map(|&(input, _)| bytes(stage.inputs[input].0)).sum();
            let written: usize = stage.outputs.iter().copied().map(bytes).sum();
            cost.window_bytes = cost.window_bytes.max((read + written) as f64);
            cost.written_bytes = cost.written_bytes.max(written as f64);
            if stage.is_loop_invariant {
                cost.invariant_operations += scale_by_lanes(kernel, kernel.cost());
                continue;
            }
            let unaligned =
                UNALIGNED_LOAD_COST * kernel.loads().filter(|&(_, [dx, _])| dx != 0).count() as f64;
            cost.operations += scale_by_lanes(kernel, kernel.cost());
            cost.unaligned_operations += scale_by_lanes(kernel, unaligned.min(MAX_UNALIGNED_COST));
        }
        cost
    }

    /// Records the cost of the pass's bit-sliced `stages` if they are profitable, and returns whether they are.
    pub fn try_bit_slicing(&mut self, stages: &[(&Stage, &BitSliced)]) -> bool {
        let varying = stages.iter().filter(|(stage, _)| !stage.is_loop_invariant);
        let operations: f64 = varying.map(|(_, it)| scale_by_lanes(&it.kernel, it.kernel.cost())).sum();
        if operations / CELLS_PER_BYTE as f64 <= MAX_BIT_SLICED_WORK * self.operations {
            (self.sliced_operations, self.sliced_passes) = (operations / CELLS_PER_BYTE as f64, 1);
            self.plane_count =
                stages.iter().flat_map(|(_, it)| &it.planes.outputs).copied().fold(1, usize::max);
        }
        self.sliced_passes > 0
    }

    /// Returns the cost on bit planes, if every pass can be bit-sliced.
    pub fn to_bit_sliced(&self) -> Option<Self> {
        let fraction = self.plane_count as f64 / CELLS_PER_BYTE as f64;
        (self.sliced_passes == self.passes).then_some(Self {
            operations: self.sliced_operations,
            unaligned_operations: 0.0,
            live_bytes: fraction * self.live_bytes,
            window_bytes: fraction * self.window_bytes,
            written_bytes: fraction * self.written_bytes,
            ..*self
        })
    }

    pub fn total_operations(&self) -> f64 {
        self.operations + self.invariant_operations
    }

    /// Returns the most columns whose live rows fit in `cache_bytes`.
    pub fn max_resident_width(&self, cache_bytes: usize) -> f64 {
        cache_bytes as f64 / (self.live_bytes + 2.0 * self.window_bytes).max(0.125)
    }

    /// Returns whether a fusion group of `passes` might be faster on transposed rows.
    pub fn may_gain_from_transposing(passes: &[Self]) -> bool {
        passes.iter().map(|it| it.unaligned_operations - MIN_TRANSPOSED_SAVING * it.operations).sum::<f64>()
            > 0.0
    }

    /// Estimates the work of a step of `plan` for each cell, and its fixed work, given the costs of its `passes`.
    pub fn estimate_step(plan: &Plan, passes: &[Self]) -> [f64; 2] {
        [
            plan.estimate_step_cost(|pass| passes[pass].total_operations(), 0.0),
            plan.estimate_step_cost(|pass| ACTION_COST * passes[pass].tasks as f64, ACTION_COST),
        ]
    }

    /// Returns the cost of a point probe.
    pub fn of_point_probe() -> Self {
        Self { tasks: 1, ..Self::default() }
    }

    /// Adds the cost of fusing one more `pass`.
    pub fn add(&mut self, pass: &Self) {
        self.operations += pass.operations;
        self.unaligned_operations += pass.unaligned_operations;
        self.sliced_operations += pass.sliced_operations;
        self.sliced_passes += pass.sliced_passes;
        self.plane_count = self.plane_count.max(pass.plane_count);
        self.reductions += pass.reductions;
        self.invariant_operations = self.invariant_operations.max(pass.invariant_operations);
        self.radius = [0, 1].map(|axis| self.radius[axis] + pass.radius[axis]);
        self.live_bytes += pass.live_bytes;
        self.window_bytes = self.window_bytes.max(pass.window_bytes);
        self.written_bytes = self.written_bytes.max(pass.written_bytes);
        self.tasks += pass.tasks;
        self.passes += pass.passes;
    }
}
