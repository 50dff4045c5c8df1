//! Decides how many passes a fusion group takes.
//!
//! A longer group amortises one traversal of memory over more passes, and widens the ghost zones that neighbouring
//! tiles both compute. The unit of work is one cheap operation on one cell.

use super::cost::Cost;
use super::tile_size::TileSizeSelector;
use super::tiling::Tiling;
use super::tuner::Tuner;
use crate::sweep::task_graph::TaskGraph;
use crate::{CodePath, Settings};

/// The work that one thread does in a fraction of a second, which a cancelled run may still finish.
const CANCELLATION_LATENCY: f64 = 2e10;
/// How many times slower the vector interpreter is than machine code.
const INTERPRETER_SLOWDOWN: f64 = 10.0;
/// The longest sweep, in units of [`CANCELLATION_LATENCY`], so that a rollback loses little.
const MAX_SWEEP_LATENCY: f64 = 10.0;
/// A group ends when another iteration of its loop would gain less than this fraction.
const MIN_GAIN: f64 = 0.001;
/// The work of a sweep of about a millisecond.
const MAX_CACHED_WORK: f64 = 5e7;
const MAX_TASKS: usize = 1024;
const MAX_GHOST_WIDTH: i64 = 128;

pub(crate) struct FusionPlanner<'s> {
    settings: &'s Settings,
    /// The length of the group at the previous estimate.
    previous_length: usize,
    /// The loop that last caused a flush, and at how many passes. An estimate takes as long as a small step.
    last_flush: Option<(usize, usize)>,
    pub tuner: Option<Tuner>,
}

impl<'s> FusionPlanner<'s> {
    pub fn new(settings: &'s Settings, tuner: Option<Tuner>) -> Self {
        Self { settings, previous_length: 0, last_flush: None, tuner }
    }

    fn create_selector<'a>(&'a self, graph: &'a TaskGraph, cost: &'a Cost) -> TileSizeSelector<'a> {
        let scale = self.tuner.as_ref().map_or((1.0, 1.0), Tuner::current_scale);
        TileSizeSelector { settings: self.settings, scale, graph, cost }
    }

    /// Returns the time that the threads take for `work`, in units of [`CANCELLATION_LATENCY`].
    pub fn estimate_latency(&self, work: f64) -> f64 {
        let slowdown = if self.settings.path == CodePath::Portable { INTERPRETER_SLOWDOWN } else { 1.0 };
        work * slowdown / (CANCELLATION_LATENCY * self.settings.threads as f64)
    }

    /// Returns whether a sweep of `graph` would take longer than [`CANCELLATION_LATENCY`].
    pub fn exceeds_latency(&self, graph: &TaskGraph) -> bool {
        // The cost model knows what bit slicing saves, but is slow to evaluate.
        let work =
            || self.create_selector(graph, &graph.cost).find_fastest().1 * self.settings.threads as f64;
        self.estimate_latency(count_operations(graph)) > 1.0 && self.estimate_latency(work()) > 1.0
    }

    /// Returns whether to sweep `graph`, which has just grown by one iteration of the loop `loop_id`.
    pub fn should_flush(&mut self, graph: &TaskGraph, loop_id: usize) -> bool {
        if self.estimate_latency(count_operations(graph)) > MAX_SWEEP_LATENCY {
            return true;
        }
        if let Some((_, passes)) = self.last_flush.filter(|&(id, _)| id == loop_id && self.tuner.is_none()) {
            return graph.cost.passes >= passes;
        }
        let mut longer = graph.cost.clone();
        let iteration = &graph.passes[std::mem::replace(&mut self.previous_length, graph.passes.len())..];
        iteration.iter().for_each(|&(_, cost)| longer.add(cost));
        let unit_time = |cost| self.create_selector(graph, cost).find_fastest().1 / cost.operations.max(1.0);
        let should_flush = unit_time(&longer) >= unit_time(&graph.cost) * (1.0 - MIN_GAIN);
        if should_flush {
            self.last_flush = Some((loop_id, graph.cost.passes));
        }
        should_flush
    }

    /// Returns whether adding `pass` to `graph` would exceed a hard limit.
    pub fn is_full(&self, graph: &TaskGraph, pass: &Cost) -> bool {
        graph.cost.tasks + pass.tasks > MAX_TASKS
            || (0..2).any(|axis| graph.cost.radius[axis] + pass.radius[axis] > MAX_GHOST_WIDTH)
    }

    /// Returns whether `graph` should overwrite the arrays that it loads.
    pub fn should_store_in_place(&self, graph: &TaskGraph) -> bool {
        self.create_selector(graph, &graph.cost).should_store_in_place()
    }

    /// Returns whether `graph` is so short that its schedule is worth caching.
    pub fn should_cache_schedule(&self, graph: &TaskGraph) -> bool {
        self.tuner.is_none() && count_operations(graph) < MAX_CACHED_WORK
    }

    /// Prepares for a new, empty group.
    pub fn reset(&mut self) {
        self.previous_length = 0;
    }

    /// Selects the tiling of the complete `graph`, and logs it.
    pub fn select_tiling(&self, graph: &TaskGraph) -> Tiling {
        let selector = self.create_selector(graph, &graph.cost);
        let tiling = selector.select();
        tracing::trace!(
            passes = graph.cost.passes,
            threads = tiling.thread_count,
            tiles = ?tiling.counts,
            block_rows = tiling.wavefront.block_rows,
            row_layout = ?tiling.wavefront.row_layout,
            in_place = !graph.overwritten.is_empty(),
            redundant = format_args!("{:.1}%", 100.0 * (selector.estimate_redundancy(&tiling, 1.0) - 1.0)),
            "sweep"
        );
        tiling
    }
}

fn count_operations(graph: &TaskGraph) -> f64 {
    graph.cells() * graph.cost.total_operations()
}
