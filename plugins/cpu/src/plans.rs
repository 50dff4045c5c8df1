//! Chooses the compiler's options for each code path. A program is lowered once, and scheduled for each candidate.

use halogrid_compiler::{LoweredProgram, Options, Plan};
use halogrid_sdk::{Flags, Program};

use crate::CodePath;
use crate::target::MAX_JAMMED_ROWS;

const MAX_WINDOW_CELLS: u8 = 4;
/// The costs in AVX2, beyond the compiler's, of a sliding window's shift and of a field that passes through L2.
const SLIDE_COST: f64 = 2.0;
const FIELD_COST: f64 = 4.0;
/// Only a plan without sliding windows can be transposed, so one with them must save this fraction of the work.
const MIN_SAVING: f64 = 0.05;
/// Deferred outputs recompute what they share with the states. A run of one step may lose this fraction to that.
const MAX_RECOMPUTED: f64 = 0.3;

/// Plans `program` with `options` for `path`.
pub(crate) fn create(program: &Program, options: Options, path: CodePath) -> Plan {
    schedule(&LoweredProgram::new(program, options), options, path)
}

/// Schedules `lowered` with `options`, and again with shorter windows if one is longer than a vector of `path`.
fn schedule(lowered: &LoweredProgram, options: Options, path: CodePath) -> Plan {
    let plan = lowered.schedule(options);
    let sliding = plan.kernels.iter().filter(|kernel| kernel.count_slides() > 0);
    match sliding.map(|kernel| (path.vector_bytes() / kernel.lane_bytes()) as u8).min() {
        Some(lanes) if lanes < options.sliding_window => {
            lowered.schedule(Options { sliding_window: lanes, ..options })
        }
        _ => plan,
    }
}

/// Returns the fastest plan of `program` with `flags` for `path`, and its options.
pub(crate) fn select_fastest(program: &Program, flags: Flags, path: CodePath) -> (Plan, Options) {
    let has_jit = path != CodePath::Portable;
    let options = Options {
        // Without the JIT, x86 would call a library for each fused multiply-add.
        contract: (has_jit || cfg!(target_arch = "aarch64")) && !flags.deterministic,
        divide_as_floats: true,
        scales: path == CodePath::Avx512 && !flags.deterministic,
        narrow_states: true,
        narrow_reductions: true,
        hoist_invariant_stages: true,
        sliding_window: if has_jit { MAX_WINDOW_CELLS } else { 0 },
        recompute_products: path == CodePath::Avx2,
        unroll_and_jam_rows: if has_jit { MAX_JAMMED_ROWS as u32 } else { 1 },
        ..Options::default()
    };
    let lowered = LoweredProgram::new(program, options);
    let create = |options| (schedule(&lowered, options, path), options);
    let may_transpose = lowered.carries_grids && path == CodePath::Avx2;
    let mut best = create(if may_transpose { Options { sliding_window: 0, ..options } } else { options });
    let count_stages = |plan: &Plan| plan.passes.iter().map(|pass| pass.stages.len()).sum::<usize>();
    if may_transpose && best.0.passes.iter().any(|pass| pass.stages.len() > 1) {
        let sliding = create(options);
        let is_faster = estimate_work(&sliding.0) < (1.0 - MIN_SAVING) * estimate_work(&best.0);
        if is_faster && count_stages(&sliding.0) < count_stages(&best.0) {
            best = sliding;
        }
    }
    if lowered.carries_grids && lowered.can_defer_outputs() {
        let deferred = create(Options { defer_outputs: true, ..best.1 });
        if estimate_work(&deferred.0) < (1.0 + MAX_RECOMPUTED) * estimate_work(&best.0) {
            best = deferred;
        }
    }
    best
}

/// Estimates the work of all passes of `plan` for one cell, in AVX2.
fn estimate_work(plan: &Plan) -> f64 {
    let kernels = plan.passes.iter().flat_map(|pass| &pass.stages).map(|stage| &plan.kernels[stage.kernel]);
    let costs = kernels.map(|it| {
        f64::from(it.cost()) + SLIDE_COST * it.count_slides() as f64 + FIELD_COST * it.outputs.len() as f64
    });
    costs.sum()
}
