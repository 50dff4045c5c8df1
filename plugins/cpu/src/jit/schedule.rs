//! List scheduling: reorders a section so that an instruction seldom precedes the completion of its operands. A core
//! reorders too, but only within a few dozen instructions, which one dependency chain fills.
//!
//! The original order has low register pressure. An instruction is hoisted only if registers suffice all the way from
//! its old position, so nothing more is spilled unless the section [allows it](Section::allows_spills).

use std::collections::VecDeque;

use super::allocate::{MASK_REGISTERS, RESERVED_REGISTERS};
use super::config::VectorConfig;
use super::ir::{Address, Instruction, Operand, Section, Value};
use super::isa::{Isa, Unit};

/// How many instructions ahead a candidate is searched for.
const WINDOW: usize = 256;
/// Longer sections are bound by instruction fetch in any order.
const MAX_SECTION_LENGTH: usize = 6000;
const UNIT_COUNT: usize = Unit::Any as usize + 1;

/// The live values after some instructions.
#[derive(Clone)]
struct Liveness {
    remaining_uses: Vec<u32>,
    is_live: Vec<bool>,
    /// The number of live vectors and of live masks.
    counts: [i32; 2],
    /// The earlier states of the values that changed since the last commit.
    undo_log: Vec<(Value, u32, bool)>,
}

impl Liveness {
    /// Advances past `instruction` of `section`.
    fn advance<C>(&mut self, section: &Section<C>, instruction: &Instruction<C>) {
        let reads = instruction.reads().map(|value| (value, 1));
        for (value, use_count) in reads.chain(instruction.writes().map(|value| (value, 0))) {
            let info = section.values[value];
            self.undo_log.push((value, self.remaining_uses[value], self.is_live[value]));
            self.remaining_uses[value] -= use_count;
            let is_live = self.remaining_uses[value] > 0 && !info.is_invariant();
            let was_live = std::mem::replace(&mut self.is_live[value], is_live);
            self.counts[usize::from(info.is_mask)] += i32::from(is_live) - i32::from(was_live);
        }
    }

    /// Returns to the last commit, which had `counts`.
    fn roll_back(&mut self, counts: [i32; 2]) {
        for (value, remaining_uses, is_live) in self.undo_log.drain(..).rev() {
            (self.remaining_uses[value], self.is_live[value]) = (remaining_uses, is_live);
        }
        self.counts = counts;
    }

    /// Returns whether `instruction` overwrites a loop-carried value that others have yet to load.
    fn has_anti_dependence<C>(&self, section: &Section<C>, instruction: &Instruction<C>) -> bool {
        let [Operand::Memory(address @ Address::Carried(_)), ..] = instruction.operands[..] else {
            return false;
        };
        let value = section.values.iter().position(|info| info.home == Some(address));
        value.is_some_and(|value| self.remaining_uses[value] > 0)
    }
}

/// Returns the cycles of the longest dependency chain of `section`.
pub(super) fn measure_critical_path<C: Isa>(section: &Section<C>) -> f32 {
    let mut ready = vec![0.0; section.values.len()];
    for instruction in &section.instructions {
        let start = instruction.reads().map(|value| ready[value]).fold(0.0, f32::max);
        let (.., latency) = C::get_timing(instruction);
        instruction.writes().into_iter().for_each(|result| ready[result] = start + latency);
    }
    ready.into_iter().fold(0.0, f32::max)
}

/// Reorders the instructions of `section` to hide their latencies.
pub(super) fn schedule<C: Isa>(section: &mut Section<C>, config: VectorConfig) {
    if section.instructions.len() > MAX_SECTION_LENGTH {
        return;
    }
    let registers = config.count_registers(true);
    let invariants = section.values.iter().filter(|info| info.is_invariant()).count() as u32;
    // The most live vectors, the cycles of stall that are tolerated, the instructions that start in a cycle, and the
    // cycles that the core runs past a stalled one. Long chains need about twice the registers that AVX2 has.
    let (max_vectors, max_stall, issue_width, lookahead) = match section.allows_spills {
        true => (32, 8.0, 3.0, 30.0),
        false => (registers - RESERVED_REGISTERS - invariants.min(registers / 4), 0.0, 4.0, 0.0),
    };
    let (max_live, mut load) = ([max_vectors as i32, MASK_REGISTERS as i32 - 1], [0f32; UNIT_COUNT]);
    for (unit, cycles, _) in section.instructions.iter().map(C::get_timing) {
        load[unit as usize] += cycles;
    }
    let mut pending = VecDeque::from(std::mem::take(&mut section.instructions));
    let issue_interval = (load.into_iter().fold(0.0, f32::max) / pending.len() as f32).max(1.0 / issue_width);
    let (mut remaining_uses, is_live) = (vec![0; section.values.len()], vec![false; section.values.len()]);
    pending.iter().flat_map(Instruction::reads).for_each(|value| remaining_uses[value] += 1);
    let mut current = Liveness { remaining_uses, is_live, counts: [0; 2], undo_log: Vec::new() };
    let mut in_order = current.clone();
    // The cycle at which each value is ready, and each unit free.
    let mut ready = Vec::from_iter(section.values.iter().map(|info| info.home.map(|_| 0f32)));
    let (mut cycle, mut free) = (0f32, [0f32; UNIT_COUNT]);
    while !pending.is_empty() {
        let (counts, mut peak, mut best) = (current.counts, current.counts, (f32::MAX, 0));
        for (index, instruction) in pending.iter().enumerate().take(WINDOW) {
            let earliest = cycle.max(free[C::get_timing(instruction).0 as usize]);
            let start = instruction.reads().try_fold(earliest, |start, value| Some(ready[value]?.max(start)));
            if let Some(start) = start.filter(|&start| start < best.0) {
                current.advance(section, instruction);
                let added = [0, 1].map(|class| current.counts[class] - counts[class]);
                let fits =
                    (0..2).all(|class| added[class] <= 0 || peak[class] + added[class] <= max_live[class]);
                current.roll_back(counts);
                if index == 0 || (fits && !current.has_anti_dependence(section, instruction)) {
                    best = (start, index);
                }
                if best.0 <= cycle + max_stall {
                    break;
                }
            }
            in_order.advance(section, instruction);
            peak = [0, 1].map(|class| peak[class].max(in_order.counts[class]));
        }
        in_order.roll_back(counts);
        let (start, instruction) = (best.0, pending.remove(best.1).expect("the index is in range"));
        for liveness in [&mut current, &mut in_order] {
            liveness.advance(section, &instruction);
            liveness.undo_log.clear();
        }
        let (unit, cycles, latency) = C::get_timing(&instruction);
        instruction.writes().into_iter().for_each(|result| ready[result] = Some(start + latency));
        // Other instructions use a unit while this one is stalled, but divisions are too few to rely on that.
        let free = &mut free[unit as usize];
        *free = cycles + if unit == Unit::Divide { start } else { free.max(cycle) };
        cycle = (cycle + issue_interval).max(start - lookahead);
        section.instructions.push(instruction);
    }
}
