//! A fusion group, lowered to one graph of tasks and line buffers.

mod lowering;

use std::cell::Cell;

use halogrid_compiler::boundary::Rules;
use halogrid_core::ir::{Axis, Footprint, ReduceOp, Rule};
use halogrid_core::{ElementType, Size, Type};
use halogrid_sdk::ReductionAccumulator;
use halogrid_sdk::parts::Subdomain;

use super::span::{Area, Span};
use super::task::{BoundaryCondition, BufferRead, LineBuffer, Task, TaskKind};
use crate::array_view::ArrayView;
use crate::sweep::planning::cost::Cost;
use crate::sweep::task::RowLayout;

/// The maximum number of tasks of a fusion group whose memory is kept for the next run. Only a short run would notice the gain.
const MAX_RECYCLED_TASKS: usize = 64;

thread_local! {
    static RECYCLED: Cell<Option<Box<TaskGraph<'static>>>> = const { Cell::new(None) };
}

/// Tasks come after those whose line buffers they read.
#[derive(Default, Clone)]
pub(crate) struct TaskGraph<'p> {
    /// The domain.
    pub size: [i64; 2],
    /// The cells that are stored, and those that count for reductions. On a subdomain, neither is the domain.
    pub area: Area,
    pub own: Area,
    /// The axes along which the arrays' halos hold what lies past a wrapped edge.
    split: [bool; 2],
    pub(super) cost: Cost,
    /// The bytes that are loaded for each cell, and those that are stored to other arrays.
    pub(super) loaded_bytes: usize,
    pub(super) stored_bytes: usize,
    /// The line buffers that are stored to an array that is loaded too.
    pub(super) overwritten: Vec<(usize, ArrayView)>,
    /// The minimum and maximum lanes of the stages' transposed code. What cannot be transposed counts as having 0.
    pub(super) lanes: Option<[i64; 2]>,
    /// Whether a stage has no bit-sliced code, or a line buffer lacks a plane that is read.
    pub(super) prevents_bit_slicing: bool,
    pub(super) order: RowLayout,
    /// The tables and uniforms of the stages.
    pub words: Vec<u64>,
    pub(super) deterministic: bool,
    pub(super) buffers: Vec<LineBuffer>,
    pub(super) tasks: Vec<Task<'p>>,
    pub(super) reads: Vec<BufferRead>,
    pub(super) writes: Vec<usize>,
    /// The axes along which tiles are computed as if the domain repeated.
    pub(super) periodic: [bool; 2],
    /// The axes along which a result is read across a wrapped edge.
    wraps: [bool; 2],
    reductions: Vec<(ReduceOp, Type)>,
    /// The tasks that load arrays.
    pub(super) loads: Vec<usize>,
    /// The tasks of loop-invariant stages, which later passes share.
    invariant_tasks: Vec<usize>,
    /// The line buffer of each field of each pass.
    fields: Vec<usize>,
    /// The index of each pass's first field, and its cost.
    pub(super) passes: Vec<(usize, &'p Cost)>,
}

impl<'p> TaskGraph<'p> {
    /// Creates an empty graph for a domain of `size`. It is boxed, since moving it slows a short run.
    pub fn new(size: Size, deterministic: bool) -> Box<Self> {
        let mut graph = RECYCLED.take().unwrap_or_default();
        graph.size = [size.nx as i64, size.ny as i64];
        graph.own = graph.size.map(|n| Span::new(0, n));
        (graph.area, graph.split, graph.deterministic) = (graph.own, [false; 2], deterministic);
        graph
    }

    /// Keeps its allocations for this thread's next fusion group.
    pub fn recycle(mut self: Box<Self>) {
        self.clear();
        if self.tasks.capacity() <= MAX_RECYCLED_TASKS {
            // SAFETY: only tasks and passes borrow anything, and there are none.
            RECYCLED.set(Some(unsafe { std::mem::transmute::<Box<Self>, Box<TaskGraph<'static>>>(self) }));
        }
    }

    /// Makes it compute `subdomain` instead of a whole domain.
    pub fn set_subdomain(&mut self, subdomain: &Subdomain) {
        (self.size, self.split) =
            ([subdomain.domain.nx as i64, subdomain.domain.ny as i64], subdomain.is_split);
        self.own = subdomain.own.clone().map(Span::from);
        self.area = self.own;
        self.periodic = [0, 1].map(|axis| self.periodic[axis] || subdomain.periodic[axis]);
    }

    /// Returns whether it does the same to the same arrays as `other`, its words aside.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let geometry = |it: &Self| (it.size, it.area, it.own, it.split, it.periodic, it.wraps);
        geometry(self) == geometry(other)
            && (&self.tasks, &self.buffers, &self.reads) == (&other.tasks, &other.buffers, &other.reads)
            && (&self.writes, &self.reductions) == (&other.writes, &other.reductions)
    }

    /// Returns whether `axis` is wrapped for some results, and is not periodic. Tiles then have whole rows, or
    /// [wraparound buffers](crate::sweep::planning::wraparound).
    pub(super) fn is_mixed(&self, axis: usize) -> bool {
        self.wraps[axis] && !self.periodic[axis]
    }

    pub(super) fn cells(&self) -> f64 {
        (self.area[0].len() * self.area[1].len()) as f64
    }

    pub fn clear(&mut self) {
        (self.cost, self.loaded_bytes, self.stored_bytes) = (Cost::default(), 0, 0);
        self.overwritten.clear();
        (self.lanes, self.prevents_bit_slicing) = (None, false);
        (self.periodic, self.wraps) = ([false; 2], [false; 2]);
        self.words.clear();
        self.buffers.clear();
        self.tasks.clear();
        self.reads.clear();
        self.writes.clear();
        self.reductions.clear();
        self.loads.clear();
        self.invariant_tasks.clear();
        self.fields.clear();
        self.passes.clear();
    }

    pub(super) fn add_buffer(&mut self, element: ElementType, boundary: Option<BoundaryCondition>) -> usize {
        self.buffers.push(LineBuffer { element, is_bounded: false, boundary, plane_count: 0 });
        self.buffers.len() - 1
    }

    pub(super) fn add_task(
        &mut self,
        kind: TaskKind<'p>,
        reads: impl IntoIterator<Item = (usize, Footprint)>,
        writes: impl IntoIterator<Item = usize>,
    ) {
        let (first_read, first_write) = (self.reads.len(), self.writes.len());
        self.reads.extend(reads.into_iter().map(|(buffer, footprint)| BufferRead { buffer, footprint }));
        self.writes.extend(writes);
        let (reads, writes) = (first_read..self.reads.len(), first_write..self.writes.len());
        self.tasks.push(Task { kind, reads, writes });
    }

    /// Lists the tasks that load arrays, each with its array and its offset.
    pub(super) fn loads(&self) -> impl Iterator<Item = (usize, &ArrayView, [i32; 2])> {
        self.loads.iter().map(|&task| match &self.tasks[task].kind {
            TaskKind::Load(array, offset) => (task, array, *offset),
            _ => unreachable!("the task is a load"),
        })
    }

    /// Lists the tasks that store arrays, which are the last.
    pub(super) fn stores(&self) -> impl Iterator<Item = (usize, &ArrayView)> {
        self.tasks.iter().enumerate().rev().map_while(|(index, task)| match &task.kind {
            TaskKind::Store(array) => Some((index, array)),
            _ => None,
        })
    }

    pub(super) fn inputs(&self, task: usize) -> &[BufferRead] {
        &self.reads[self.tasks[task].reads.clone()]
    }

    pub(super) fn outputs(&self, task: usize) -> &[usize] {
        &self.writes[self.tasks[task].writes.clone()]
    }

    /// Returns the rules that `buffer` follows along `axis` in this sweep.
    pub(super) fn rules(&self, buffer: usize, axis: Axis) -> Rules<u64> {
        match &self.buffers[buffer].boundary {
            _ if self.periodic[axis as usize] => [Some(Rule::Wrap); 2],
            Some(boundary) => boundary.rules.along(axis),
            None => [None; 2],
        }
    }

    /// Returns whether `span` along `axis` is all that any sweep computes.
    pub(super) fn is_spanned(&self, axis: usize, span: Span) -> bool {
        !self.split[axis] && span == Span::new(0, self.size[axis])
    }

    /// Returns the indices along `axis` at which the loaded `buffer` follows no rule, but is its array.
    pub(super) fn get_stored_span(&self, buffer: usize, axis: Axis) -> Span {
        let is_in_halo = self.split[axis as usize] && self.rules(buffer, axis)[0] == Some(Rule::Wrap);
        if is_in_halo { Span::ALL } else { Span::new(0, self.size[axis as usize]) }
    }

    pub fn create_accumulators(&self) -> Vec<ReductionAccumulator> {
        self.reductions.iter().map(|&(op, ty)| ReductionAccumulator::new(op, ty)).collect()
    }
}
