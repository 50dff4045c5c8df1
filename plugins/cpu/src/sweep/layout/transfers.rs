//! The jobs that load a tile's cells from arrays and store its results. Buffers alias arrays where that saves a copy.

use halogrid_core::ir::Axis;

use super::borders::find_interior;
use super::bounds::{BufferState, TaskState};
use super::job_list::JobListBuilder;
use super::jobs::JobKind;
use crate::array_view::ArrayView;
use crate::sweep::execution::store::RowWriter;
use crate::sweep::span::{Area, Span};
use crate::sweep::task::TaskKind;

/// Returns the rows of `array` that kernels may load whole vectors from.
fn get_guarded_rows(array: &ArrayView) -> Span {
    Span::new(array.guarded_rows[0].into(), array.guarded_rows[1].into())
}

impl<'a> JobListBuilder<'a, '_> {
    /// Makes the buffer of the load `task` alias `array` at `offset`, where it can. Ghost columns fit in the padding of the
    /// tile's own rows.
    pub fn try_alias_load(&mut self, task: usize, array: &ArrayView, offset: [i32; 2]) {
        let (buffer, [columns, rows]) = (self.graph.outputs(task)[0], self.bounds.tasks[task].area);
        let stored =
            rows.intersect(self.graph.get_stored_span(buffer, Axis::Y)).intersect(get_guarded_rows(array));
        let state = &mut self.bounds.buffers[buffer];
        let is_at_side = [self.tile[0].start == 0, self.tile[0].end == array.size[0]];
        let [left, right] = is_at_side.map(|is_at_side| if is_at_side { array.padding } else { 0 });
        let fits_padding = columns.start >= -left && columns.end <= array.size[0] + right;
        let is_only_load = || self.graph.loads().filter(|(_, other, _)| *other == array).count() == 1;
        if state.runs.len() == 1 && offset[1] == 0 {
            state.aliased = stored;
        } else if offset == [0, 0] && fits_padding && is_only_load() {
            state.aliased = stored.intersect(self.tile[1]);
        }
        state.alias_rows(array, offset[0], state.aliased);
    }

    pub fn add_load(&mut self, task: usize, offset: [i32; 2]) {
        let (buffer, TaskState { area: [_, rows], lead }) =
            (self.graph.outputs(task)[0], self.bounds.tasks[task]);
        let stored = self.graph.get_stored_span(buffer, Axis::Y).expand([offset[1], -offset[1]]);
        let state = &self.bounds.buffers[buffer];
        let (aliased, pooled) = (state.aliased, state.pooled_rows());
        if state.runs.len() > 1 {
            self.add(aliased, lead, JobKind::FillGhostColumns(buffer));
        }
        for copied in rows.intersect(stored).subtract(aliased) {
            self.add(copied, lead, JobKind::Acquire(pooled));
            self.add(copied, lead, JobKind::Load(task));
        }
        for outside in rows.split_around(stored).into_iter().filter(|outside| !outside.is_empty()) {
            // Their sources are in no border, so they are read before any row is overwritten.
            let is_early = offset == [0, 0] && self.graph.is_spanned(1, self.tile[1]);
            let lead = lead + if is_early { (outside.end - 1 - self.tile[1].start).max(0) } else { 0 };
            self.add(outside, lead, JobKind::Acquire(pooled));
            self.add(outside, lead, JobKind::LoadOutside(task));
        }
    }

    /// Returns the greatest lead at which `array` may be overwritten, and the last task that reads it, if the tile loads it.
    pub fn find_last_use(&self, array: &ArrayView) -> Option<(i64, usize)> {
        let uses = self.graph.loads().filter(|&(_, other, _)| other == array).filter_map(|(task, ..)| {
            let state = &self.bounds.buffers[self.graph.outputs(task)[0]];
            let (in_place, copied) = ((state.tail, state.last_reader?), (self.bounds.tasks[task].lead, task));
            Some(if state.aliased.is_empty() { copied } else { in_place })
        });
        uses.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// Lists where the tile's cells of `buffer` are stored: in `array`, and in its deferred borders.
    fn list_destinations(
        &self,
        buffer: usize,
        array: ArrayView,
    ) -> impl Iterator<Item = (Area, ArrayView)> + use<'a> {
        let borders = self.borders.iter().filter(move |region| region.buffer == buffer);
        let has_borders = borders.clone().next().is_some();
        let direct = if has_borders { find_interior(self.graph, self.tile) } else { Some(self.tile) };
        direct.map(|area| (area, array)).into_iter().chain(borders.map(|it| (it.area, it.staging)))
    }

    /// Makes the buffer of the store `task` alias `array`, if its writer computes exactly the tile.
    pub fn try_alias_store(&mut self, task: usize, array: &ArrayView) {
        let (buffer, columns) = (self.graph.inputs(task)[0].buffer, self.tile[0]);
        let BufferState { writer, required, reader_count, .. } = self.bounds.buffers[buffer];
        // Transposed rows are converted back whole.
        let is_exact = self.bounds.transposition.is_some_and(|it| it.is_sliced || it.columns() == columns);
        let lanes = match self.graph.tasks[writer].kind {
            TaskKind::Stage(code, _) => code.max_lanes(),
            TaskKind::Untranspose if is_exact => 1,
            _ => return,
        };
        let (TaskState { area, lead }, last_use) = (self.bounds.tasks[writer], self.find_last_use(array));
        let can_alias = (area, required) == (self.tile, self.tile)
            && columns.len() as i64 >= lanes
            && columns.start % lanes == 0
            && (reader_count == 1 || self.tile[1].intersect(get_guarded_rows(array)) == self.tile[1])
            && last_use.is_none_or(|(max_lead, reader)| lead <= max_lead && reader < writer)
            && self.list_destinations(buffer, *array).all(|(area, _)| area[0] == columns);
        if can_alias {
            for ([_, rows], destination) in self.list_destinations(buffer, *array) {
                self.bounds.buffers[buffer].alias_rows(&destination, 0, rows);
            }
            let state = &mut self.bounds.buffers[buffer];
            let is_write_only = last_use.is_none() && reader_count == 1;
            state.is_streaming =
                self.wavefront.exceeds_cache && is_write_only && array.is_aligned(columns.start);
            state.aliased = self.tile[1];
        }
    }

    pub fn add_store(&mut self, task: usize, array: &ArrayView) {
        let buffer = self.graph.inputs(task)[0].buffer;
        let BufferState { aliased, table, size_class, tail, .. } = self.bounds.buffers[buffer];
        if !aliased.is_empty() {
            return;
        }
        let last_use = self.find_last_use(array);
        let lead = last_use.map_or(0, |(max_lead, _)| max_lead.min(0));
        for ([columns, rows], destination) in self.list_destinations(buffer, *array) {
            let writer =
                RowWriter::new(&destination, columns, self.wavefront.exceeds_cache && last_use.is_none());
            self.add(rows, lead, JobKind::Store(table, (columns.start as isize) << size_class, writer));
        }
        self.bounds.buffers[buffer].tail = tail.min(lead);
    }
}
