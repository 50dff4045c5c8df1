//! The kernel for the interior of a large domain, where no boundary rule applies.
//!
//! A subgroup moves down a strip. Each thread owns a few adjacent columns, keeps a sliding window of every field of
//! every fused pass in registers, and gets the columns beside its own from its neighbours by shuffles. Without
//! shuffles the whole group takes the subgroup's place, and exchanges columns through shared memory with one barrier
//! for each row. Strips overlap: the ghost zone at each side is computed again by the next subgroup.

mod bytes;
mod emitter;
mod windows;

use emitter::{Strip, emit_strip};
use halogrid_core::ir::{Axis, Footprint};
pub use windows::StripShape;
use windows::{count_warmup_iterations, list_exchanged_words, plan_windows};

use super::bit_sliced::{CELLS_PER_WORD, slice_dataflow};
use super::dataflow::{Dataflow, Task, TaskKind};
use super::fusion_group::FusionGroup;
use super::interface::{ArrayAccess, ArrayParameter, KernelSource};
use super::ir::{Builtin, Expr, count_words};
use super::kernel_builder::KernelBuilder;
use super::primitives::estimate_operation_count;
use super::reduction::allocate_storage;
use super::target::{Dialect, Target};
use crate::Plan;

/// The strip kernel of a fusion group.
///
/// Its geometry is the number of strips side by side, the rows of each, and the first column and row and the ends of
/// the interior, whose columns are multiples of a thread's. In a bit-sliced group, a column is [`CELLS_PER_WORD`] cells.
pub struct StripKernel<'a> {
    group: &'a FusionGroup,
    graph: Dataflow<'a>,
    /// The footprint of all its passes, in columns and rows.
    footprint: Footprint,
}

impl<'a> StripKernel<'a> {
    /// Analyses `group`, whose passes belong to `plan`.
    pub fn new(plan: &'a Plan, group: &'a FusionGroup) -> Self {
        let mut graph = Dataflow::new(plan, group, true);
        let mut footprint = graph.get_total_footprint();
        if group.is_bit_sliced {
            // Invalid cells spread from a strip's ends by bits, though each pass reads whole words.
            footprint.0[..2]
                .iter_mut()
                .for_each(|width| *width = (*width as u32).div_ceil(CELLS_PER_WORD) as i32);
            graph = slice_dataflow(&Dataflow::new(plan, group, false));
        }
        Self { group, graph, footprint }
    }

    /// Returns whether a column is a word of bit planes.
    pub fn is_bit_sliced(&self) -> bool {
        self.group.is_bit_sliced
    }

    /// Returns the widths of the left and the right ghost zone, for threads of `columns` columns.
    pub fn ghost_widths(&self, columns: u32) -> [u32; 2] {
        self.footprint.along(Axis::X).map(|width| (width as u32).next_multiple_of(columns))
    }

    /// Returns the least distance of the interior from each [`Side`](halogrid_core::Side) of the domain, for threads of
    /// `columns` columns.
    pub fn inset(&self, columns: u32) -> [u32; 4] {
        let [left, right] = self.ghost_widths(columns).map(|width| width as i32);
        let computed = Footprint([left, right, 0, 0]).union(self.footprint);
        let task_insets = self.graph.tasks.iter().map(|task| match &task.kind {
            TaskKind::Load(_, base, _) => Footprint::of(*base),
            TaskKind::Stage(stage) => Footprint([stage.inset; 4]),
            TaskKind::ApplyBoundary(_) => unreachable!("the interior has no boundary"),
        });
        computed.then(task_insets.fold(Footprint::CENTRE, Footprint::union)).0.map(|inset| inset as u32)
    }

    /// Estimates the cost of one cell, in units of the cheapest operation.
    pub fn cost(&self) -> u32 {
        let get_cost =
            |task: &Task| task.as_stage().map_or(1, |stage| estimate_operation_count(&stage.kernel));
        self.graph.tasks.iter().map(get_cost).fold(0, u32::saturating_add)
    }

    /// Returns the number of fused passes.
    pub fn pass_count(&self) -> usize {
        self.group.passes.len()
    }

    /// Returns whether it reads tables.
    pub fn has_gathers(&self) -> bool {
        self.group.arrays.iter().any(|array| array.access == ArrayAccess::Table)
    }

    /// Counts the registers that carry rows from one iteration to the next, in a thread of this `shape`.
    pub fn count_registers(&self, shape: StripShape) -> usize {
        let windows = plan_windows(&self.graph, shape).into_iter().zip(&self.graph.fields);
        windows.map(|(window, field)| window.count_carried() * count_words(field.ty)).sum()
    }

    /// Returns the number of rows in the tallest sliding window of this `shape`.
    pub fn max_window_height(&self, shape: StripShape) -> u32 {
        let columns =
            plan_windows(&self.graph, shape).into_iter().flat_map(|window| window.columns.into_values());
        columns.map(|ages| ages.count() as u32).fold(1, u32::max)
    }

    /// Counts the iterations that a strip of this `shape` takes beyond one for each row.
    pub fn count_warmup_iterations(&self, shape: StripShape) -> u32 {
        count_warmup_iterations(&self.graph, &plan_windows(&self.graph, shape)) as u32
    }

    /// Returns the bytes of shared memory that a group of this `shape` needs.
    pub fn shared_bytes(&self, shape: StripShape) -> usize {
        let exchanged_count =
            list_exchanged_words(&self.graph, &plan_windows(&self.graph, shape), shape).len();
        4 * (allocate_storage(&self.graph.accumulators()).1 + 2 * exchanged_count * shape.lanes as usize)
    }

    /// Generates the kernel for `target` and `shape`. With `is_exact`, sums of floats round nothing until the end.
    pub fn generate(&self, target: &Target, shape: StripShape, is_exact: bool) -> KernelSource {
        let (StripShape { columns, lanes, threads, .. }, group) = (shape, self.group);
        let is_bit_sliced = group.is_bit_sliced;
        let get_access_bytes = |array: &ArrayParameter| match array.access {
            ArrayAccess::Source | ArrayAccess::Result if !is_bit_sliced => shape.access_bytes(array.element),
            _ => array.element.bytes(),
        };
        let mut builder = KernelBuilder::new(target, threads, &group.arrays, group.words, get_access_bytes);
        // LLVM would form funnel shifts, which Oclgrind cannot run.
        builder.hides_left_shifts = is_bit_sliced && target.dialect == Dialect::OpenCl;
        builder.module.borrow_mut().subgroup_size = shape.shuffles.then_some(lanes);
        builder.module.borrow_mut().prefers_registers = !self.has_gathers();
        let [lane, subgroup] = if shape.shuffles {
            [("lane", Builtin::LaneIndex), ("subgroup", Builtin::SubgroupIndex)]
                .map(|(name, builtin)| builder.hoist(name, Expr::from(builtin).to_i32()))
        } else {
            [builder.thread.clone(), 0.into()]
        };
        if group.guarded {
            builder.return_if_stopped();
        }
        let names = ["first_group", "nx", "ny", "strips_per_row", "height", "x0", "y0", "x1", "y1"];
        let [first_group, nx, ny, strips_per_row, height, x0, y0, x1, y1] = &builder.define_geometry(names);
        let [left, right] = self.ghost_widths(columns);
        let width = lanes * columns - left - right;
        let strip = &builder.define("strip", (first_group + &builder.group) * (threads / lanes) + subgroup);
        let start = &builder.define("start", x0 + strip % strips_per_row * width);
        let unclamped_x = builder.define("unclamped_x", start - left + &lane * columns);
        let is_owner =
            builder.define("is_owner", unclamped_x.ge(start).and(unclamped_x.lt((start + width).min(x1))));
        let x = builder.define("x", unclamped_x.min(x1 + right - columns));
        let top = builder.define("top", (y0 + strip / strips_per_row * height).min(y1));
        let row_count = builder.define("row_count", height.min(y1 - &top));
        let (nx, ny) = (nx.clone(), ny.clone());
        let strip = Strip { shape, is_bit_sliced, nx, ny, lane, x, is_owner, top, row_count };
        emit_strip(&builder, &self.graph, &strip, is_exact);
        builder.reconverge();
        builder.finish()
    }
}
