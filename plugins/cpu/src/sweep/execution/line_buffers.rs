//! The jobs on a tile's line buffers: loads, copies, ghost cells, layout conversions and reductions.
//!
//! Bounds inference has given each buffer's table an entry for every row that is named here, and each row of the pool
//! space for every column. The `unsafe` code relies on that.

use std::iter::once;
use std::slice::from_raw_parts_mut;

use halogrid_compiler::boundary::{Antisymmetry, Cell, fold_index};
use halogrid_core::ir::Axis;
use halogrid_sdk::ReductionAccumulator;

use super::bit_planes;
use super::ghost_cells::{Bits, RowSource, apply_antisymmetry, fill_runs, with_bits};
use super::row_pool::get_entries;
use crate::array_view::{ArrayView, Row};
use crate::reduce;
use crate::sweep::layout::bounds::{BufferState, TileBounds};
use crate::sweep::span::{Area, Span};
use crate::sweep::task::{RowLayout, TaskKind};
use crate::sweep::task_graph::TaskGraph;

impl BufferState {
    /// Returns the address of the cell at position `x` of row `y`.
    ///
    /// # Safety
    /// Row `y` must have storage.
    #[inline]
    unsafe fn get_cell(&self, x: i64, y: i64) -> *mut u8 {
        debug_assert!(self.rows.indices().contains(&y));
        // SAFETY: guaranteed by the caller.
        unsafe { *self.table.wrapping_offset(y as isize) }.wrapping_offset((x as isize) << self.size_class)
    }

    /// Points `rows` at those of `array`, which is read `dx` columns further right.
    pub fn alias_rows(&self, array: &ArrayView, dx: i32, rows: Span) {
        for y in rows.intersect(self.rows).indices() {
            // SAFETY: the table has an entry for each of `self.rows`.
            unsafe { *self.table.wrapping_offset(y as isize) = array.cell(dx.into(), y) }
        }
    }
}

impl TileBounds {
    /// Copies `positions` of `rows` to the buffer `to` from the buffer `from`, where they are `dy` rows further down.
    ///
    /// # Safety
    /// Both buffers must have those rows.
    pub(super) unsafe fn copy_rows(&self, [to, from]: [usize; 2], [positions, rows]: Area, dy: i32) {
        let (to, from, x) = (&self.buffers[to], &self.buffers[from], positions.start);
        for y in rows.indices() {
            let bytes = positions.len() << to.size_class;
            // SAFETY: guaranteed by the caller, and see the module's comment.
            unsafe { to.get_cell(x, y).copy_from_nonoverlapping(from.get_cell(x, y + i64::from(dy)), bytes) }
        }
    }

    /// Copies `rows` from the array of the load `task`, which holds them.
    ///
    /// # Safety
    /// The task's buffer must have storage for `rows`.
    pub(super) unsafe fn load_rows(&self, graph: &TaskGraph, task: usize, rows: Span) {
        let TaskKind::Load(array, [_, dy]) = &graph.tasks[task].kind else { unreachable!("not a load") };
        let buffer = graph.outputs(task)[0];
        let (state, halo) = (&self.buffers[buffer], get_halo(graph, buffer));
        let source = |y| RowSource { inside: Some(array.cell(0, y)), halo: halo.map(|halo| (halo, y)) };
        // SAFETY: guaranteed by the caller, and see the module's comment.
        unsafe {
            let rows = rows.indices().map(|y| (state.get_cell(0, y), source(y + i64::from(*dy))));
            with_bits!(graph.buffers[buffer].element, T => fill_runs::<T>(rows, &self.runs[state.runs.clone()]));
        }
    }

    /// Fills the ghost columns of `rows` of `buffer`.
    ///
    /// # Safety
    /// `rows` must be computed.
    pub(super) unsafe fn fill_ghost_columns(&self, graph: &TaskGraph, buffer: usize, rows: Span) {
        let state = &self.buffers[buffer];
        let runs = &self.runs[state.runs.start + 1..state.runs.end];
        // SAFETY: guaranteed by the caller, and see the module's comment.
        unsafe {
            let entries = &*get_entries(state.table, rows);
            if state.layout == RowLayout::BitSliced {
                return bit_planes::fill_runs(entries, runs);
            }
            let source = |&row: &Row, halo| (row, RowSource { inside: Some(row), halo });
            with_bits!(graph.buffers[buffer].element, T => match get_halo(graph, buffer) {
                None => fill_runs::<T>(entries.iter().map(|row| source(row, None)), runs),
                Some(halo) => {
                    let halos = rows.indices().map(|y| Some((halo, y.rem_euclid(graph.size[1]))));
                    fill_runs::<T>(entries.iter().zip(halos).map(|(row, halo)| source(row, halo)), runs)
                }
            })
        }
    }

    /// Fills `rows` of `buffer`, which lie outside the domain: from its array if it is loaded, or else from its own rows.
    ///
    /// # Safety
    /// `rows` must have storage, and their sources must be computed.
    pub(super) unsafe fn fill_ghost_rows(&self, graph: &TaskGraph, buffer: usize, rows: Span) {
        let (state, rules) = (&self.buffers[buffer], graph.rules(buffer, Axis::Y));
        let (columns, element) = (state.required[0], graph.buffers[buffer].element);
        let (array, dy) = match &graph.tasks[state.writer].kind {
            TaskKind::Load(array, [_, dy]) => (Some(array), i64::from(*dy)),
            _ => (None, 0),
        };
        // SAFETY: guaranteed by the caller, and see the module's comment.
        with_bits!(element, T => unsafe {
            let cells = |y| from_raw_parts_mut(state.get_cell(columns.start, y).cast::<T>(), columns.len());
            for y in rows.indices() {
                let folded = fold_index(y + dy, graph.size[1], rules);
                let copy = |inside, from| {
                    let source = RowSource { inside, halo: get_halo(graph, buffer).map(|halo| (halo, from)) };
                    fill_runs::<T>(once((state.get_cell(0, y), source)), &self.runs[state.runs.clone()])
                };
                match (folded.cell, array) {
                    (Cell::Constant(bits), _) => cells(y).fill(T::from_low_bits(bits)),
                    (Cell::Halo(from), _) => copy(None, from),
                    (Cell::Inside(from), Some(array)) => copy(Some(array.cell(0, from)), from),
                    (Cell::Inside(from), None) => cells(y).copy_from_slice(cells(from)),
                }
                if let Some(antisymmetry) = Antisymmetry::of(folded, rules, element.read_as()) {
                    apply_antisymmetry(cells(y), antisymmetry);
                }
            }
        })
    }

    /// Converts `rows` between the natural layout and the group's, as `task` does.
    ///
    /// # Safety
    /// The task's buffers must have storage for `rows`.
    pub(super) unsafe fn transpose_rows(&self, graph: &TaskGraph, task: usize, rows: Span) {
        let layout = self.transposition.expect("the group is transposed");
        let (inputs, outputs) = (graph.inputs(task), graph.outputs(task));
        let is_inverse = matches!(graph.tasks[task].kind, TaskKind::Untranspose);
        let (natural, count) =
            if is_inverse { (outputs[0], inputs.len()) } else { (inputs[0].buffer, outputs.len()) };
        let columns = self.buffers[natural].required[0];
        // SAFETY: guaranteed by the caller, and see the module's comment.
        with_bits!(graph.buffers[natural].element, T => unsafe {
            for (y, plane) in rows.indices().flat_map(|y| (0..count).map(move |plane| (y, plane))) {
                let transposed = if is_inverse { inputs[plane].buffer } else { outputs[plane] };
                let rows = [natural, transposed].map(|buffer| self.buffers[buffer].get_cell(0, y));
                if layout.is_sliced {
                    layout.convert_plane::<T>(rows, columns, plane, is_inverse);
                } else {
                    layout.convert_row::<T>(rows.map(Row::cast), columns, is_inverse);
                }
            }
        })
    }

    /// Adds `rows` of the input of `task` to `accumulator`.
    ///
    /// # Safety
    /// `rows` must be computed.
    pub(super) unsafe fn reduce_rows(
        &self,
        graph: &TaskGraph,
        task: usize,
        rows: Span,
        accumulator: &mut ReductionAccumulator,
    ) {
        let (buffer, columns) = (graph.inputs(task)[0].buffer, self.tasks[task].area[0]);
        let (state, element) = (&self.buffers[buffer], graph.buffers[buffer].element);
        let (positions, mask) = match self.transposition.filter(|_| state.layout != RowLayout::Natural) {
            None => (columns, None),
            Some(it) if columns.len() == 1 => (Span::single(it.to_position(columns.start)), None),
            Some(it) => (it.positions(), Some((&*self.reduction_mask, it.to_position(columns.start)))),
        };
        // SAFETY: guaranteed by the caller.
        let rows = unsafe { get_entries(state.table, rows) };
        let block = reduce::RowBlock { rows, element, positions: positions.indices(), mask };
        // SAFETY: guaranteed by the caller.
        unsafe { reduce::accumulate(accumulator, &block, graph.deterministic) }
    }
}

fn get_halo<'g>(graph: &'g TaskGraph, buffer: usize) -> Option<&'g ArrayView> {
    graph.buffers[buffer].boundary.as_ref()?.halo.as_ref()
}
