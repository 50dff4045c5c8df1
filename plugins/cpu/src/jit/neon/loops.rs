//! A function's prologue, loops and epilogue.

use super::encode::*;
use super::opcodes::{Code, OR_WORD};
use crate::buffer::CACHE_LINE;
use crate::frame;
use crate::jit::emitter::{Assembler, Emitter, Location, LoopKind};
use crate::jit::ir::{Instruction, Pointer};

/// `adr` of the instruction itself.
const ADDRESS_OF_SELF: u32 = 0x1000_0000;
/// `madd`, whose addend is where an addition has its shift.
const MULTIPLY_ADD: u32 = 0x9B00_0000;
/// `prfm` into L2, whose offset in words starts at bit 10.
const PREFETCH_L2: u32 = 0xF980_0002;

impl Emitter<Code> {
    /// Lists the registers that advance along a row, with the logarithms of their scales.
    fn list_induction_registers(&self) -> impl Iterator<Item = (X, u32)> + use<> {
        self.list_pointers().filter_map(|(_, register, shift)| register.zip(shift)).chain([(INDEX, 0)])
    }

    /// Saves or restores the callee-saved registers.
    fn access_callee_saved(&mut self, access: Access) {
        let general = self.list_pointers().filter_map(|(_, register, _)| register).filter(|&it| it >= 19);
        let saved = (8..16).map(|it| Register::Vector(it, 8)).chain(general.map(Register::General));
        saved.enumerate().for_each(|(index, register)| self.access(access, register, word(SCRATCH, index)));
    }

    /// Sets `register` to the column that is `distance` cells before the row's end.
    fn load_from_end(&mut self, register: X, distance: usize) {
        self.load(register, word(FRAME, frame::END));
        self.add_immediate(register, register, -(distance as i64));
    }

    fn encode_code(&mut self, code: Code, operands: &[Location]) {
        use Location::{Gather, Memory, Vector};
        match (code, operands) {
            (Code::Load(bytes), &[Vector(number, _), Memory(address)]) => {
                self.access_address(Access::Load, Register::Vector(number, bytes), address)
            }
            (Code::Store(bytes), &[Memory(address), Vector(number, _)]) => {
                self.access_address(Access::Store, Register::Vector(number, bytes), address)
            }
            (Code::Gather(bytes), &[Vector(result, _), Gather(table, offsets, _)]) => {
                self.gather(result, bytes, table, offsets)
            }
            (Code::Compute(word, _), &[Vector(result, _), Vector(a, _)]) => self.emit(word, &[result, a]),
            (Code::Compute(word, _), &[Vector(result, _), Vector(a, _), Vector(b, _)]) => {
                self.emit(word, &[result, a, b])
            }
            _ => unreachable!("{code:?} does not take {operands:?}"),
        }
    }
}

impl Assembler<Code> for Emitter<Code> {
    fn write_prologue(&mut self, constants: &[[u8; 64]]) {
        self.bytes.extend(constants.iter().flat_map(|constant| &constant[..self.config.bytes()]));
        self.entry = self.bytes.len();
        self.emit(ADDRESS_OF_SELF, &[CONSTANTS]);
        self.set_temp(self.entry as i64);
        self.emit(SUB, &[CONSTANTS, CONSTANTS, TEMP]);
        self.access_callee_saved(Access::Store);
        self.set_flush_to_zero(true);
        self.load(PREFETCH_STEP, word(FRAME, frame::PREFETCH + 2));
    }

    fn write_epilogue(&mut self) {
        self.set_flush_to_zero(false);
        self.access_callee_saved(Access::Load);
        self.emit(RETURN, &[]);
    }

    fn load_pointers(&mut self) {
        self.reset_column();
        for (rank, (pointer, register, shift)) in self.list_pointers().enumerate() {
            let (to, Pointer::Row(index, _) | Pointer::Word(index)) = (register.unwrap_or(RELOADED), pointer);
            self.load(to, word(FRAME, index));
            if let Pointer::Row(_, dy) = pointer {
                self.apply_shifted(ADD, [to, to, ROW], 3);
                self.load(to, (to, 8 * i64::from(dy)));
            }
            match (register, shift) {
                (None, _) => self.access(Access::Store, Register::General(to), spilled_pointer(rank)),
                (_, Some(shift)) => self.apply_shifted(ADD, [to, to, INDEX], shift),
                (_, None) => {}
            }
        }
        self.add_immediate(INDEX, ROW, 0);
    }

    fn write_row_loop(&mut self, body: impl FnOnce(&mut Self)) {
        let top = self.bytes.len();
        self.load_pointers();
        self.load(PREFETCH, word(FRAME, frame::PREFETCH));
        self.load(TEMP, word(FRAME, frame::PREFETCH + 1));
        self.apply_shifted(MULTIPLY_ADD, [PREFETCH, TEMP, ROW], PREFETCH);
        body(self);
        self.add_immediate(ROW, ROW, self.config.row_count as i64);
        self.emit(SUBS, &[ZERO, ROW, END_ROW]);
        self.jump_back(Condition::Lt, top);
    }

    fn reset_column(&mut self) {
        self.load(INDEX, word(FRAME, frame::START));
    }

    fn write_column_loop(&mut self, kind: LoopKind, body: impl FnOnce(&mut Self)) {
        let vectors = if kind == LoopKind::Unrolled { self.unroll_factor } else { 1 };
        let cells = vectors * self.config.lanes();
        self.load_from_end(LIMIT, if kind == LoopKind::Unrolled { cells } else { 1 });
        self.emit(SUBS, &[ZERO, INDEX, LIMIT]);
        self.jump_over(Condition::Gt, |a| {
            let top = a.bytes.len();
            (0..vectors).for_each(|line| {
                a.emit(PREFETCH_L2 | ((line * CACHE_LINE / 8) as u32) << 10, &[0, PREFETCH])
            });
            a.apply_shifted(ADD, [PREFETCH, PREFETCH, PREFETCH_STEP], vectors.ilog2());
            body(a);
            a.list_induction_registers()
                .for_each(|(it, shift)| a.add_immediate(it, it, (cells << shift) as i64));
            a.emit(SUBS, &[ZERO, INDEX, LIMIT]);
            a.jump_back(Condition::Le, top);
        });
    }

    fn shift_inwards(&mut self, body: impl FnOnce(&mut Self)) {
        self.load_from_end(TEMP, self.config.lanes());
        self.emit(SUBS, &[TEMP, TEMP, INDEX]);
        self.jump_over(Condition::Ge, |a| {
            a.list_induction_registers().for_each(|(it, shift)| a.apply_shifted(ADD, [it, it, TEMP], shift));
            body(a);
        });
    }

    fn copy(&mut self, to: Location, from: Location) {
        match (to, from) {
            (Location::Vector(to, _), Location::Vector(from, _)) => self.emit(OR_WORD, &[to, from, from]),
            (Location::Memory(_), _) => self.encode_code(Code::Store(self.config.bytes()), &[to, from]),
            _ => self.encode_code(Code::Load(self.config.bytes()), &[to, from]),
        }
    }

    fn encode(&mut self, instruction: &Instruction<Code>, operands: &[Location], _: Option<Location>) {
        match (instruction.code, instruction.immediate) {
            (Code::ConditionalCall, Some(immediate)) => self.write_conditional_call(operands, immediate),
            (code, _) => self.encode_code(code, operands),
        }
    }
}
