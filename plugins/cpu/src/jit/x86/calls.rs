//! The boundary between generated code and Rust: MXCSR, and the calling convention of callbacks.

use iced_x86::Register::{R8, R9, R10, R11, RAX, RBP, RCX, RDI, RDX, RIP, RSI, RSP};
use iced_x86::{Code, Register};

use super::encode::{Argument, word};
use crate::jit::allocate::MASK_REGISTERS;
use crate::jit::emitter::{Assembler, CALLBACK_VECTOR_BYTES, CallSite, Callbacks, Emitter, Location};
use crate::jit::ir::{Address, Width};

/// The default MXCSR with every status flag raised. Raising a flag that `ldmxcsr` has cleared stalls Intel's cores.
const DEFAULT_MXCSR: u64 = 0x1FBF;
const FLUSH_TO_ZERO: u64 = 0x8000;
/// The constant that [`Emitter::set_flush_to_zero`] reads, which must directly precede the entry point.
pub(super) const MXCSR_VALUES: [u64; 8] = [DEFAULT_MXCSR, DEFAULT_MXCSR | FLUSH_TO_ZERO, 0, 0, 0, 0, 0, 0];
/// The general-purpose registers that the trampoline saves. The stubs save `rax` and `rdx`.
const TRAMPOLINE_SAVED: [Register; 8] = [RCX, RSI, RDI, R8, R9, R10, R11, RBP];

fn stack_slot(index: usize) -> Location {
    Location::Memory(Address::Stack(index))
}

impl Callbacks for Emitter<Code> {
    fn jump_if_any(&mut self, condition: Location) {
        let test = match (self.config.has_masks(), self.config.lanes()) {
            (true, 16) => Code::VEX_Kortestw_kr_kr,
            (true, _) => Code::VEX_Kortestb_kr_kr,
            (false, _) => Code::VEX_Vtestps_ymm_ymmm256,
        };
        let condition = self.resolve(condition);
        self.emit(test, &[condition; 2]);
        self.jump(Code::Jne_rel32_64, 0);
    }

    fn patch_jump(&mut self, end: usize) {
        let distance = (self.bytes.len() - end) as u32;
        self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }

    /// Writes the function that calls `rax` with the stub's vectors, the lane count and `rdx`.
    fn write_trampoline(&mut self) {
        let vectors = (0..self.config.count_registers(false)).map(|it| Location::Vector(it, Width::Full));
        let masks = (0..MASK_REGISTERS).filter(|_| self.config.has_masks()).map(Location::Mask);
        let saved = Vec::from_iter(vectors.chain(masks).enumerate());
        self.push_registers(&TRAMPOLINE_SAVED);
        self.load(RBP, Argument::Register(RSP));
        // The return address, `rdx` and `rax` lie between those registers and the vectors.
        self.apply(Code::Lea_r64_m, RDI, word(RSP, TRAMPOLINE_SAVED.len() + 3));
        self.apply(Code::Mov_rm64_imm32, RSI, Argument::Imm32(self.config.lanes() as i32));
        self.apply(Code::Sub_rm64_imm32, RSP, Argument::Imm32((saved.len() * CALLBACK_VECTOR_BYTES) as i32));
        self.apply(Code::And_rm64_imm32, RSP, Argument::Imm32(-(CALLBACK_VECTOR_BYTES as i32)));
        saved.iter().for_each(|&(slot, register)| self.copy(stack_slot(slot), register));
        self.emit(Code::VEX_Vzeroupper, &[]);
        self.set_flush_to_zero(false);
        self.emit(Code::Call_rm64, &[Argument::Register(RAX)]);
        self.set_flush_to_zero(true);
        saved.iter().for_each(|&(slot, register)| self.copy(register, stack_slot(slot)));
        self.load(RSP, Argument::Register(RBP));
        self.pop_registers(&TRAMPOLINE_SAVED);
        self.emit(Code::Retnq, &[]);
    }

    fn write_stub(&mut self, site: CallSite, trampoline: usize) {
        let frame_bytes = Argument::Imm32(2 * CALLBACK_VECTOR_BYTES as i32);
        self.apply(Code::Sub_rm64_imm32, RSP, frame_bytes);
        (0..2).for_each(|slot| self.copy(stack_slot(slot), site.vectors[slot]));
        self.push_registers(&[RAX, RDX]);
        let callback = self.resolve(Location::Memory(site.callback));
        self.load(RAX, callback);
        self.apply(Code::Mov_rm64_imm32, RDX, Argument::Imm32(site.immediate.into()));
        self.jump(Code::Call_rel32_64, trampoline);
        self.pop_registers(&[RAX, RDX]);
        self.copy(site.vectors[0], stack_slot(0));
        self.apply(Code::Add_rm64_imm32, RSP, frame_bytes);
        self.jump(Code::Jmp_rel32_64, site.return_offset);
    }
}

impl Emitter<Code> {
    /// Enables or disables flush-to-zero, if the function uses it. Rust calls in the default mode, so none is saved.
    pub(super) fn set_flush_to_zero(&mut self, is_enabled: bool) {
        if self.config.flushes_subnormals {
            let index = self.entry / 8 - MXCSR_VALUES.len() + usize::from(is_enabled);
            self.emit(Code::VEX_Vldmxcsr_m32, &[word(RIP, index)]);
        }
    }

    pub(super) fn push_registers(&mut self, registers: &[Register]) {
        registers.iter().for_each(|&it| self.emit(Code::Push_r64, &[Argument::Register(it)]));
    }

    /// Reverses [`Self::push_registers`].
    pub(super) fn pop_registers(&mut self, registers: &[Register]) {
        registers.iter().rev().for_each(|&it| self.emit(Code::Pop_r64, &[Argument::Register(it)]));
    }
}
