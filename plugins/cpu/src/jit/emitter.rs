//! The state of a function while its bytes are written, and the trait that encodes it for an instruction set.
//!
//! Scratch memory holds the [reserved words](Isa::RESERVED_WORDS), then one word for each pointer in case it gets no
//! register, and from the next cache line vectors: values that pass between sections, then spills.
//!
//! The function's return is followed by cold code: a trampoline that saves the registers which a callback may clobber,
//! and for each conditional call a stub that passes its two vectors on the stack.

use std::marker::PhantomData;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::config::VectorConfig;
use super::ir::{Address, Instruction, Pointer, Width};
use super::isa::Isa;
use crate::buffer::CACHE_LINE;

/// The distance between the two vectors that a callback receives.
pub(super) const CALLBACK_VECTOR_BYTES: usize = 64;

/// An operand after register allocation.
#[derive(Debug, Clone, Copy)]
pub(super) enum Location {
    Vector(u32, Width),
    Mask(u32),
    Memory(Address),
    /// A pointer plus the byte offset in each lane of a vector register.
    Gather(Pointer, u32, Width),
}

/// The two loops along a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoopKind {
    /// Runs while all of its vectors fit.
    Unrolled,
    /// Runs while any column is left.
    Remainder,
}

/// A conditional call whose stub is not written yet.
pub(super) struct CallSite {
    /// The offset of the instruction after the branch.
    pub return_offset: usize,
    /// The result and the operand.
    pub vectors: [Location; 2],
    pub callback: Address,
    pub immediate: u8,
}

pub(super) struct Emitter<C> {
    pub config: VectorConfig,
    pub unroll_factor: usize,
    /// The constants, then from the offset `entry` the code.
    pub bytes: Vec<u8>,
    pub entry: usize,
    /// The pointers by descending use, so the first get registers. Each has its index's scale, or 0 for a table.
    pub pointers: IndexMap<Pointer, u8, FxBuildHasher>,
    /// The pointer that this section last reloaded into the temporary register.
    pub reloaded: Option<Pointer>,
    call_sites: Vec<CallSite>,
    isa: PhantomData<C>,
}

/// Encodes one function. General-purpose registers are the implementation's concern.
pub(super) trait Assembler<C> {
    /// Writes `constants`, sets the entry point, and writes the prologue.
    fn write_prologue(&mut self, constants: &[[u8; 64]]);

    fn write_epilogue(&mut self);

    /// Loads the pointers of the current row, and sets the index to its number.
    fn load_pointers(&mut self);

    /// Writes the loop over rows, which loads the pointers before `body`.
    fn write_row_loop(&mut self, body: impl FnOnce(&mut Self));

    /// Sets the index to the first column.
    fn reset_column(&mut self);

    fn write_column_loop(&mut self, kind: LoopKind, body: impl FnOnce(&mut Self));

    /// Shifts a vector that would overrun the row inwards so that it ends with it, and only in that case runs `body`.
    fn shift_inwards(&mut self, body: impl FnOnce(&mut Self));

    /// Moves, loads or stores a whole register.
    fn copy(&mut self, to: Location, from: Location);

    /// Encodes `instruction`, whose result is the first of `operands`.
    fn encode(&mut self, instruction: &Instruction<C>, operands: &[Location], mask: Option<Location>);
}

/// Encodes the branches and the cold code of conditional calls.
pub(super) trait Callbacks {
    /// Writes an unresolved jump that is taken if any lane of `condition` is true.
    fn jump_if_any(&mut self, condition: Location);

    /// Makes the jump that ends at the offset `end` go to the next instruction that is written.
    fn patch_jump(&mut self, end: usize);

    fn write_trampoline(&mut self);

    /// Writes the stub of `site`, which calls the offset `trampoline`.
    fn write_stub(&mut self, site: CallSite, trampoline: usize);
}

impl<C: Isa> Emitter<C>
where
    Self: Callbacks,
{
    pub fn new(config: VectorConfig, unroll_factor: usize, pointers: Vec<(Pointer, u8)>) -> Self {
        let (pointers, (bytes, call_sites, isa)) = (IndexMap::from_iter(pointers), Default::default());
        Self { config, unroll_factor, bytes, entry: 0, pointers, reloaded: None, call_sites, isa }
    }

    /// Returns the offset in scratch memory of the vector `slot`.
    pub fn get_scratch_offset(&self, slot: usize) -> usize {
        (8 * (C::RESERVED_WORDS + self.pointers.len())).next_multiple_of(CACHE_LINE)
            + slot * self.config.bytes()
    }

    /// Writes the hot part of a [conditional call](Isa::CONDITIONAL_CALL) with `operands` and `immediate`.
    pub fn write_conditional_call(&mut self, operands: &[Location], immediate: u8) {
        let &[result, condition, operand, Location::Memory(callback)] = operands else {
            unreachable!("a conditional call does not take {operands:?}")
        };
        self.jump_if_any(condition);
        let (return_offset, vectors) = (self.bytes.len(), [result, operand]);
        self.call_sites.push(CallSite { return_offset, vectors, callback, immediate });
    }

    /// Writes the trampoline and the stubs, if there is any conditional call.
    pub fn write_cold_code(&mut self) {
        let trampoline = self.bytes.len();
        if !self.call_sites.is_empty() {
            self.write_trampoline();
        }
        for site in std::mem::take(&mut self.call_sites) {
            self.patch_jump(site.return_offset);
            self.write_stub(site, trampoline);
        }
    }
}
