//! Selects the fusion depth, and the shapes of tiles and strips. The constants are fitted to GPUs; `cpu_heuristics`
//! overrides them for drivers that run on the CPU.

use halogrid_compiler::gpu::{
    StripKernel, StripShape, Target, TileKernel, TileShape, estimate_operation_count,
};
use halogrid_compiler::plan::{Pass, Plan};
use halogrid_core::ir::Axis;

use super::cpu_heuristics::{self, CpuThreadModel};
use super::tuning::{Parameter, Tuning};
use crate::Size;

/// The total weight of the passes of a full fusion group. Most small numbers divide it.
pub(super) const GROUP_CAPACITY: u32 = 2 * 720_720;
/// The limits of a fusion group: its rows of 32-bit registers, its ghost columns, and its passes.
const MAX_ROWS: u32 = 36;
const MAX_GHOST_WIDTH: u32 = 12;
const MAX_PASSES: u32 = 16;
/// A GPU's machine balance. Above this arithmetic intensity, fusion gains nothing.
const OPERATIONS_PER_BYTE: u32 = 12;

/// The register limits of a thread's sliding windows, with several columns and with one.
const MAX_MULTI_COLUMN_REGISTERS: usize = 170;
const MAX_SINGLE_COLUMN_REGISTERS: usize = 200;
/// The limits on the operations of a strip's iteration and of its unrolled loop, to fit the instruction cache.
const MAX_ITERATION_COST: u32 = 1000;
const MAX_LOOP_COST: u32 = 2400;
/// The limit for two columns is higher, since with one column the ghost zones take twice the share of a strip.
const MAX_TWO_COLUMN_ITERATION_COST: u32 = 1600;
/// The rows of a strip on a domain that takes many waves.
const TARGET_STRIP_HEIGHT: usize = 256;
/// The interior cells per multiprocessor from which strips are profitable.
const MIN_STRIP_CELLS_PER_UNIT: usize = 4096;

/// Computes the share of [`GROUP_CAPACITY`] that `pass` takes.
pub(super) fn compute_weight(plan: &Plan, pass: &Pass) -> u32 {
    // Narrow cells count as words, since packing them takes about as long as transferring the other bytes would.
    let count_words = |field: usize| pass.fields[field].element.bytes().div_ceil(4) as u32;
    let (mut row_counts, y_radius) = (vec![0; pass.fields.len()], pass.footprint().radius(Axis::Y) as u32);
    for &(field, offsets) in pass.stages.iter().flat_map(|stage| &stage.inputs) {
        let span = offsets.along(Axis::Y).iter().sum::<i32>() as u32;
        // A source that is read at one offset is delayed until the other rows arrive, often in an earlier pass's window.
        let delay = if pass.fields[field].source.is_some() { y_radius.div_ceil(2) } else { 0 };
        row_counts[field] = row_counts[field].max(span.max(delay) * count_words(field));
    }
    let transferred =
        pass.sources().map(|(field, ..)| field).chain(pass.results.iter().map(|&(field, _)| field));
    let byte_count = 4 * transferred.map(count_words).sum::<u32>().max(1);
    let operations = pass.stages.iter().map(|stage| estimate_operation_count(&plan.kernels[stage.kernel]));
    let (operation_count, balanced_count) =
        (operations.fold(0, u32::saturating_add), OPERATIONS_PER_BYTE * byte_count);
    // Near that balance, arithmetic and transfers overlap poorly, so two passes are fused if they fit in one iteration.
    let fits_twice = operation_count <= (MAX_TWO_COLUMN_ITERATION_COST / 4).min(2 * balanced_count);
    find_largest_share(&[
        (row_counts.iter().sum(), MAX_ROWS),
        (pass.footprint().radius(Axis::X) as u32, MAX_GHOST_WIDTH),
        (operation_count.min(if fits_twice { balanced_count / 2 } else { u32::MAX }), balanced_count),
        (1, MAX_PASSES),
    ])
}

/// Returns the weight of the scarcest resource. Each of the `shares` is a pass's usage and a fusion group's limit.
pub(super) fn find_largest_share(shares: &[(u32, u32)]) -> u32 {
    shares.iter().map(|&(usage, limit)| usage.min(limit) * (GROUP_CAPACITY / limit)).fold(0, u32::max)
}

/// Adjusts the `weight` of `pass`, from [`compute_weight`], for `target` and `tuning`.
pub(super) fn adjust_weight(target: &Target, tuning: Tuning, pass: &Pass, weight: u32) -> u32 {
    if let Some(pass_count) = tuning.get(Parameter::Passes) {
        GROUP_CAPACITY / pass_count
    } else if CpuThreadModel::detect(target, tuning) == Some(CpuThreadModel::SimdLanes) {
        let shares =
            Axis::BOTH.map(|axis| (pass.footprint().radius(axis) as u32, cpu_heuristics::MAX_COLUMNS));
        find_largest_share(&shares).max(weight)
    } else {
        weight
    }
}

/// The classes of domain that have different tile shapes.
#[derive(Debug, Clone, Copy)]
pub(super) enum AspectRatio {
    Regular,
    Column,
    Row,
}

impl AspectRatio {
    pub fn classify(Size { nx, ny }: Size) -> Self {
        match (nx, ny) {
            (..=8, 4096..) => Self::Column,
            (4096.., ..=4) => Self::Row,
            _ => Self::Regular,
        }
    }
}

/// Selects the tile shape of `kernel` for domains of this aspect `ratio`.
pub(super) fn select_tile_shape(
    kernel: &TileKernel,
    target: &Target,
    tuning: Tuning,
    ratio: AspectRatio,
) -> TileShape {
    let [x, y] = kernel.ghost_widths().map(|width| (width as u32).next_power_of_two().min(256));
    let cpu_shape = CpuThreadModel::detect(target, tuning)
        .and_then(|model| model.select_tile_shape(kernel, target, [x, y]));
    let threads = tuning.get(Parameter::TileThreads).or(cpu_shape.map(|shape| shape.threads));
    let threads = threads.unwrap_or(256).min(target.threads);
    let fits_shared_memory =
        |&cells: &[u32; 2]| kernel.measure_scratch(target, TileShape { cells, threads }).1;
    let preferred = match ratio {
        AspectRatio::Regular => [(2 * x).max(32), (2 * y).max(16)],
        AspectRatio::Column => [2, 512],
        AspectRatio::Row => [1024, 1],
    };
    let halve = |&[width, height]: &[u32; 2]| {
        let half = if width > height && width > 16 { [width / 2, height] } else { [width, height / 2] };
        (width * height > 128).then_some(half)
    };
    // A tile that exceeds shared memory at every size stays large, which amortizes its ghost zones.
    let [width, height] = match (ratio, cpu_shape) {
        (AspectRatio::Regular, Some(shape)) => shape.cells,
        _ => std::iter::successors(Some(preferred), halve).find(fits_shared_memory).unwrap_or(preferred),
    };
    let cells = [
        tuning.get(Parameter::TileWidth).unwrap_or(width),
        tuning.get(Parameter::TileHeight).unwrap_or(height),
    ];
    TileShape { cells, threads }
}

/// Selects the strip shape of `kernel` for aligned arrays. Returns `None` if its windows or ghost zones are too large.
pub(super) fn select_strip_shape(
    kernel: &StripKernel,
    target: &Target,
    tuning: Tuning,
) -> Option<StripShape> {
    let cpu_model = CpuThreadModel::detect(target, tuning);
    if cpu_model == Some(CpuThreadModel::Loop) && tuning.get(Parameter::Strips) != Some(1) {
        return None;
    }
    let (is_cpu, is_bit_sliced) = (cpu_model.is_some(), kernel.is_bit_sliced());
    // A wide stencil's ghost zones would take much of a subgroup's strip, so a whole group shares one.
    let is_wide = kernel.ghost_widths(1).iter().sum::<u32>() > (4 * kernel.pass_count() as u32).max(16);
    let shared_lanes = tuning.get(Parameter::Lanes).or(is_wide.then_some(128));
    let min_lanes = if is_cpu { 4 } else { 16 };
    let subgroup = target.subgroup.filter(|&lanes| lanes >= min_lanes && shared_lanes.is_none());
    let max_threads = 1 << target.threads.ilog2();
    let lanes = subgroup.or(shared_lanes).unwrap_or(64).min(max_threads);
    // One instruction computes about three gates, but each unrolled row repeats the code that packs and unpacks bytes.
    let (max_loop_cost, gpu_unroll) =
        if is_bit_sliced { (3 * MAX_LOOP_COST, 3) } else { (MAX_LOOP_COST, 12) };
    let create_shape = |columns: u32| {
        let cost = kernel.cost().saturating_mul(columns);
        let prefetch = if cost > 400 || is_bit_sliced { 2 } else { 3 };
        // On a CPU, neither other subgroups nor prefetching hide latency, and register moves are free.
        let (threads, prefetch, max_unroll) =
            if is_cpu { (lanes, 0, 1) } else { (max_threads.min(128), prefetch, gpu_unroll) };
        let shape = StripShape {
            columns,
            lanes,
            shuffles: subgroup.is_some(),
            threads: if subgroup.is_some() { threads.max(lanes) } else { lanes },
            prefetch: tuning.get(Parameter::Prefetch).unwrap_or(prefetch),
            unroll: 1,
            aligned: true,
        };
        let unroll = kernel.max_window_height(shape).min(max_loop_cost / cost.max(1)).clamp(1, max_unroll);
        StripShape { unroll: tuning.get(Parameter::Unroll).unwrap_or(unroll), ..shape }
    };
    let is_valid = |shape: &StripShape| {
        2 * kernel.ghost_widths(shape.columns).iter().sum::<u32>() <= lanes * shape.columns
            && kernel.shared_bytes(*shape) <= target.shared_bytes
    };
    if let Some(columns) = tuning.get(Parameter::Columns) {
        return Some(create_shape(columns)).filter(is_valid);
    }
    let is_profitable = |&shape: &StripShape| match shape.columns {
        _ if is_cpu => cpu_heuristics::compiles_quickly(kernel, shape),
        1 => kernel.count_registers(shape) <= MAX_SINGLE_COLUMN_REGISTERS,
        columns => {
            let max_cost = if columns == 2 { MAX_TWO_COLUMN_ITERATION_COST } else { MAX_ITERATION_COST };
            kernel.count_registers(shape) <= MAX_MULTI_COLUMN_REGISTERS
                && kernel.cost().saturating_mul(columns) <= max_cost
        }
    };
    // Adjacent threads gather from fewer cache lines if their cells are close.
    let max_columns =
        cpu_model.map_or(if kernel.has_gathers() { 2 } else { 4 }, |_| cpu_heuristics::MAX_COLUMNS);
    let max_columns = if is_bit_sliced { 1 } else { max_columns };
    let candidates = [8, 4, 2, 1].into_iter().filter(|&columns| columns <= max_columns);
    candidates.map(create_shape).filter(is_valid).find(is_profitable)
}

/// Returns whether an interior of `cell_count` cells justifies a strip kernel.
pub(super) fn should_use_strips(target: &Target, tuning: Tuning, cell_count: usize) -> bool {
    let is_large = cell_count >= MIN_STRIP_CELLS_PER_UNIT * target.units as usize;
    cell_count > 0 && tuning.get(Parameter::Strips).map_or(is_large, |value| value == 1)
}

/// Selects a strip height that covers `row_count` rows in a whole number of waves of `resident_strips`, and amortizes
/// the `warmup_iterations`.
pub(super) fn select_strip_height(
    tuning: Tuning,
    strips_per_row: usize,
    row_count: usize,
    resident_strips: usize,
    warmup_iterations: usize,
) -> usize {
    let wave_count = (strips_per_row * row_count).div_ceil(resident_strips * TARGET_STRIP_HEIGHT);
    // Few strips saturate a CPU, so they need not be short.
    let min_height = warmup_iterations * if tuning.get(Parameter::Cpu) == Some(1) { 4 } else { 1 };
    let height =
        row_count.div_ceil((wave_count * resident_strips / strips_per_row).max(1)).max(min_height).max(4);
    tuning.get(Parameter::Height).map_or(height, |height| height as usize)
}
