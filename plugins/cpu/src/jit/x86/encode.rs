//! Encodes instructions as bytes, and resolves addresses to general-purpose registers.
//!
//! | register | holds |
//! |---|---|
//! | `rcx` | the scratch memory, whose reserved words are the [`Local`]s |
//! | `rdx` | the column; before a row's loops, the row |
//! | `rax` | the frame; in a row's loops, a pointer that is reloaded from scratch memory |
//! | `rbx rbp rsi rdi r8`-`r14` | pointers |
//! | `r15` | the next cache line to prefetch |

use iced_x86::Register::{self, RAX, RCX, RDX, RIP, RSP};
use iced_x86::{Code, Encoder, Instruction, MemoryOperand, OpKind};

use crate::jit::emitter::{CALLBACK_VECTOR_BYTES, Callbacks, Emitter, Location};
use crate::jit::ir::{Address, Pointer, Width};
use crate::jit::isa::Isa;

pub(super) const POINTER_REGISTERS: [Register; 11] = {
    use Register::*;
    [RBX, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14]
};

/// The loops' variables in scratch memory.
#[derive(Clone, Copy)]
pub(super) enum Local {
    Frame,
    Row,
    EndRow,
    EndColumn,
    /// The last column at which one vector fits, and at which the unrolled vectors do.
    LastSingle,
    LastUnrolled,
    /// The advance of the prefetch address for one vector, and for the unrolled vectors.
    PrefetchStep,
    UnrolledPrefetchStep,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Argument {
    Register(Register),
    Memory(MemoryOperand),
    Imm8(u8),
    Imm32(i32),
}

/// Returns the 8-byte word with `index` from `base`.
pub(super) fn word(base: Register, index: usize) -> Argument {
    Argument::Memory(MemoryOperand::with_base_displ(base, 8 * index as i64))
}

pub(super) fn local(local: Local) -> Argument {
    word(RCX, local as usize)
}

pub(super) fn spilled_pointer(rank: usize) -> Argument {
    word(RCX, Code::RESERVED_WORDS + rank)
}

pub(super) fn indexed(base: Register, index: Register, scale: u8, offset: i32) -> Argument {
    let (scale, size) = (scale.into(), u32::from(offset != 0));
    Argument::Memory(MemoryOperand::with_base_index_scale_displ_size(base, index, scale, offset.into(), size))
}

impl Emitter<Code> {
    fn get_vector_register(&self, number: u32, width: Width) -> Register {
        match if let Width::Low(bytes) = width { bytes } else { self.config.bytes() } {
            64 => Register::ZMM0 + number,
            32 => Register::YMM0 + number,
            _ => Register::XMM0 + number,
        }
    }

    /// Returns the register that holds `pointer`, after reloading it if it is spilled.
    fn resolve_pointer(&mut self, pointer: Pointer) -> Register {
        let rank = self.pointers.get_index_of(&pointer).expect("every pointer is listed");
        if rank >= POINTER_REGISTERS.len() && self.reloaded.replace(pointer) != Some(pointer) {
            self.load(RAX, spilled_pointer(rank));
        }
        POINTER_REGISTERS.get(rank).copied().unwrap_or(RAX)
    }

    /// Converts `location` to an operand, after loading the base register that it needs.
    pub(super) fn resolve(&mut self, location: Location) -> Argument {
        use {Address::*, Location::Memory};
        match location {
            Location::Vector(number, width) => Argument::Register(self.get_vector_register(number, width)),
            Location::Mask(number) => Argument::Register(Register::K1 + number),
            Location::Gather(pointer, number, width) => {
                indexed(self.resolve_pointer(pointer), self.get_vector_register(number, width), 1, 0)
            }
            Memory(Indexed { pointer, scale, offset }) => {
                indexed(self.resolve_pointer(pointer), RDX, scale, offset)
            }
            Memory(Scratch(slot) | Carried(slot)) => word(RCX, self.get_scratch_offset(slot) / 8),
            Memory(Constant(index)) => word(RIP, 8 * index),
            Memory(Stack(slot)) => word(RSP, slot * CALLBACK_VECTOR_BYTES / 8),
            Memory(Frame(index)) => {
                self.reloaded = None;
                self.load(RAX, local(Local::Frame));
                word(RAX, index)
            }
            Memory(Gather(..)) => unreachable!("the allocator has assigned the offsets a register"),
        }
    }

    /// Emits `code` with the operands `register` and `argument`.
    pub(super) fn apply(&mut self, code: Code, register: Register, argument: Argument) {
        self.emit(code, &[Argument::Register(register), argument]);
    }

    pub(super) fn load(&mut self, register: Register, from: Argument) {
        self.apply(Code::Mov_r64_rm64, register, from);
    }

    pub(super) fn store(&mut self, to: Argument, register: Register) {
        self.emit(Code::Mov_rm64_r64, &[to, Argument::Register(register)]);
    }

    pub(super) fn emit(&mut self, code: Code, arguments: &[Argument]) {
        self.emit_masked(code, arguments, Register::None);
    }

    pub(super) fn emit_masked(&mut self, code: Code, arguments: &[Argument], mask: Register) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        instruction.set_op_mask(mask);
        for (&argument, position) in arguments.iter().zip(0..) {
            let kind = match argument {
                Argument::Register(register) => {
                    instruction.set_op_register(position, register);
                    OpKind::Register
                }
                Argument::Memory(memory) => {
                    instruction.set_memory_base(memory.base);
                    instruction.set_memory_index(memory.index);
                    instruction.set_memory_index_scale(memory.scale);
                    instruction.set_memory_displacement64(memory.displacement as u64);
                    instruction.set_memory_displ_size(if memory.base == RIP { 8 } else { memory.displ_size });
                    OpKind::Memory
                }
                Argument::Imm8(value) => {
                    instruction.set_immediate8(value);
                    OpKind::Immediate8
                }
                Argument::Imm32(value) => {
                    instruction.set_immediate32to64(value.into());
                    OpKind::Immediate32to64
                }
            };
            instruction.set_op_kind(position, kind);
        }
        self.append(&instruction);
    }

    fn append(&mut self, instruction: &Instruction) {
        let (mut encoder, offset) = (Encoder::new(64), self.bytes.len() as u64);
        encoder.set_buffer(std::mem::take(&mut self.bytes));
        if let Err(error) = encoder.encode(instruction, offset) {
            panic!("{:?} cannot be encoded: {error}", instruction.code());
        }
        self.bytes = encoder.take_buffer();
    }

    /// Emits the branch `code` to the offset `target`.
    pub(super) fn jump(&mut self, code: Code, target: usize) {
        self.append(&Instruction::with_branch(code, target as u64).expect("it is a near branch"));
    }

    /// Emits the branch `code` past what `body` writes.
    pub(super) fn jump_over(&mut self, code: Code, body: impl FnOnce(&mut Self)) {
        self.jump(code, 0);
        let end = self.bytes.len();
        body(self);
        self.patch_jump(end);
    }
}
