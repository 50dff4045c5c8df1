//! NEON, which every 64-bit Arm CPU has. It is also compiled for tests on other CPUs.

mod calls;
mod encode;
mod loops;
mod memory;
pub(super) mod opcodes;
mod operations;
#[cfg(test)]
mod tests;

use opcodes::Code;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::config::VectorConfig;
use super::ir::{Instruction, Operand, Value};
use super::isa::{Isa, Timing, Unit};

impl Isa for Code {
    const CONDITIONAL_CALL: Self = Self::ConditionalCall;
    /// They hold the callee-saved registers.
    const RESERVED_WORDS: usize = 18;

    fn get_store(config: VectorConfig, _: bool) -> Self {
        Self::Store(config.bytes())
    }

    fn get_timing(instruction: &Instruction<Self>) -> Timing {
        match instruction.code {
            Self::Gather(_) => (Unit::Divide, 4.0, 16.0),
            Self::Compute(_, timing) => timing,
            Self::Load(_) | Self::ConditionalCall => opcodes::SIMPLE,
            Self::Store(_) => (Unit::Store, 0.5, 0.0),
        }
    }

    /// Makes a blend overwrite one of its values instead of its `mask`.
    fn tie_operand(index: usize, other: Value, _: bool, mask: Value) -> (usize, [Operand; 2]) {
        (1 + index, [other, mask].map(Operand::register))
    }

    fn disassemble(code: &[u8], address: usize) -> impl Iterator<Item = (usize, String)> {
        let text = |word| match InstDecoder::default().decode(&mut U8Reader::new(word)) {
            Ok(instruction) => instruction.to_string(),
            Err(error) => format!("({error})"),
        };
        (address..).step_by(4).zip(code.chunks(4).map(text))
    }
}
