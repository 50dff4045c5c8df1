//! A function's prologue, loops and epilogue.

use iced_x86::Code;
use iced_x86::Register::{self, K0, R15, RAX, RBX, RDI, RDX, RSI};

use super::calls::MXCSR_VALUES;
use super::encode::Local::*;
use super::encode::{Argument, POINTER_REGISTERS, indexed, local, spilled_pointer, word};
use super::opcodes;
use crate::buffer::CACHE_LINE;
use crate::frame;
use crate::jit::emitter::{Assembler, Emitter, Location, LoopKind};
use crate::jit::ir::{Instruction, Pointer};
use crate::jit::isa::Isa;
use crate::target::Variant;

const CALLEE_SAVED: [Register; 6] = [RBX, Register::RBP, Register::R12, Register::R13, Register::R14, R15];
/// A gather clobbers its mask, so AVX-512 reserves the last mask register for it, and AVX2 the last vector register.
const GATHER_MASK: Register = Register::K7;
const GATHER_VECTOR: Argument = Argument::Register(Register::YMM15);

impl Assembler<Code> for Emitter<Code> {
    fn write_prologue(&mut self, constants: &[[u8; 64]]) {
        self.bytes = [constants.as_flattened(), MXCSR_VALUES.map(u64::to_le_bytes).as_flattened()].concat();
        self.entry = self.bytes.len();
        self.set_flush_to_zero(true);
        self.push_registers(&CALLEE_SAVED);
        self.load(RAX, word(RDI, frame::PREFETCH + 2));
        self.store(local(PrefetchStep), RAX);
        self.apply(Code::Shl_rm64_imm8, RAX, Argument::Imm8(self.unroll_factor.ilog2() as u8));
        self.store(local(UnrolledPrefetchStep), RAX);
        self.load(RAX, word(RDI, frame::END));
        for (variable, register) in [(Frame, RDI), (Row, RSI), (EndRow, RDX), (EndColumn, RAX)] {
            self.store(local(variable), register);
        }
        for (variable, vectors) in [(LastSingle, 1), (LastUnrolled, self.unroll_factor - 1)] {
            self.apply(Code::Sub_rm64_imm32, RAX, Argument::Imm32((vectors * self.config.lanes()) as i32));
            self.store(local(variable), RAX);
        }
    }

    fn write_epilogue(&mut self) {
        if self.config.variant == Variant::Streaming {
            self.emit(Code::Sfence, &[]);
        }
        self.emit(Code::VEX_Vzeroupper, &[]);
        self.set_flush_to_zero(false);
        self.pop_registers(&CALLEE_SAVED);
        self.emit(Code::Retnq, &[]);
    }

    fn load_pointers(&mut self) {
        self.load(RAX, local(Frame));
        self.load(RDX, local(Row));
        // Spilled pointers come first, and pass through the first pointer's register.
        for (rank, (pointer, _)) in self.pointers.clone().into_iter().enumerate().rev() {
            let register = POINTER_REGISTERS.get(rank).copied().unwrap_or(RBX);
            let (Pointer::Row(index, _) | Pointer::Word(index)) = pointer;
            self.load(register, word(RAX, index));
            if let Pointer::Row(_, dy) = pointer {
                self.load(register, indexed(register, RDX, 8, 8 * dy));
            }
            if rank >= POINTER_REGISTERS.len() {
                self.store(spilled_pointer(rank), register);
            }
        }
    }

    fn write_row_loop(&mut self, body: impl FnOnce(&mut Self)) {
        let top = self.bytes.len();
        self.load_pointers();
        self.load(R15, word(RAX, frame::PREFETCH + 1));
        self.apply(Code::Imul_r64_rm64, R15, Argument::Register(RDX));
        self.apply(Code::Add_r64_rm64, R15, word(RAX, frame::PREFETCH));
        body(self);
        self.load(RDX, local(Row));
        self.apply(Code::Add_rm64_imm32, RDX, Argument::Imm32(self.config.row_count as i32));
        self.store(local(Row), RDX);
        self.apply(Code::Cmp_r64_rm64, RDX, local(EndRow));
        self.jump(Code::Jl_rel32_64, top);
    }

    fn reset_column(&mut self) {
        self.load(RDX, local(Frame));
        self.load(RDX, word(RDX, frame::START));
    }

    fn write_column_loop(&mut self, kind: LoopKind, body: impl FnOnce(&mut Self)) {
        let (limit, [exit, repeat], vectors) = match kind {
            LoopKind::Unrolled => (LastUnrolled, [Code::Jg_rel32_64, Code::Jle_rel32_64], self.unroll_factor),
            LoopKind::Remainder => (EndColumn, [Code::Jge_rel32_64, Code::Jl_rel32_64], 1),
        };
        self.apply(Code::Cmp_r64_rm64, RDX, local(limit));
        self.jump_over(exit, |a| {
            let (top, step) = (a.bytes.len(), if vectors > 1 { UnrolledPrefetchStep } else { PrefetchStep });
            (0..vectors).for_each(|line| a.emit(Code::Prefetcht1_m8, &[word(R15, line * CACHE_LINE / 8)]));
            a.apply(Code::Add_r64_rm64, R15, local(step));
            body(a);
            a.apply(Code::Add_rm64_imm32, RDX, Argument::Imm32((vectors * a.config.lanes()) as i32));
            a.apply(Code::Cmp_r64_rm64, RDX, local(limit));
            a.jump(repeat, top);
        });
    }

    fn shift_inwards(&mut self, body: impl FnOnce(&mut Self)) {
        self.apply(Code::Cmp_r64_rm64, RDX, local(LastSingle));
        self.jump_over(Code::Jle_rel32_64, |a| {
            a.load(RDX, local(LastSingle));
            body(a);
        });
    }

    fn copy(&mut self, to: Location, from: Location) {
        let code = match to {
            Location::Memory(_) => Code::get_store(self.config, matches!(from, Location::Mask(_))),
            Location::Mask(_) => Code::VEX_Kmovq_kr_km64,
            _ => self.config.choose(opcodes::LOAD),
        };
        let arguments = [to, from].map(|location| self.resolve(location));
        self.emit(code, &arguments);
    }

    fn encode(&mut self, instruction: &Instruction<Code>, operands: &[Location], mask: Option<Location>) {
        if let (Code::CONDITIONAL_CALL, Some(immediate)) = (instruction.code, instruction.immediate) {
            return self.write_conditional_call(operands, immediate);
        }
        let mut arguments = Vec::from_iter(operands.iter().map(|&location| self.resolve(location)));
        let mask = match (operands, mask.map(|mask| self.resolve(mask))) {
            ([_, Location::Gather(..)], _) if self.config.has_masks() => {
                self.emit(Code::VEX_Kxnorq_kr_kr_kr, &[GATHER_MASK, K0, K0].map(Argument::Register));
                GATHER_MASK
            }
            ([_, Location::Gather(..)], _) => {
                self.emit(Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256, &[GATHER_VECTOR; 3]);
                arguments.push(GATHER_VECTOR);
                Register::None
            }
            (_, Some(Argument::Register(mask))) => mask,
            _ => Register::None,
        };
        arguments.extend(instruction.immediate.map(Argument::Imm8));
        self.emit_masked(instruction.code, &arguments, mask);
    }
}
