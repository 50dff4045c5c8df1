//! Selects the tiles of a fusion group, by the [estimated](super::cost_model) time of each candidate.
//!
//! Tiles are sized for L2. Narrowing them to fit L1 gains nothing, since ghost zones and calls then cost more.

use super::cost::{CACHED_BYTE_COST, Cost, FORK_JOIN_COST, MAX_SPILL_BYTES};
use super::tiling::{COLUMN_ALIGNMENT, Tiling, Wavefront, div_ceil, measure_from_origin};
use super::tuner::TileScale;
use crate::Settings;
use crate::buffer::CACHE_LINE;
use crate::sweep::task::RowLayout;
use crate::sweep::task_graph::TaskGraph;
use crate::target::MAX_JAMMED_ROWS;

/// The cost of one task for one row of a narrow edge tile.
const EDGE_ROW_COST: f64 = 500.0;
/// Smaller arrays take longer to allocate than to copy.
const MIN_DOUBLE_BUFFERED_BYTES: f64 = 16e3;
/// Smaller areas take less time to compute in one tile than to select tiles for.
const MAX_UNTILED_CELLS: f64 = 1024.0;
/// From this many passes on, loads and stores are a small part of a group's time.
const LONG_GROUP_PASSES: usize = 4;
/// The most bytes that a stage of such a group writes in one iteration, while its rows stay in L2.
const MAX_BLOCK_BYTES: usize = 128 << 10;
/// The most bytes that a row reserves for in-place reuse.
const MAX_HEADROOM_BYTES: usize = 8 << 10;
/// More tiles than threads let work stealing balance the load.
const TILES_PER_THREAD: i64 = 16;
/// The most entries in one thread's row tables.
const MAX_TABLE_ENTRIES: i64 = 1 << 18;

pub(super) struct TileSizeSelector<'a> {
    pub settings: &'a Settings,
    pub scale: TileScale,
    pub graph: &'a TaskGraph<'a>,
    /// The group's cost, or one that it might grow to.
    pub cost: &'a Cost,
}

impl TileSizeSelector<'_> {
    /// Returns the fastest tiling and its time.
    pub fn find_fastest(&self) -> (Tiling, f64) {
        let unsliced = self.find_fastest_unsliced();
        let sliced_cost = self.cost.to_bit_sliced().filter(|_| !self.graph.prevents_bit_slicing);
        let Some(cost) = &sliced_cost else { return unsliced };
        let selector = TileSizeSelector { cost, ..*self };
        let (mut tiling, time) = selector.find_fastest_unsliced();
        (tiling.wavefront.row_layout, tiling.wavefront.headroom) = (RowLayout::BitSliced, 0);
        let time = time + selector.estimate_bit_slicing_overhead(&tiling);
        let is_forced = self.settings.forced_tile.is_some() && !cost.passes.is_multiple_of(4);
        if is_forced || time < unsliced.1 { (tiling, time) } else { unsliced }
    }

    fn find_fastest_unsliced(&self) -> (Tiling, f64) {
        let ([nx, ny], cost) = (measure_from_origin(self.graph.area), self.cost);
        let evaluate = |mut tiling: Tiling| {
            let (time, gain) = (self.estimate_time(&tiling), self.estimate_transposed_gain(&tiling));
            if gain > 0.0 {
                tiling.wavefront.row_layout = RowLayout::Transposed;
            }
            (tiling, time - gain.max(0.0))
        };
        if let Some(tile) = self.settings.forced_tile {
            let counts = [div_ceil(nx, tile.nx as i64), div_ceil(ny, tile.ny as i64)];
            let mut wavefront = self.create_wavefront(7, 12 * CACHE_LINE);
            if self.graph.transposed_lanes().is_some() && cost.passes.is_multiple_of(2) {
                wavefront.row_layout = RowLayout::Transposed;
            }
            return evaluate(self.create_tiling(counts, self.settings.threads, wavefront));
        }
        // Whole rows need no ghost columns and no copy to be stored, which can be worth more than staying in L2.
        let min_width = (4 * cost.radius[0]).max(COLUMN_ALIGNMENT);
        let [_, l2, l3] = self.settings.caches;
        let [cached, spilling] = [l2, (5 * l2 / 2).max((l3 / 8).min(MAX_SPILL_BYTES))].map(|bytes| {
            let width = min_width.max((self.scale.0 * cost.max_resident_width(bytes)) as i64);
            evaluate(self.select_rows(div_ceil(nx, width).max(div_ceil(self.count_threads() as i64, ny))))
        });
        let mut best = if spilling.1 < cached.1 { spilling } else { cached };
        let [mut columns, mut rows] = best.0.counts;
        // With many threads, wide tiles are so flat that they are mostly ghost zone. The first split costs the most.
        while rows * 16 * cost.radius[1] > ny && 2 * columns * min_width <= nx {
            columns *= 2;
            let narrower = evaluate(self.select_rows(columns));
            rows = narrower.0.counts[1];
            if narrower.1 < best.1 {
                best = narrower;
            }
        }
        best
    }

    /// Selects the tiling of a complete group. A row that is not overwritten is copied only to add its ghost cells, so
    /// narrow tiles at the sides can save the others that copy.
    pub fn select(&self) -> Tiling {
        let Self { graph, cost, .. } = self;
        let is_tiny = graph.cells() <= MAX_UNTILED_CELLS && !graph.is_mixed(1);
        if is_tiny && self.settings.forced_tile.is_none() && self.count_threads() == 1 {
            let block_rows = 2 * graph.area[1].len().max(MAX_JAMMED_ROWS) as i64;
            return Tiling::new(graph.area, [1; 2], 1, Wavefront { block_rows, ..Wavefront::default() });
        }
        let (tiling, _) = self.find_fastest();
        let has_ghost_cells = |task| graph.buffers[graph.outputs(task)[0]].boundary.is_some();
        let copied = graph.loads().filter(|&(task, array, _)| has_ghost_cells(task) && array.padding == 0);
        let bytes = copied.map(|(_, array, _)| array.element.bytes()).sum::<usize>() * graph.area[0].len();
        let copy_cost = CACHED_BYTE_COST * bytes as f64 / tiling.counts[0].max(2) as f64;
        let edge_cost = EDGE_ROW_COST * cost.tasks as f64 + 16.0 * cost.total_operations();
        let is_natural = tiling.wavefront.row_layout == RowLayout::Natural;
        let peels = is_natural && graph.overwritten.is_empty() && !graph.is_mixed(0) && copy_cost > edge_cost;
        if peels { tiling.peel_edges(cost.radius[0]) } else { tiling }
    }

    /// Returns whether the group should overwrite the arrays that it loads. In cache, double buffering costs less than
    /// deferred borders, unless a halo must be copied.
    pub fn should_store_in_place(&self) -> bool {
        self.loaded_bytes() < MIN_DOUBLE_BUFFERED_BYTES
            || self.graph.loads().any(|(_, array, _)| array.halo != [0; 2])
            || (self.exceeds_cache(2.0 * self.loaded_bytes()) && !self.fits_private_caches())
    }

    pub fn loaded_bytes(&self) -> f64 {
        self.graph.cells() * self.graph.loaded_bytes as f64
    }

    fn count_threads(&self) -> usize {
        let work = self.graph.cells() * self.cost.total_operations() + CACHED_BYTE_COST * self.loaded_bytes();
        ((work / FORK_JOIN_COST) as usize).clamp(1, self.settings.threads)
    }

    /// Returns whether two copies of the loaded arrays fit the threads' L2 caches.
    fn fits_private_caches(&self) -> bool {
        2.0 * self.loaded_bytes() <= 0.75 * (self.count_threads() * self.settings.caches[1]) as f64
    }

    /// Returns whether `bytes` are more of the last-level cache than a process can expect.
    fn exceeds_cache(&self, bytes: f64) -> bool {
        3.0 * bytes > self.settings.caches[2] as f64
    }

    fn create_wavefront(&self, block_rows: i64, headroom: usize) -> Wavefront {
        let bytes = self.loaded_bytes() + self.graph.cells() * self.graph.stored_bytes as f64;
        Wavefront { block_rows, headroom, exceeds_cache: self.exceeds_cache(bytes), ..Wavefront::default() }
    }

    fn create_tiling(&self, [columns, rows]: [i64; 2], threads: usize, wavefront: Wavefront) -> Tiling {
        let counts = [self.limit_columns(columns), if self.graph.is_mixed(1) { rows.max(2) } else { rows }];
        Tiling::new(self.graph.area, counts, threads, wavefront)
    }

    fn limit_columns(&self, columns: i64) -> i64 {
        if self.graph.is_mixed(0) { 1 } else { columns }
    }

    /// Selects the number of rows of tiles for so many `columns` of them.
    fn select_rows(&self, columns: i64) -> Tiling {
        let (columns, threads) = (self.limit_columns(columns), self.count_threads() as i64);
        let ([nx, ny], Cost { radius: [_, radius], tasks, .. }) =
            (measure_from_origin(self.graph.area), self.cost);
        // Every thread gets the same number of tiles, and tiles are added only while their ghost zones stay small.
        let multiple = threads / gcd(threads, columns);
        let for_stealing = div_ceil(TILES_PER_THREAD * threads, columns).min(ny / (64 * radius).max(128));
        let balanced = if threads > 1 && !self.fits_private_caches() { for_stealing } else { 1 };
        let max_height = (MAX_TABLE_ENTRIES / *tasks.max(&1) as i64).max(4 * radius).clamp(16, 1 << 14);
        let rows =
            div_ceil((balanced / multiple * multiple).max(div_ceil(ny, max_height)), multiple) * multiple;
        let wavefront = self.select_wavefront(div_ceil(nx, columns) as usize);
        self.create_tiling([columns, rows.min(ny)], threads as usize, wavefront)
    }

    /// Selects the block height and the headroom for tiles of `width` columns.
    fn select_wavefront(&self, width: usize) -> Wavefront {
        // A stage's block should stay in L1 until the next stage reads it. In a long group most stages write in place,
        // and fewer calls gain more.
        let [l1, l2, _] = self.settings.caches;
        let jam_bytes =
            ((self.cost.written_bytes * width as f64) as usize + 2 * CACHE_LINE) * MAX_JAMMED_ROWS;
        // Where the live rows exceed L2 anyway, a taller block fetches them less often.
        let is_spilling = width as f64 > self.cost.max_resident_width(l2);
        let block_bytes = if is_spilling { l2 / 2 } else { (l2 / 4).min(MAX_BLOCK_BYTES) };
        let in_l2 = if self.cost.passes >= LONG_GROUP_PASSES { (block_bytes / jam_bytes).min(4) } else { 0 };
        let jam_count =
            ((l1 / 3 / jam_bytes).max(in_l2).clamp(1, 16) as f64 * self.scale.1).max(1.0) as usize;
        // New rows cost nothing where they are short enough to be in L1 too.
        let headroom = if 8 * jam_bytes > l1 { (2 * width).min(MAX_HEADROOM_BYTES) } else { 0 };
        self.create_wavefront((jam_count * MAX_JAMMED_ROWS) as i64, headroom.next_multiple_of(CACHE_LINE))
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
