//! Unroll-and-jam over rows. Adjacent rows of a stencil load mostly the same cells, and often start with the same
//! operations on them, so a kernel that computes several rows at once needs fewer of both. Past four rows, or with the
//! rows interleaved instruction by instruction, it gains no more.

use halogrid_compiler::Kernel;
use halogrid_compiler::plan::{Instruction, Operation};
use halogrid_core::ir::Axis;
use rustc_hash::FxHashMap;

use crate::target::MAX_JAMMED_ROWS;

/// The most instructions of all rows, before sharing. A longer loop exceeds the micro-op cache.
const MAX_LENGTH: usize = 1000;
/// Jamming needs more pointers and more code, so it must save this fraction of the work.
const MIN_SAVING: f64 = 0.05;

/// Returns `kernel` for `row_count` rows. Its outputs are in order of rows, and so are its instructions for `y`.
fn jam_rows(kernel: &Kernel, row_count: usize) -> Kernel {
    let mut jammed = Kernel { instructions: Vec::new(), outputs: Vec::new(), ..kernel.clone() };
    let mut interned = FxHashMap::default();
    for row in 0..row_count as i32 {
        let mut values = Vec::with_capacity(kernel.instructions.len());
        for instruction in &kernel.instructions {
            let operation = match instruction.operation.map(|operand| values[operand]) {
                Operation::Load(input, [dx, dy]) => Operation::Load(input, [dx, dy + row]),
                other => other,
            };
            let key =
                (operation, instruction.ty, if operation == Operation::Position(Axis::Y) { row } else { 0 });
            values.push(*interned.entry(key).or_insert_with(|| {
                jammed.instructions.push(Instruction { operation, ..*instruction });
                jammed.instructions.len() - 1
            }));
        }
        jammed.outputs.extend(kernel.outputs.iter().map(|&(value, element)| (values[value], element)));
    }
    jammed
}

/// Returns the most values of `kernel` that are live at once, of those that depend on a load.
fn measure_pressure(kernel: &Kernel) -> usize {
    let (loads, mut is_live) = (find_last_loads(kernel), vec![false; kernel.instructions.len()]);
    let counts = kernel.instructions.iter().enumerate().rev().scan(0, |count, (index, instruction)| {
        *count -= usize::from(is_live[index]);
        for operand in instruction.operation.operands().filter(|&operand| loads[operand].is_some()) {
            *count += usize::from(!std::mem::replace(&mut is_live[operand], true));
        }
        Some(*count)
    });
    counts.max().unwrap_or(0)
}

/// Returns the row and the column of the last load that each instruction of `kernel` depends on.
fn find_last_loads(kernel: &Kernel) -> Vec<Option<[i32; 2]>> {
    let mut loads = Vec::<Option<[i32; 2]>>::with_capacity(kernel.instructions.len());
    for instruction in &kernel.instructions {
        loads.push(match instruction.operation {
            Operation::Load(_, [dx, dy]) => Some([dy, dx]),
            other => other.operands().map(|operand| loads[operand]).max().flatten(),
        });
    }
    loads
}

/// Returns `kernel` for several rows, and their number, if that takes less work for each row.
pub(super) fn find_best(kernel: &Kernel) -> Option<(Kernel, usize)> {
    let row_counts = [MAX_JAMMED_ROWS, MAX_JAMMED_ROWS / 2].into_iter();
    let is_profitable = |(jammed, rows): &(Kernel, usize)| {
        f64::from(jammed.cost()) < (1.0 - MIN_SAVING) * *rows as f64 * f64::from(kernel.cost())
    };
    let feasible = row_counts.filter(|&rows| rows * kernel.instructions.len() <= MAX_LENGTH);
    let (jammed, row_count) = feasible.map(|rows| (jam_rows(kernel, rows), rows)).find(is_profitable)?;
    // With loads in row-major order, each followed by all that it enables, a convolution loads no cell twice.
    let (loads, mut order) = (find_last_loads(&jammed), Vec::from_iter(0..jammed.instructions.len()));
    order.sort_by_key(|&index| loads[index]);
    let reordered = jammed.reorder(order);
    Some((std::cmp::min_by_key(jammed, reordered, measure_pressure), row_count))
}
