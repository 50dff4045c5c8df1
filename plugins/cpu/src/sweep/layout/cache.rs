//! The complete layout of a tile, and each thread's cache of them.

use super::borders::BorderRegion;
use super::bounds::TileBounds;
use super::frames::Frames;
use super::job_list::JobListBuilder;
use super::jobs::{Job, JobKind};
use crate::sweep::planning::schedule::CachedSchedule;
use crate::sweep::span::Area;

/// The tiles of cached schedules that a thread keeps.
const CACHE_CAPACITY: usize = 8;

#[derive(Default)]
pub(in crate::sweep) struct TileLayout {
    /// The schedule's id, the tile and its borders.
    key: Option<(u64, Area, Vec<BorderRegion>)>,
    pub bounds: TileBounds,
    pub frames: Frames,
    pub jobs: Vec<Job>,
    /// Whether it has been computed before, so that its tables point to every row already.
    pub has_rows: bool,
}

impl TileLayout {
    /// Drops the jobs that manage rows, after the tile of a cached schedule has been computed to its end.
    pub fn freeze_rows(&mut self) {
        use JobKind::{Acquire, Release, Reuse};
        if self.key.is_some() && !std::mem::replace(&mut self.has_rows, true) {
            self.jobs.retain(|job| !matches!(job.kind, Acquire(_) | Release(_) | Reuse(..)));
        }
    }
}

#[derive(Default)]
pub(in crate::sweep) struct LayoutCache {
    /// The first is for schedules that are not cached. The others are replaced in rotation.
    layouts: [TileLayout; 1 + CACHE_CAPACITY],
    newest: usize,
}

impl LayoutCache {
    /// Returns the layout of `tile` of `schedule` with `borders`, which it builds unless it is cached.
    pub fn get(
        &mut self,
        schedule: &CachedSchedule,
        tile: Area,
        borders: &[BorderRegion],
    ) -> &mut TileLayout {
        if let Some(id) = schedule.id {
            let matches = |key: &(_, _, Vec<_>)| (key.0, key.1, &*key.2) == (id, tile, borders);
            if let Some(index) = self.layouts.iter().position(|it| it.key.as_ref().is_some_and(matches)) {
                return &mut self.layouts[index];
            }
            self.newest = self.newest % CACHE_CAPACITY + 1;
        }
        let layout = &mut self.layouts[schedule.id.map_or(0, |_| self.newest)];
        let TileLayout { key, bounds, frames, jobs, has_rows } = layout;
        let (graph, wavefront) = (&schedule.graph, schedule.tiling.wavefront);
        (*key, *has_rows) = (None, false);
        frames.reset(bounds.infer(graph, tile));
        JobListBuilder { graph, wavefront, tile, borders, bounds, frames, jobs }.build();
        *key = schedule.id.map(|id| (id, tile, borders.to_vec()));
        layout
    }

    pub fn heap_bytes(&self) -> usize {
        self.layouts.iter().map(|layout| layout.bounds.heap_bytes()).sum()
    }
}
