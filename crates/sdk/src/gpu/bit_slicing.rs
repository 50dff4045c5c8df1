//! Decides whether a program is bit-sliced, and how many of its passes are fused then.

use halogrid_compiler::gpu::{BitSlicedCost, CELLS_PER_WORD, Target, estimate_bit_sliced_cost};
use halogrid_compiler::plan::Pass;
use halogrid_compiler::{Options, Plan, carries_grids};
use halogrid_core::ir::Axis;
use halogrid_core::{ElementType, Role};

use super::cpu_heuristics::CpuThreadModel;
use super::heuristics;
use super::tuning::{Parameter, Tuning};
use crate::{Program, Size};

/// The limits of a full fusion group: its rows of registers, its gates, and its passes.
const MAX_ROWS: u32 = 144;
const MAX_GATES: u32 = 1440;
const MAX_PASSES: u32 = 24;
/// On narrower domains, most lanes of a strip would lie outside.
const MIN_COLUMNS: usize = 128;

/// Plans `program` for bit slicing, and returns the cost of each pass that can be sliced. Returns `None` unless
/// that is every pass of a step. The first step is exempt: its states may hold any bytes.
pub(super) fn plan_program(
    program: &Program,
    options: Options,
) -> Option<(Plan, Vec<Option<BitSlicedCost>>)> {
    let mut states = program.grids().iter().filter(|grid| grid.role == Role::State);
    if !carries_grids(program) || !states.all(|grid| grid.element == ElementType::U8) {
        return None;
    }
    let plan = halogrid_compiler::plan(program, Options { narrow_states: true, ..options });
    let costs = Vec::from_iter(plan.passes.iter().map(|pass| estimate_bit_sliced_cost(&plan, pass)));
    let is_sliceable = plan.list_step_passes().all(|pass| costs[pass].is_some());
    is_sliceable.then_some((plan, costs))
}

/// Returns whether the bit-sliced variant is the faster one on a domain of this `size`.
pub(super) fn is_profitable(target: &Target, tuning: Tuning, size: Size) -> bool {
    let is_suited =
        CpuThreadModel::detect(target, tuning) != Some(CpuThreadModel::Loop) && size.nx >= MIN_COLUMNS;
    (is_suited || tuning.get(Parameter::Strips) == Some(1))
        && heuristics::should_use_strips(target, tuning, size.cells())
}

/// Computes how much of a fusion group a bit-sliced `pass` fills.
pub(super) fn compute_weight(pass: &Pass, cost: BitSlicedCost) -> u32 {
    heuristics::find_largest_share(&[
        (cost.row_count, MAX_ROWS),
        (cost.gate_count, MAX_GATES),
        (pass.footprint().radius(Axis::X) as u32, CELLS_PER_WORD),
        (1, MAX_PASSES),
    ])
}
