//! Writes the loops around a kernel's sections:
//!
//! ```text
//! per-call section
//! for each row:
//!     load the row's pointers; per-row section; load the pinned invariants; warm-up section
//!     while the unrolled vectors fit: unrolled section
//!     while any column is left: shift inwards to end with the row, and if so warm up again; per-vector section
//! ```

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::allocate::{Allocator, RESERVED_REGISTERS, measure_pressure};
use super::config::VectorConfig;
use super::emitter::{Assembler, Callbacks, Emitter, Location, LoopKind};
use super::ir::{Address, MachineKernel, Operand, Section, Width};
use super::isa::Isa;

/// In AVX2, the cells that jammed rows share could fill every register. Every row uses every invariant, so pinning the
/// most used of those saves more loads.
const MIN_PINNED: u32 = 5;

/// Returns the distinct `items`, most frequent first.
fn sort_by_frequency<T: Copy + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut counts = FxHashMap::<T, usize>::default();
    let mut distinct =
        Vec::from_iter(items.filter(|&it| *counts.entry(it).and_modify(|n| *n += 1).or_insert(1) == 1));
    distinct.sort_by_key(|item| Reverse(counts[item]));
    distinct
}

fn list_addresses<C>(section: &Section<C>) -> impl Iterator<Item = Address> {
    let get_address = |it: &Operand| if let Operand::Memory(address) = *it { Some(address) } else { None };
    section.instructions.iter().flat_map(move |instruction| {
        let homes = instruction.reads().filter_map(|value| section.values[value].home);
        instruction.operands.iter().filter_map(get_address).chain(homes)
    })
}

/// Encodes `kernel` for `config`, and returns its code and the bytes of scratch memory that it needs.
pub(super) fn assemble<C: Isa>(kernel: MachineKernel<C>, config: VectorConfig) -> (Emitter<C>, usize)
where
    Emitter<C>: Assembler<C> + Callbacks,
{
    let [per_call, per_row, per_vector, unrolled, warm_up] = &kernel.sections;
    let has_gathers = |section| list_addresses(section).any(|it| matches!(it, Address::Gather(..)));
    let pointers = kernel.sections.iter().flat_map(list_addresses).filter_map(|address| match address {
        Address::Indexed { pointer, scale, .. } => Some((pointer, scale)),
        Address::Gather(pointer, ..) => Some((pointer, 0)),
        _ => None,
    });
    let register_count = config.count_registers(kernel.sections.iter().any(has_gathers));
    let reads = per_vector.instructions.iter().flat_map(|it| it.reads()).map(|it| per_vector.values[it]);
    let mut pinned = sort_by_frequency(reads.filter(|info| info.is_invariant()).filter_map(|info| info.home));
    let pressure = measure_pressure(per_vector).max(measure_pressure(unrolled)).max(3);
    let is_contended = config.has_few_registers() && config.row_count > 1 && !per_vector.allows_spills;
    let free_count = register_count.saturating_sub(pressure + RESERVED_REGISTERS);
    pinned.truncate(free_count.max(if is_contended { MIN_PINNED } else { 0 }) as usize);

    let mut emitter = Emitter::new(config, kernel.unroll_factor, sort_by_frequency(pointers));
    let mut slot_count = kernel.scratch_slots;
    let mut write = |a: &mut Emitter<C>, section, pinned: &[Address]| {
        // A section may be the target of a jump.
        a.reloaded = None;
        slot_count = slot_count.max(Allocator::run(a, section, register_count, pinned, kernel.scratch_slots));
    };
    emitter.write_prologue(&kernel.constants);
    // A gather at constant indices needs its table before the first row.
    if has_gathers(per_call) {
        emitter.load_pointers();
    }
    write(&mut emitter, per_call, &[]);
    emitter.write_row_loop(|a| {
        write(a, per_row, &[]);
        for (&address, register) in pinned.iter().zip(register_count - pinned.len() as u32..) {
            a.copy(Location::Vector(register, Width::Full), Location::Memory(address));
        }
        a.reset_column();
        write(a, warm_up, &pinned);
        if !unrolled.instructions.is_empty() {
            a.write_column_loop(LoopKind::Unrolled, |a| write(a, unrolled, &pinned));
        }
        a.write_column_loop(LoopKind::Remainder, |a| {
            a.shift_inwards(|a| write(a, warm_up, &pinned));
            write(a, per_vector, &pinned);
        });
    });
    emitter.write_epilogue();
    emitter.write_cold_code();
    let scratch_bytes = emitter.get_scratch_offset(slot_count);
    (emitter, scratch_bytes)
}
