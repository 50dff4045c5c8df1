//! Bounds inference for one tile: the cells that each task computes, and how far it runs ahead of the others.
//!
//! The wavefront's *front* moves down by a block of rows in each iteration. A task with a given *lead* has then
//! finished the rows before `front + lead`.

use std::ops::Range;

use halogrid_compiler::boundary::Cell;
use halogrid_core::ir::{Axis, Footprint};

use super::ghost_runs::{CopyRun, find_required, find_sources, plan_runs};
use super::jobs::{BIT_PLANE_CLASS, PooledRows};
use super::transposed::{MIN_SEGMENT_LENGTH, Transposition};
use crate::array_view::Row;
use crate::sweep::planning::tiling::div_ceil;
use crate::sweep::span::{Area, Span};
use crate::sweep::task::{CELLS_PER_BYTE, RowLayout, TaskKind};
use crate::sweep::task_graph::TaskGraph;

/// A line buffer in one tile.
#[derive(Clone, Default)]
pub(in crate::sweep) struct BufferState {
    /// The cells that its readers load, and at which offsets.
    pub required: Area,
    pub footprint: Footprint,
    /// The rows that have an entry in its table of row pointers, and the address that row 0's entry would have.
    pub rows: Span,
    pub table: *mut Row,
    /// The base-2 logarithm of a cell's bytes.
    pub size_class: usize,
    pub layout: RowLayout,
    /// The rows that alias an array instead of coming from the pool, and whether stores to them are non-temporal.
    pub aliased: Span,
    pub is_streaming: bool,
    /// Whether a job already releases the other rows.
    pub is_released: bool,
    /// The bytes by which its rows start before the pool's, and the rows that another buffer reuses.
    pub shift: usize,
    pub reused: Span,
    /// Its entries in [`TileBounds::runs`].
    pub runs: Range<usize>,
    /// Whether its rows have ghost columns to fill after they are computed.
    pub has_ghost_columns: bool,
    /// The ghost rows above and below the domain, and the rows that each side copies.
    pub ghost_rows: [Span; 2],
    ghost_sources: [Span; 2],
    /// The task that computes it, and the last that reads it.
    pub writer: usize,
    pub last_reader: Option<usize>,
    pub reader_count: usize,
    /// The lead that its readers require of it, and that of the oldest row which they still read.
    lead: i64,
    pub tail: i64,
    /// The front past which the first reader starts.
    first_front: i64,
}

/// A task in one tile.
#[derive(Clone, Copy, Default)]
pub(in crate::sweep) struct TaskState {
    pub area: Area,
    pub lead: i64,
}

#[derive(Default)]
pub(in crate::sweep) struct TileBounds {
    pub buffers: Vec<BufferState>,
    pub tasks: Vec<TaskState>,
    pub runs: Vec<CopyRun>,
    pub transposition: Option<Transposition>,
    /// The bytes that a row of a bit plane holds.
    pub plane_bytes: Span,
    /// Whether each position of a transposed row counts for reductions.
    pub reduction_mask: Vec<bool>,
    /// The greatest lead of the tasks inferred so far.
    max_lead: i64,
    row_tables: Vec<Row>,
}

fn hull(a: Area, b: Area) -> Area {
    [a[0].hull(b[0]), a[1].hull(b[1])]
}

impl BufferState {
    pub fn pooled_rows(&self) -> PooledRows {
        let size_class = if self.layout == RowLayout::BitSliced { BIT_PLANE_CLASS } else { self.size_class };
        PooledRows { table: self.table, size_class, shift: self.shift }
    }

    /// Returns the `computed` row after which the ghost rows of `side` can be filled.
    pub fn find_last_source(&self, side: usize, computed: Span) -> i64 {
        if side == 0 { self.ghost_sources[0].end.max(computed.start + 1) - 1 } else { computed.end - 1 }
    }
}

impl TileBounds {
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.row_tables) + size_of_val(&*self.runs)
    }

    /// Returns the positions in a row that `task`, a stage or a copy, writes.
    pub fn get_positions(&self, task: usize) -> Span {
        self.transposition.map_or(self.tasks[task].area[0], |it| it.kernel_indices([0; 2]))
    }

    /// Returns the rows of `buffer` that are free after their last use. Ghost rows, and their sources at the bottom, are
    /// few, and stay until the tile ends.
    pub fn get_releasable_rows(&self, buffer: usize) -> Span {
        let computed = self.tasks[self.buffers[buffer].writer].area[1];
        Span::new(computed.start, computed.end.min(self.buffers[buffer].ghost_sources[1].start))
    }

    /// Infers the bounds of `graph` for `tile`, and returns the hull of the cells that its tasks access.
    pub fn infer(&mut self, graph: &TaskGraph, tile: Area) -> Area {
        self.buffers.clear();
        self.buffers.extend(graph.buffers.iter().map(|buffer| BufferState {
            size_class: buffer.element.bytes().ilog2() as usize,
            lead: i64::MIN / 2,
            tail: i64::MAX / 2,
            first_front: i64::MAX / 2,
            ..BufferState::default()
        }));
        self.tasks.clear();
        self.tasks.resize(graph.tasks.len(), TaskState::default());
        self.runs.clear();
        self.max_lead = 0;
        let tasks = (0..graph.tasks.len()).rev();
        let mut extent = tasks.map(|task| self.infer_task(graph, task, tile)).fold(tile, hull);
        self.transposition =
            (graph.order != RowLayout::Natural).then(|| self.transpose(graph, tile, &mut extent[0]));
        // An entry is written before it is read, so those of an earlier tile can stay.
        let entry_count = self.buffers.iter().map(|state| state.rows.len()).sum::<usize>();
        self.row_tables.resize(entry_count.max(self.row_tables.len()), Row::default());
        let mut next = self.row_tables.as_mut_ptr();
        for state in self.buffers.iter_mut().filter(|state| !state.rows.is_empty()) {
            state.table = next.wrapping_offset(-state.rows.start as isize);
            next = next.wrapping_add(state.rows.len());
        }
        extent
    }

    /// Infers the area and the lead of `task`, whose readers are done, and returns the cells that it accesses.
    fn infer_task(&mut self, graph: &TaskGraph, task: usize, tile: Area) -> Area {
        let (kind, outputs) = (&graph.tasks[task].kind, graph.outputs(task));
        let own_area = match *kind {
            TaskKind::Reduce(_, cell) => {
                let reduced = cell.map_or(graph.own, |cell| cell.map(Span::single));
                [0, 1].map(|axis| tile[axis].intersect(reduced[axis]))
            }
            TaskKind::CopyWrapped(buffer, side) => {
                let BufferState { required: [columns, rows], footprint, .. } = self.buffers[buffer];
                let rows = rows.split_outside(graph.size[1])[side];
                // Transposed rows are copied with their halo vectors, so the source needs as many.
                let source = &mut self.buffers[graph.inputs(task)[0].buffer].footprint;
                *source = if rows.is_empty() { *source } else { source.union(footprint) };
                [columns, rows]
            }
            TaskKind::Store(_) => tile,
            _ => Area::default(),
        };
        let area = outputs.iter().map(|&it| self.plan_ghost_cells(graph, it, kind)).fold(own_area, hull);
        if area.iter().any(|span| span.is_empty()) {
            return Area::default();
        }
        let leads = outputs.iter().map(|&it| &self.buffers[it]).map(|state| match state.ghost_rows[0] {
            above if above.is_empty() => state.lead,
            _ => state.lead.max(state.find_last_source(0, area[1]) - state.first_front),
        });
        let lead = match *kind {
            TaskKind::Store(_) => 0,
            TaskKind::CopyWrapped(buffer, _) => self.buffers[buffer].lead,
            // A reduction keeps up with the passes that follow it, or it would keep rows live.
            _ => leads.max().unwrap_or(self.max_lead),
        };
        if !area[1].intersect(tile[1]).is_empty() {
            self.max_lead = self.max_lead.max(lead);
        }
        for &buffer in outputs {
            let state = &mut self.buffers[buffer];
            (state.rows, state.writer, state.tail) = (state.rows.hull(area[1]), task, state.tail.min(lead));
        }
        let lanes = if let TaskKind::Stage(code, _) = kind { code.max_lanes() } else { 1 };
        let mut accessed = [area[0].align_outward(lanes), area[1]];
        for read in graph.inputs(task) {
            let (state, [above, below]) = (&mut self.buffers[read.buffer], read.footprint.along(Axis::Y));
            let cells = Axis::BOTH.map(|axis| area[axis as usize].expand(read.footprint.along(axis)));
            state.required = hull(state.required, cells);
            state.footprint = state.footprint.union(read.footprint);
            state.lead = state.lead.max(lead + i64::from(below));
            state.tail = state.tail.min(lead - i64::from(above));
            state.first_front = state.first_front.min(area[1].start - lead);
            state.last_reader.get_or_insert(task);
            state.reader_count += 1;
            accessed = hull(accessed, cells);
        }
        self.tasks[task] = TaskState { area, lead };
        accessed
    }

    /// Plans the ghost cells of `buffer`, and returns the cells that its `writer` must compute.
    fn plan_ghost_cells(&mut self, graph: &TaskGraph, buffer: usize, writer: &TaskKind) -> Area {
        let (state, size) = (&mut self.buffers[buffer], graph.size);
        let (required, first_run) = (state.required, self.runs.len());
        state.rows = required[1];
        let has_ghosts = [0, 1].map(|axis| {
            let is_inside = required[axis].intersect(Span::new(0, size[axis])) == required[axis];
            graph.buffers[buffer].is_bounded && !graph.periodic[axis] && !is_inside
        });
        let offset = if let TaskKind::Load(_, [dx, _]) = *writer { Some(dx) } else { None };
        if required[0].is_empty() || !(offset.is_some() || has_ghosts.contains(&true)) {
            return required;
        }
        plan_runs(&mut self.runs, graph, buffer, required[0], offset.unwrap_or(0));
        (state.runs, state.has_ghost_columns) = (first_run..self.runs.len(), has_ghosts[0]);
        let mut rules = Axis::BOTH.map(|axis| graph.rules(buffer, axis));
        if graph.copies_wrapped_rows(buffer) {
            rules[1] = [None; 2];
        } else if has_ghosts[1] {
            state.ghost_rows = required[1].split_outside(size[1]);
            state.ghost_sources = state.ghost_rows.map(|rows| find_sources(rows, size[1], rules[1]));
        }
        let find = |axis: usize| find_required(required[axis], size[axis], rules[axis]);
        [0, 1].map(|axis| if has_ghosts[axis] { find(axis) } else { required[axis] })
    }

    /// Converts the bounds of the transposed buffers from columns to positions, and widens `extent` to hold those.
    fn transpose(&mut self, graph: &TaskGraph, tile: Area, extent: &mut Span) -> Transposition {
        let is_sliced = graph.order == RowLayout::BitSliced;
        let lanes = if is_sliced { Some(CELLS_PER_BYTE) } else { graph.transposed_lanes() };
        let lanes = lanes.expect("the selector checked that the group can be transposed");
        let is_natural =
            |task: usize| matches!(graph.tasks[task].kind, TaskKind::Load(..) | TaskKind::Untranspose);
        let transposed = self.buffers.iter().filter(|state| !is_natural(state.writer));
        let spans = transposed.clone().map(|state| state.required[0].hull(self.tasks[state.writer].area[0]));
        let columns = spans.fold(Span::EMPTY, Span::hull);
        let radii = transposed.flat_map(|state| state.footprint.along(Axis::X)).map(i64::from);
        let segment_length =
            radii.fold(div_ceil(columns.len() as i64, lanes).max(MIN_SEGMENT_LENGTH), i64::max);
        let first_column = if columns.is_empty() { extent.start } else { columns.start };
        let layout = Transposition { lanes, segment_length, first_column, is_sliced };
        let mut indices = layout.kernel_indices([0; 2]);
        for state in self.buffers.iter_mut().filter(|state| !is_natural(state.writer)) {
            state.layout = graph.order;
            if state.required[0].is_empty() {
                continue;
            }
            let (halo_widths, first_run) = (state.footprint.along(Axis::X), self.runs.len());
            self.runs.push(CopyRun::new(Span::EMPTY, Cell::Inside(0)));
            for run in state.runs.clone().skip(1).filter(|_| state.has_ghost_columns) {
                self.runs.extend(layout.scatter_run(self.runs[run]));
            }
            self.runs.extend(layout.plan_halo_vectors(halo_widths));
            state.runs = first_run..self.runs.len();
            state.has_ghost_columns = state.runs.len() > 1;
            state.required[0] = layout.kernel_indices(halo_widths);
            indices = indices.hull(state.required[0]);
        }
        if is_sliced {
            self.plane_bytes = indices;
        } else {
            *extent = extent.hull(layout.columns()).hull(indices);
            let reduced = tile[0].intersect(graph.own[0]).indices();
            let positions = layout.positions().indices().filter(|_| graph.cost.reductions > 0);
            self.reduction_mask.clear();
            self.reduction_mask.extend(positions.map(|it| reduced.contains(&layout.to_column(it))));
        }
        layout
    }
}
