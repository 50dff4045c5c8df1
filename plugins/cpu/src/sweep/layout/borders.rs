//! In-place updates. Overwriting the source arrays halves the memory, and writes cache lines that were just read.
//!
//! Only a tile's border is read by other tiles or mirrored by a boundary rule. So its new cells are buffered until
//! every tile is done, and the interior goes straight to the array.

use halogrid_sdk::Result;

use crate::array_view::ArrayView;
use crate::buffer::compute_pitch;
use crate::sweep::arena::Arena;
use crate::sweep::planning::schedule::CachedSchedule;
use crate::sweep::span::{Area, Span, subtract_area};
use crate::sweep::task_graph::TaskGraph;
use crate::thread_pool::ThreadPool;

/// The width of a left or right border is a multiple of this, so that it holds whole cache lines of `f32`.
const WIDTH_ALIGNMENT: i64 = 16;
/// Copying fewer bytes is not worth another thread.
const MIN_BYTES_PER_THREAD: usize = 16 << 10;
/// Each chunk is twice the size of the last, within these limits.
const CHUNK_BYTES: [usize; 2] = [64 << 10, 1 << 30];

/// A rectangle of new cells of `target`, which wait in `staging`. Both are addressed by positions in the domain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::sweep) struct BorderRegion {
    pub buffer: usize,
    pub area: Area,
    pub staging: ArrayView,
    target: ArrayView,
}

/// The regions that wait to be written back, from one sweep or from several over adjacent areas.
#[derive(Default)]
pub(crate) struct DeferredBorders {
    regions: Vec<BorderRegion>,
    /// The index of the first region of each tile of the latest sweep.
    tile_starts: Vec<usize>,
    arena: Arena,
    byte_count: usize,
    thread_count: usize,
}

// SAFETY: threads share only the regions, each of which has one writer.
unsafe impl Sync for DeferredBorders {}

/// Returns the cells of `tile` that nothing else reads, if there are any. Along an axis that the tile spans, ghost
/// cells are filled before their sources are overwritten.
pub(super) fn find_interior(graph: &TaskGraph, tile: Area) -> Option<Area> {
    let interior = [0, 1].map(|axis| {
        // `reflect` reads one cell further inside than it extends outside.
        let border = Span::new(0, graph.cost.radius[axis] + graph.cost.radius[axis].signum());
        let width = border.align_outward([WIDTH_ALIGNMENT, 1][axis]).end as i32;
        tile[axis].expand([if graph.is_spanned(axis, tile[axis]) { 0 } else { -width }; 2])
    });
    (!interior.iter().any(|span| span.is_empty())).then_some(interior)
}

impl DeferredBorders {
    /// Allocates the borders of every tile of `schedule`. `allocate_chunk` returns so many bytes that start on a cache
    /// line, and stay valid until the run ends.
    pub fn allocate(
        &mut self,
        schedule: &CachedSchedule,
        allocate_chunk: impl Fn(usize) -> Result<*mut u8>,
    ) -> Result<()> {
        let CachedSchedule { graph, tiling, .. } = schedule;
        self.tile_starts.clear();
        if graph.overwritten.is_empty() || find_interior(graph, tiling.get_tile(0)) == Some(graph.area) {
            return Ok(());
        }
        self.thread_count = self.thread_count.max(tiling.thread_count);
        for tile in (0..tiling.tile_count()).map(|index| tiling.get_tile(index)) {
            self.tile_starts.push(self.regions.len());
            let interior =
                find_interior(graph, tile).unwrap_or([tile[0], Span::new(tile[1].end, tile[1].end)]);
            for &(buffer, target) in &graph.overwritten {
                for area in subtract_area(interior, tile) {
                    let pitch = compute_pitch(area[0].len() * target.element.bytes());
                    let bytes = pitch * area[1].len();
                    let origin = self.arena.allocate(bytes, |last| {
                        let size =
                            (2 * last).clamp(CHUNK_BYTES[0], CHUNK_BYTES[1]).max(bytes.next_power_of_two());
                        Ok((allocate_chunk(size)?, size))
                    })?;
                    let mut staging = ArrayView { origin, pitch, ..target };
                    staging.origin = staging.cell(-area[0].start, -area[1].start);
                    self.regions.push(BorderRegion { buffer, area, staging, target });
                    self.byte_count += bytes;
                }
            }
        }
        self.tile_starts.push(self.regions.len());
        Ok(())
    }

    /// Returns the regions of the latest sweep's tile with `index`.
    pub(in crate::sweep) fn get_regions(&self, index: usize) -> &[BorderRegion] {
        self.tile_starts.get(index..index + 2).map_or(&[], |ends| &self.regions[ends[0]..ends[1]])
    }

    /// Copies every region to its array, on the threads of `pool`.
    ///
    /// # Safety
    /// The sweeps must have finished, and their arrays must be alive and not otherwise in use.
    pub unsafe fn write_back(&mut self, pool: &ThreadPool) {
        let regions = &self.regions;
        let thread_count = self.thread_count.min(self.byte_count / MIN_BYTES_PER_THREAD);
        pool.parallel_for(thread_count, regions.len(), |indices| {
            for BorderRegion { area: [columns, rows], staging, target, .. } in indices.map(|it| &regions[it])
            {
                let bytes = columns.len() * target.element.bytes();
                for y in rows.indices() {
                    // SAFETY: guaranteed by the caller, and regions do not overlap.
                    unsafe { target.cell(columns.start, y).copy_from(staging.cell(columns.start, y), bytes) }
                }
            }
        });
        self.regions.clear();
        self.arena.reset();
        (self.byte_count, self.thread_count) = (0, 0);
    }
}
