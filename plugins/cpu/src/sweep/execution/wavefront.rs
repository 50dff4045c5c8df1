//! The wavefront that computes one tile.
//!
//! Its `unsafe` code relies on the inferred bounds, as that of [`line_buffers`](super::line_buffers) does, and on the
//! order and the leads of the jobs: a row is acquired, computed and given its ghost cells before it is read.

use halogrid_sdk::{ReductionAccumulator, Result};

use super::row_pool::{RowPool, get_entries};
use crate::buffer::Buffer;
use crate::sweep::layout::borders::BorderRegion;
use crate::sweep::layout::cache::{LayoutCache, TileLayout};
use crate::sweep::layout::jobs::JobKind;
use crate::sweep::planning::schedule::CachedSchedule;
use crate::sweep::span::{Area, Span};

/// A thread keeps its workspace between sweeps unless it has grown past this size.
const MAX_RETAINED_BYTES: usize = 8 << 20;

/// The memory in which one thread computes tiles.
#[derive(Default)]
pub(super) struct Workspace {
    layouts: LayoutCache,
    pool: RowPool,
    /// The kernels' scratch memory and its size.
    scratch: Option<Buffer>,
    scratch_bytes: usize,
}

impl Workspace {
    pub fn trim(&mut self) {
        if self.pool.arena.capacity() + self.layouts.heap_bytes() + self.scratch_bytes > MAX_RETAINED_BYTES {
            *self = Self::default();
        }
    }

    /// Computes `tile` of `schedule` with the queued group's `words`, and adds its reductions to `partials`.
    ///
    /// # Safety
    /// As for [`CachedSchedule::sweep`], and no other thread may compute `tile`.
    pub unsafe fn compute_tile(
        &mut self,
        (schedule, words): (&CachedSchedule, &[u64]),
        (tile, borders): (Area, &[BorderRegion]),
        partials: &mut [ReductionAccumulator],
        should_abort: impl Fn() -> bool,
    ) -> Result<()> {
        let (graph, wavefront, pool) = (&schedule.graph, schedule.tiling.wavefront, &mut self.pool);
        let layout = self.layouts.get(schedule, tile, borders);
        let TileLayout { bounds, frames, jobs, has_rows, .. } = layout;
        frames.bind_arguments(words);
        if !*has_rows {
            pool.reset([frames.extent[0], bounds.plane_bytes], wavefront.headroom);
        }
        let scratch = match &self.scratch {
            Some(buffer) if self.scratch_bytes >= frames.scratch_bytes => buffer.start(),
            _ => self.scratch.insert(Buffer::new(frames.scratch_bytes)?).start(),
        };
        self.scratch_bytes = self.scratch_bytes.max(frames.scratch_bytes);
        let fronts = jobs.iter().map(|job| Span::new(job.rows.start - job.lead, job.rows.end - job.lead));
        for front in fronts.fold(Span::EMPTY, Span::hull).indices().step_by(wavefront.block_rows as usize) {
            if should_abort() {
                return Ok(());
            }
            for job in &*jobs {
                let first = front + job.lead;
                let rows =
                    Span::new(first.max(job.rows.start), job.rows.end.min(first + wavefront.block_rows));
                if rows.is_empty() {
                    continue;
                }
                // SAFETY: guaranteed by the caller, and see the module's comment.
                unsafe {
                    use JobKind::*;
                    match job.kind {
                        Acquire(pooled) => pool.acquire(pooled, rows)?,
                        Release(pooled) => pool.release(pooled, rows),
                        Reuse(table, source, step) => {
                            let pairs = get_entries(table, rows).iter_mut().zip(get_entries(source, rows));
                            pairs.for_each(|(new, old)| *new = old.wrapping_sub(step));
                        }
                        Call(code, ref frame) => {
                            (*code).call(&frames.words[frame.clone()], rows.indices(), scratch)
                        }
                        Store(table, offset, writer) => writer.write(rows, get_entries(table, rows), offset),
                        Load(task) => bounds.load_rows(graph, task, rows),
                        LoadOutside(task) => bounds.fill_ghost_rows(graph, graph.outputs(task)[0], rows),
                        FillGhostColumns(buffer) => bounds.fill_ghost_columns(graph, buffer, rows),
                        FillGhostRows(buffer, side) => {
                            let state = &bounds.buffers[buffer];
                            if !*has_rows {
                                pool.acquire(state.pooled_rows(), state.ghost_rows[side])?;
                            }
                            bounds.fill_ghost_rows(graph, buffer, state.ghost_rows[side]);
                        }
                        Copy(buffers, positions, dy) => bounds.copy_rows(buffers, [positions, rows], dy),
                        Transpose(task) => bounds.transpose_rows(graph, task, rows),
                        Reduce(task, index) => bounds.reduce_rows(graph, task, rows, &mut partials[index]),
                    }
                }
            }
        }
        layout.freeze_rows();
        Ok(())
    }
}
