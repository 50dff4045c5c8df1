//! Holds the kernels of one fusion group, and partitions a domain between them: strips compute the interior, and tiles
//! compute the rest.

use std::ops::Range;
use std::sync::OnceLock;

use halogrid_compiler::Plan;
use halogrid_compiler::gpu::{
    CELLS_PER_WORD, FusionGroup, StripKernel, StripShape, Target, TileKernel, TileShape,
};

use super::driver::{Gpu, Resources};
use super::heuristics::{self, AspectRatio};
use super::lazy_kernel::LazyKernel;
use super::tuning::Tuning;
use crate::Size;

/// The largest launch that every driver accepts.
const MAX_GROUPS_PER_LAUNCH: usize = 65_535;
/// The scratch memory of one launch, unless a single tile needs more.
const MAX_SCRATCH_WORDS: usize = 1 << 24;
/// The resident threads per multiprocessor, where the driver does not report occupancy.
const DEFAULT_RESIDENT_THREADS: usize = 512;

pub(super) struct GroupKernels<G: Gpu> {
    tuning: Tuning,
    max_groups_per_launch: usize,
    /// Indexed by [`AspectRatio`].
    tiles: [OnceLock<TileSchedule<G>>; 3],
    pub strips: Option<StripSchedule<G>>,
}

/// A tile kernel and its shape.
pub(super) struct TileSchedule<G: Gpu> {
    pub shape: TileShape,
    pub kernel: LazyKernel<G>,
    scratch_words: usize,
    max_groups_per_launch: usize,
}

/// A strip kernel and its shape.
pub(super) struct StripSchedule<G: Gpu> {
    pub shape: StripShape,
    /// The variants for unaligned arrays and for aligned ones.
    pub kernels: [LazyKernel<G>; 2],
    /// The columns of a strip without its ghost zones.
    pub stored_width: usize,
    /// Whether a column is a word of bit planes, and the strips cover the whole domain.
    pub is_bit_sliced: bool,
    /// The minimum distance from each side of the domain.
    inset: [usize; 4],
    warmup_iterations: usize,
}

/// The thread groups that execute a kernel, in one launch or several.
pub(super) struct LaunchGrid {
    /// The argument words that follow `nx` and `ny`.
    pub geometry: [usize; 6],
    pub group_count: usize,
    pub max_groups_per_launch: usize,
    /// The global memory that each group needs when its tile exceeds shared memory.
    pub scratch_words: usize,
}

impl LaunchGrid {
    pub const SINGLE_GROUP: Self =
        Self { geometry: [0; 6], group_count: 1, max_groups_per_launch: 1, scratch_words: 0 };
}

/// The columns and rows of the tiles that strips compute instead.
pub(super) type Interior = [Range<usize>; 2];

impl<G: Gpu> GroupKernels<G> {
    pub fn new(plan: &Plan, group: &FusionGroup, target: &Target, tuning: Tuning) -> Self {
        let kernel = StripKernel::new(plan, group);
        let shape = heuristics::select_strip_shape(&kernel, target, tuning);
        let strips =
            shape.filter(|_| group.arrays.len() <= target.max_array_count()).map(|shape| StripSchedule {
                shape,
                kernels: Default::default(),
                is_bit_sliced: group.is_bit_sliced,
                stored_width: (shape.lanes * shape.columns
                    - kernel.ghost_widths(shape.columns).iter().sum::<u32>())
                    as usize,
                inset: kernel.inset(shape.columns).map(|inset| inset as usize),
                warmup_iterations: kernel.count_warmup_iterations(shape) as usize,
            });
        let max_groups_per_launch = TileKernel::new(plan, group)
            .accumulators()
            .into_iter()
            .filter_map(|accumulator| accumulator.max_group_count())
            .fold(MAX_GROUPS_PER_LAUNCH, usize::min);
        Self { tuning, max_groups_per_launch, tiles: Default::default(), strips }
    }

    /// Returns the tile schedule of `group` for domains of this aspect `ratio`.
    pub fn get_tiles(
        &self,
        plan: &Plan,
        group: &FusionGroup,
        target: &Target,
        ratio: AspectRatio,
    ) -> &TileSchedule<G> {
        self.tiles[ratio as usize].get_or_init(|| {
            let kernel = TileKernel::new(plan, group);
            let shape = heuristics::select_tile_shape(&kernel, target, self.tuning, ratio);
            let (word_count, is_shared) = kernel.measure_scratch(target, shape);
            let scratch_words = if is_shared { 0 } else { word_count };
            let max_groups_per_launch =
                (MAX_SCRATCH_WORDS / scratch_words.max(1)).clamp(1, self.max_groups_per_launch);
            TileSchedule { shape, scratch_words, kernel: LazyKernel::default(), max_groups_per_launch }
        })
    }

    /// Finds the `tiles` of a domain of this `size` that strips can compute without reading the `pending_halo`, whose
    /// width is given for each side. Returns `None` if strips are not profitable.
    pub fn find_interior(
        &self,
        target: &Target,
        tiles: &TileSchedule<G>,
        size: Size,
        pending_halo: [usize; 4],
    ) -> Option<Interior> {
        let (strips, tile) = (self.strips.as_ref()?, tiles.shape.cells.map(|extent| extent as usize));
        if strips.is_bit_sliced {
            return Some([0..size.nx.div_ceil(tile[0]), 0..size.ny.div_ceil(tile[1])]);
        }
        let interior = [(0, size.nx), (1, size.ny)].map(|(axis, extent)| {
            let [low, high] = [2 * axis, 2 * axis + 1].map(|side| strips.inset[side] + pending_halo[side]);
            low.div_ceil(tile[axis])..extent.saturating_sub(high) / tile[axis]
        });
        let is_aligned = tile[0].is_multiple_of(strips.shape.columns as usize);
        (is_aligned && heuristics::should_use_strips(target, self.tuning, tiles.count_cells(&interior)))
            .then_some(interior)
    }

    /// Computes the grid of strips that covers `interior`, for the occupancy in the kernel's `resources`.
    pub fn compute_strip_grid(
        &self,
        target: &Target,
        tiles: &TileSchedule<G>,
        interior: &Interior,
        size: Size,
        resources: Option<Resources>,
    ) -> LaunchGrid {
        let strips = self.strips.as_ref().expect("only a group with strips has an interior");
        let [x, y] = if strips.is_bit_sliced {
            [0..size.nx.div_ceil(CELLS_PER_WORD as usize), 0..size.ny]
        } else {
            [0, 1].map(|axis| {
                let tile_extent = tiles.shape.cells[axis] as usize;
                interior[axis].start * tile_extent..interior[axis].end * tile_extent
            })
        };
        let (threads, lanes) = (strips.shape.threads as usize, strips.shape.lanes as usize);
        let resident_threads =
            resources.map_or(DEFAULT_RESIDENT_THREADS, |it| it.resident_groups as usize * threads);
        let resident_strips = (resident_threads / lanes).max(1) * target.units as usize;
        let strips_per_row = x.len().div_ceil(strips.stored_width);
        let height = heuristics::select_strip_height(
            self.tuning,
            strips_per_row,
            y.len(),
            resident_strips,
            strips.warmup_iterations,
        );
        LaunchGrid {
            geometry: [strips_per_row, height, x.start, y.start, x.end, y.end],
            group_count: (strips_per_row * y.len().div_ceil(height)).div_ceil(threads / lanes),
            max_groups_per_launch: self.max_groups_per_launch,
            scratch_words: 0,
        }
    }
}

impl<G: Gpu> TileSchedule<G> {
    pub fn count_cells(&self, interior: &Interior) -> usize {
        interior.iter().zip(self.shape.cells).map(|(tiles, extent)| tiles.len() * extent as usize).product()
    }

    /// Computes the grid of tiles that covers a domain of this `size`, except for its `interior`.
    pub fn compute_grid(&self, size: Size, interior: Option<&Interior>) -> LaunchGrid {
        let ([x, y], [width, height]) = (interior.cloned().unwrap_or_default(), self.shape.cells);
        let tiles_per_row = size.nx.div_ceil(width as usize);
        LaunchGrid {
            geometry: [tiles_per_row, x.start, y.start, x.len(), y.len(), 0],
            group_count: tiles_per_row * size.ny.div_ceil(height as usize) - x.len() * y.len(),
            max_groups_per_launch: self.max_groups_per_launch,
            scratch_words: self.scratch_words,
        }
    }
}
