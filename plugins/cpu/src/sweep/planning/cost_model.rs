//! Estimates the time of a sweep with a given tiling. The unit is one cheap operation on one cell.

use super::cost::{CACHED_BYTE_COST, FORK_JOIN_COST};
use super::tile_size::TileSizeSelector;
use super::tiling::{Tiling, div_ceil};

/// The cost of moving a byte to or from main memory.
const MEMORY_BYTE_COST: f64 = 6.0;
/// The extra cost of a byte whose row is split between tiles with deferred borders.
const SPLIT_ROW_BYTE_COST: f64 = 9.0;
/// The cost of a byte that leaves L2 between two iterations of the wavefront.
const SPILLED_BYTE_COST: f64 = 1.0;
/// The cost of transposing a byte with vector shuffles, and a cell without them.
const TRANSPOSED_BYTE_COST: f64 = 4.0;
const TRANSPOSED_CELL_COST: f64 = 30.0;
/// The cost of one halo vector at each end of a transposed row.
const HALO_VECTOR_COST: f64 = 300.0;
/// The cost of moving a cell's bit to or from a plane, and of the halo and ghost cells of a plane's row. The second
/// is why bit slicing pays only from about 500 columns.
const SLICED_BIT_COST: f64 = 8.0;
const PLANE_ROW_COST: f64 = 450.0;
/// The mean number of cells by which a plane's last vector overruns its row.
const OVERRUN_CELLS: f64 = 160.0;
/// The cost of starting a sweep, and one task in one tile.
const SWEEP_COST: f64 = 5e4;
const TASK_COST: f64 = 1e4;

impl TileSizeSelector<'_> {
    /// Returns how many times each cell is covered if the tiles of `tiling` overlap by `fraction` of the group's radius.
    /// The first pass has twice the mean ghost zone and the last has none. Nor is there one at a side of the domain.
    pub fn estimate_redundancy(&self, tiling: &Tiling, fraction: f64) -> f64 {
        let along = |axis: usize| {
            let wraps = axis == 1 && (self.graph.periodic[1] || self.graph.is_mixed(1));
            let overlap = (tiling.counts[axis] - i64::from(!wraps)) * self.cost.radius[axis];
            1.0 + fraction * overlap as f64 / self.graph.area[axis].len() as f64
        };
        along(0) * along(1)
    }

    fn tile_width(&self, tiling: &Tiling) -> f64 {
        div_ceil(self.graph.area[0].len() as i64, tiling.counts[0]) as f64
    }

    /// Returns the time that transposed rows save with `tiling`.
    pub fn estimate_transposed_gain(&self, tiling: &Tiling) -> f64 {
        let (Some(lanes), cost) = (self.graph.transposed_lanes(), self.cost) else { return 0.0 };
        let loads = self.graph.loads().map(|(_, array, _)| match array.element.bytes() {
            // Shuffles need cells that fill an AVX2 vector.
            bytes if lanes as usize * bytes == 32 => TRANSPOSED_BYTE_COST * bytes as f64,
            _ => TRANSPOSED_CELL_COST,
        });
        // Most of what is loaded is stored again.
        let transposing = 2.0 * loads.sum::<f64>();
        // Every stage computes the widest ghost zone, and one more vector at a side.
        let ghost_width = if tiling.counts[0] > 1 { cost.radius[0] } else { lanes } as f64;
        let per_row = cost.total_operations() * ghost_width + HALO_VECTOR_COST * cost.radius[0] as f64;
        let per_cell = cost.unaligned_operations - transposing - per_row / self.tile_width(tiling);
        self.graph.cells() * per_cell / tiling.thread_count as f64
    }

    /// Returns the time that bit planes add to [`Self::estimate_time`] for `tiling`. The cost must be the bit-sliced one.
    pub fn estimate_bit_slicing_overhead(&self, tiling: &Tiling) -> f64 {
        let (graph, cost) = (self.graph, self.cost);
        let loaded = graph.loads().map(|(task, ..)| graph.buffers[graph.outputs(task)[0]].plane_count);
        let moved = loaded.sum::<usize>() + cost.plane_count * (1 + cost.reductions);
        let ghost_width = if tiling.counts[0] > 1 { cost.radius[0] as f64 } else { 0.0 };
        let per_row = cost.total_operations() * (ghost_width + OVERRUN_CELLS)
            + PLANE_ROW_COST * (cost.tasks * cost.plane_count) as f64;
        let per_cell = SLICED_BIT_COST * moved as f64 + per_row / self.tile_width(tiling);
        graph.cells() * per_cell / tiling.thread_count as f64
    }

    /// Returns the time of `tiling` with rows in the natural layout.
    pub fn estimate_time(&self, tiling: &Tiling) -> f64 {
        let Self { cost, graph, settings, .. } = self;
        let [computed, loaded] = [1.0, 2.0].map(|fraction| self.estimate_redundancy(tiling, fraction));
        let byte = if tiling.wavefront.exceeds_cache { MEMORY_BYTE_COST } else { CACHED_BYTE_COST };
        // A ghost zone is loaded twice, and is also a border. A split row is stored by a copy, in three pieces if
        // passes are fused.
        let copy = match (tiling.counts[0], cost.passes) {
            (1, _) => 0.0,
            (_, 1) => 2.0 * CACHED_BYTE_COST,
            _ => SPLIT_ROW_BYTE_COST,
        };
        // A sparse stencil accesses only a few of its live rows.
        let fetched =
            (cost.live_bytes / tiling.wavefront.block_rows as f64).min(cost.window_bytes * cost.tasks as f64);
        let missed = (1.0 - cost.max_resident_width(settings.caches[1]) / self.tile_width(tiling)).max(0.0);
        let work =
            graph.cells() * (cost.total_operations() + SPILLED_BYTE_COST * missed * fetched) * computed
                + self.loaded_bytes() * (byte * (2.0 + 4.0 * (loaded - 1.0)) + copy)
                + TASK_COST * (cost.tasks * tiling.tile_count()) as f64;
        work / tiling.thread_count as f64 + if tiling.thread_count > 1 { FORK_JOIN_COST } else { SWEEP_COST }
    }
}
