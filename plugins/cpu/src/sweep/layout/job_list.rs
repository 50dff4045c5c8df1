//! Builds the [jobs](super::jobs) of one tile from its bounds.

use halogrid_core::ir::Axis;

use super::borders::BorderRegion;
use super::bounds::{BufferState, TaskState, TileBounds};
use super::frames::{Frames, Prefetch};
use super::jobs::{Job, JobKind};
use crate::sweep::planning::tiling::Wavefront;
use crate::sweep::span::{Area, Span};
use crate::sweep::task::TaskKind;
use crate::sweep::task_graph::TaskGraph;

pub(super) struct JobListBuilder<'a, 'p> {
    pub graph: &'a TaskGraph<'p>,
    pub wavefront: Wavefront,
    pub tile: Area,
    pub borders: &'a [BorderRegion],
    pub bounds: &'a mut TileBounds,
    pub frames: &'a mut Frames,
    pub jobs: &'a mut Vec<Job>,
}

impl JobListBuilder<'_, '_> {
    pub fn build(mut self) {
        let graph = self.graph;
        self.jobs.clear();
        graph.loads().for_each(|(task, array, offset)| self.try_alias_load(task, array, offset));
        graph.stores().for_each(|(task, array)| self.try_alias_store(task, array));
        let prefetches = self.plan_prefetches();
        for (task, kind) in graph.tasks.iter().map(|task| &task.kind).enumerate() {
            let TaskState { area: [_, rows], lead } = self.bounds.tasks[task];
            if rows.is_empty() {
                continue;
            }
            let (inputs, outputs) = (graph.inputs(task), graph.outputs(task));
            if !matches!(kind, TaskKind::Load(..)) {
                outputs.iter().for_each(|&buffer| self.assign_rows(task, buffer));
            }
            match *kind {
                TaskKind::Load(_, offset) => self.add_load(task, offset),
                TaskKind::Stage(..) => self.add_stage(task, prefetches.get(task).copied().flatten()),
                TaskKind::Copy => {
                    let positions = self.bounds.get_positions(task);
                    self.add(rows, lead, JobKind::Copy([outputs[0], inputs[0].buffer], positions, 0));
                }
                TaskKind::CopyWrapped(buffer, _) => {
                    let (state, [_, dy]) = (&self.bounds.buffers[buffer], inputs[0].footprint.along(Axis::Y));
                    let copy = JobKind::Copy([buffer, inputs[0].buffer], state.required[0], dy);
                    self.add(rows, lead, JobKind::Acquire(state.pooled_rows()));
                    self.add(rows, lead, copy);
                }
                TaskKind::Transpose | TaskKind::Untranspose => self.add(rows, lead, JobKind::Transpose(task)),
                TaskKind::Reduce(index, _) => self.add(rows, lead, JobKind::Reduce(task, index)),
                TaskKind::Store(ref array) => self.add_store(task, array),
            }
            outputs.iter().for_each(|&buffer| self.add_ghost_fills(buffer));
            let accessed = inputs.iter().map(|read| &read.buffer).chain(outputs);
            accessed.for_each(|&buffer| self.add_release(task, buffer));
        }
    }

    pub fn add(&mut self, rows: Span, lead: i64, kind: JobKind) {
        if !rows.is_empty() {
            self.jobs.push(Job { rows, lead, kind });
        }
    }

    fn add_stage(&mut self, task: usize, prefetch: Option<Prefetch>) {
        let TaskKind::Stage(code, _) = &self.graph.tasks[task].kind else { unreachable!("not a stage") };
        let frame = self.frames.add(self.graph, self.bounds, task, prefetch);
        let TaskState { area: [columns, rows], lead } = self.bounds.tasks[task];
        let interior = code.interior.and_then(|(code, distance)| {
            let [across, down] = self.graph.size.map(|size| Span::new(distance, size - distance));
            (across.intersect(columns) == columns && !down.is_empty()).then_some((code, down))
        });
        let (interior_code, interior_rows) = interior.unwrap_or((code.general, Span::ALL));
        // From the top down, since a row may overwrite what those above it read.
        let [above, below] = rows.split_around(interior_rows);
        let is_streaming = self.graph.outputs(task).iter().all(|&it| self.bounds.buffers[it].is_streaming);
        let middle = rows.intersect(interior_rows);
        for (rows, code) in [(above, code.general), (middle, interior_code), (below, code.general)] {
            let executable = code.streaming.as_deref().filter(|_| is_streaming).unwrap_or(code).executable();
            self.frames.scratch_bytes = self.frames.scratch_bytes.max(executable.scratch_bytes);
            self.add(rows, lead, JobKind::Call(executable, frame.clone()));
        }
    }

    /// Fills the ghost cells of the computed `buffer` as soon as their sources exist.
    fn add_ghost_fills(&mut self, buffer: usize) {
        let state = &self.bounds.buffers[buffer];
        let TaskState { area: [_, rows], lead } = self.bounds.tasks[state.writer];
        let triggers = [0, 1]
            .map(|side| (!state.ghost_rows[side].is_empty()).then(|| state.find_last_source(side, rows)));
        if state.has_ghost_columns {
            self.add(rows, lead, JobKind::FillGhostColumns(buffer));
        }
        for (side, row) in triggers.into_iter().enumerate() {
            self.add(row.map_or(Span::EMPTY, Span::single), lead, JobKind::FillGhostRows(buffer, side));
        }
    }

    /// Releases the rows of `buffer` to the pool, if `task` is the last to use them.
    fn add_release(&mut self, task: usize, buffer: usize) {
        let state = &mut self.bounds.buffers[buffer];
        // A task may read one buffer twice.
        if state.last_reader.unwrap_or(state.writer) == task
            && !std::mem::replace(&mut state.is_released, true)
        {
            let (BufferState { aliased, reused, tail, .. }, pooled) = (state.clone(), state.pooled_rows());
            for rows in self.bounds.get_releasable_rows(buffer).subtract(aliased.hull(reused)) {
                self.add(rows, tail, JobKind::Release(pooled));
            }
        }
    }
}
