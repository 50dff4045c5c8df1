//! Selects kernel shapes for drivers that run on the CPU. There, shared memory is no faster than other memory,
//! registers spill to the L1 cache, and occupancy hides no latency.

use halogrid_compiler::gpu::{Dialect, StripKernel, StripShape, Target, TileKernel, TileShape};

use super::tuning::{Parameter, Tuning};

/// The assumed capacity of a core's L2 cache.
const L2_CACHE_WORDS: usize = 128 << 10;
/// The columns per thread under [`CpuThreadModel::SimdLanes`], and the ghost width of a full fusion group.
pub(super) const MAX_COLUMNS: u32 = 8;
/// The limits on a strip's operations per iteration and loop-carried values, above which it is slow to compile.
const MAX_ITERATION_COST: u32 = 6000;
const MAX_CARRIED_VALUES: usize = 1000;

/// How a CPU driver executes the threads of a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CpuThreadModel {
    /// As loop iterations, which OpenCL compilers seldom vectorize across barriers. So a group is one thread that
    /// loops over a large tile, and there are no strips.
    Loop,
    /// As SIMD lanes with scalar memory accesses. So strips shuffle, and tiles are few and small.
    SimdLanes,
}

impl CpuThreadModel {
    /// Returns the model of `target`, or `None` if `tuning` selects the heuristics for GPUs.
    pub fn detect(target: &Target, tuning: Tuning) -> Option<Self> {
        let model = if target.dialect == Dialect::OpenCl { Self::Loop } else { Self::SimdLanes };
        (tuning.get(Parameter::Cpu) == Some(1)).then_some(model)
    }

    /// Selects the tile shape of `kernel` for a regular domain, given its ghost widths `x` and `y`.
    pub fn select_tile_shape(
        self,
        kernel: &TileKernel,
        target: &Target,
        [x, y]: [u32; 2],
    ) -> Option<TileShape> {
        if self == Self::SimdLanes {
            // The border is one tile thick, and each of its cells costs as much as ten of a strip's.
            let shape = TileShape { cells: [16, 8], threads: 32 };
            return (x.max(y) <= MAX_COLUMNS && kernel.measure_scratch(target, shape).1).then_some(shape);
        }
        let [large, medium, small] = [64u32, 32, 16]
            .map(|height| TileShape { cells: [(4 * x).max(256), height.max(2 * y)], threads: 1 });
        let fits_cache = |&shape: &TileShape| kernel.measure_scratch(target, shape).0 <= L2_CACHE_WORDS;
        Some([large, medium].into_iter().find(fits_cache).unwrap_or(small))
    }
}

/// Returns whether `kernel` is small enough with this `shape` to compile quickly.
pub(super) fn compiles_quickly(kernel: &StripKernel, shape: StripShape) -> bool {
    kernel.count_registers(shape) <= MAX_CARRIED_VALUES
        && (shape.columns == 1 || kernel.cost().saturating_mul(shape.columns) <= MAX_ITERATION_COST)
}
