//! Encodes instructions as words, and resolves addresses to general-purpose registers.
//!
//! An address cannot have both an index and an offset, so a pointer in a register advances along its row. A spilled
//! pointer is stored for column 0.

use super::opcodes::Code;
use crate::frame;
use crate::jit::emitter::{CALLBACK_VECTOR_BYTES, Callbacks, Emitter};
use crate::jit::ir::{Address, Pointer};
use crate::jit::isa::Isa;

/// The number of a general-purpose register.
pub(super) type X = u32;

/// The four arguments stay in their registers.
pub(super) const FRAME: X = 0;
pub(super) const ROW: X = 1;
pub(super) const END_ROW: X = 2;
pub(super) const SCRATCH: X = 3;
/// The column; before a row's loops, the row.
pub(super) const INDEX: X = 4;
/// The last column at which an iteration may start.
pub(super) const LIMIT: X = 5;
/// The next cache line to prefetch, and its advance for each vector.
pub(super) const PREFETCH: X = 6;
pub(super) const PREFETCH_STEP: X = 7;
pub(super) const CONSTANTS: X = 8;
/// A pointer that is reloaded from scratch memory.
pub(super) const RELOADED: X = 16;
/// Any load or store may clobber it.
pub(super) const TEMP: X = 17;
pub(super) const ZERO: X = 31;
/// The meaning of the same number as the base of an address, and in [`Emitter::add_immediate`].
pub(super) const STACK: X = 31;
/// Some systems reserve `x18`.
const POINTER_REGISTERS: [X; 17] = [9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];

/// Operations on general-purpose registers, for [`Emitter::apply_shifted`].
pub(super) const ADD: u32 = 0x8B00_0000;
pub(super) const SUB: u32 = 0xCB00_0000;
pub(super) const SUBS: u32 = 0xEB00_0000;
pub(super) const RETURN: u32 = 0xD65F_03C0;

/// A signed condition code. Flipping its lowest bit negates it.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    Ne = 1,
    Ge = 10,
    Lt = 11,
    Gt = 12,
    Le = 13,
}

/// The register of a load or a store.
#[derive(Clone, Copy)]
pub(super) enum Register {
    General(X),
    /// A vector register's number, and how many of its low bytes are moved.
    Vector(u32, usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Store,
    Load,
}

/// Returns the base and the offset of the 8-byte word with `index` from `base`.
pub(super) fn word(base: X, index: usize) -> (X, i64) {
    (base, 8 * index as i64)
}

pub(super) fn spilled_pointer(rank: usize) -> (X, i64) {
    word(SCRATCH, Code::RESERVED_WORDS + rank)
}

/// Returns the unconditional jump from the offset `from` to the offset `to`.
pub(super) fn encode_jump(from: usize, to: usize) -> u32 {
    0x1400_0000 | (to.wrapping_sub(from) / 4) as u32 & 0x03FF_FFFF
}

impl Emitter<Code> {
    /// Lists each pointer with its register unless it is spilled, and the logarithm of its scale unless it is a table.
    pub(super) fn list_pointers(&self) -> impl Iterator<Item = (Pointer, Option<X>, Option<u32>)> + use<> {
        let mut registers = POINTER_REGISTERS.into_iter();
        self.pointers.clone().into_iter().map(move |(pointer, scale)| {
            // The pointer to `y` is indexed by the row, so it cannot advance with the columns.
            let register = if pointer == Pointer::Word(frame::ROWS) { None } else { registers.next() };
            (pointer, register, scale.checked_ilog2())
        })
    }

    /// Returns the register that points at the current index of `pointer`, after reloading it if it is spilled.
    pub(super) fn resolve_pointer(&mut self, pointer: Pointer) -> X {
        let rank = self.pointers.get_index_of(&pointer).expect("every pointer is listed");
        let (_, register, shift) = self.list_pointers().nth(rank).expect("every pointer has a rank");
        if register.is_none() && self.reloaded.replace(pointer) != Some(pointer) {
            self.load(RELOADED, spilled_pointer(rank));
            shift.into_iter().for_each(|shift| self.apply_shifted(ADD, [RELOADED, RELOADED, INDEX], shift));
        }
        register.unwrap_or(RELOADED)
    }

    /// Loads or stores `register` at `address`.
    pub(super) fn access_address(&mut self, access: Access, register: Register, address: Address) {
        let base_and_offset = match address {
            Address::Indexed { pointer, offset, .. } => (self.resolve_pointer(pointer), offset.into()),
            Address::Scratch(slot) | Address::Carried(slot) => {
                (SCRATCH, self.get_scratch_offset(slot) as i64)
            }
            Address::Constant(index) => (CONSTANTS, (index * self.config.bytes()) as i64),
            Address::Stack(slot) => (STACK, (slot * CALLBACK_VECTOR_BYTES) as i64),
            Address::Frame(index) => word(FRAME, index),
            Address::Gather(..) => unreachable!("the allocator has assigned the offsets a register"),
        };
        self.access(access, register, base_and_offset);
    }

    /// Emits `word` with up to three `registers`: the result, then the operands.
    pub(super) fn emit(&mut self, word: u32, registers: &[u32]) {
        let word = registers.iter().zip([0, 5, 16]).fold(word, |word, (register, at)| word | register << at);
        self.bytes.extend(word.to_le_bytes());
    }

    /// Emits `operation` on `registers`, of which the last is shifted left by `shift`.
    pub(super) fn apply_shifted(&mut self, operation: u32, registers: [X; 3], shift: u32) {
        self.emit(operation | shift << 10, &registers);
    }

    /// Sets `to` to `from + value`, where `value` has at most 12 bits and a sign.
    pub(super) fn add_immediate(&mut self, to: X, from: X, value: i64) {
        assert!(value.abs() < 1 << 12, "{value} does not fit an instruction");
        let operation = if value < 0 { 0xD100_0000 } else { 0x9100_0000 };
        self.emit(operation | (value.unsigned_abs() as u32) << 10, &[to, from]);
    }

    /// Sets [`TEMP`] to `value`, which has at most 32 bits and a sign.
    pub(super) fn set_temp(&mut self, value: i64) {
        let (movn, movz, movk) = (0x9280_0000, 0xD280_0000, 0xF2A0_0000);
        let (operation, low) = if value < 0 { (movn, !value) } else { (movz, value) };
        self.emit(operation, &[TEMP, u32::from(low as u16)]);
        if low >> 16 != 0 {
            self.emit(movk, &[TEMP, u32::from((value >> 16) as u16)]);
        }
    }

    pub(super) fn load(&mut self, register: X, from: (X, i64)) {
        self.access(Access::Load, Register::General(register), from);
    }

    /// Loads or stores `register` at `offset` bytes from `base`.
    pub(super) fn access(&mut self, access: Access, register: Register, (base, offset): (X, i64)) {
        let (kind, number, bytes) = match register {
            Register::General(number) => (0x3800_0000, number, 8),
            Register::Vector(number, bytes) => (0x3C00_0000, number, bytes as i64),
        };
        let size = bytes.ilog2();
        let word = kind | (size % 4) << 30 | (size / 4) << 23 | u32::from(access == Access::Load) << 22;
        if offset % bytes == 0 && (0..1 << 12).contains(&(offset / bytes)) {
            self.emit(word | 1 << 24 | ((offset / bytes) as u32) << 10, &[number, base]);
        } else if (-256..256).contains(&offset) {
            self.emit(word | (offset as u32 & 0x1FF) << 12, &[number, base]);
        } else {
            self.set_temp(offset);
            self.emit(word | 0x0020_6800, &[number, base, TEMP]);
        }
    }

    /// Loads into `result` a cell of `bytes` bytes from `table` for each 4-byte lane of `offsets`, another register.
    pub(super) fn gather(&mut self, result: u32, bytes: usize, table: Pointer, offsets: u32) {
        let (umov, ld1) =
            (0x0E04_3C00, [0x0D40_0000, 0x0D40_4000, 0x0D40_8000, 0x0D40_8400][bytes.ilog2() as usize]);
        let table = self.resolve_pointer(table);
        for lane in 0..self.config.lanes() as u32 {
            self.emit(umov | lane << 19, &[TEMP, offsets]);
            self.emit(ADD, &[TEMP, table, TEMP]);
            match lane * bytes as u32 {
                // This clears the other lanes, which breaks the dependence on the register's old value.
                0 => self.access(Access::Load, Register::Vector(result, bytes), (TEMP, 0)),
                at => self.emit(ld1 | (at / 8) << 30 | (at % 8) << 10, &[result, TEMP]),
            }
        }
    }

    /// Emits a branch by `words` on `condition`. Its range is only 2^18 words.
    fn branch(&mut self, condition: u32, words: i32) {
        self.emit(0x5400_0000 | (words as u32 & 0x7_FFFF) << 5 | condition, &[]);
    }

    /// Emits a jump on `condition` to the earlier offset `target`, at any distance.
    pub(super) fn jump_back(&mut self, condition: Condition, target: usize) {
        let words = (self.bytes.len() - target) / 4;
        if words <= 1 << 18 {
            return self.branch(condition as u32, -(words as i32));
        }
        self.branch(condition as u32 ^ 1, 2);
        self.emit(encode_jump(self.bytes.len(), target), &[]);
    }

    /// Emits a jump on `condition` past what `body` writes.
    pub(super) fn jump_over(&mut self, condition: Condition, body: impl FnOnce(&mut Self)) {
        self.reserve_jump(condition);
        let end = self.bytes.len();
        body(self);
        self.patch_jump(end);
    }

    /// Emits a jump on `condition` whose target [`Callbacks::patch_jump`] sets.
    pub(super) fn reserve_jump(&mut self, condition: Condition) {
        self.branch(condition as u32 ^ 1, 2);
        self.emit(0, &[]);
    }
}
