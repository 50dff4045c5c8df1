//! AVX2 and AVX-512, encoded by iced-x86.

mod calls;
mod encode;
mod loops;
mod memory;
mod opcodes;
mod operations;

use iced_x86::{Code, Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};

use super::config::VectorConfig;
use super::ir::{Instruction, Operand, Value};
use super::isa::{Isa, Timing, Unit};

impl Isa for Code {
    const CONDITIONAL_CALL: Self = Self::Call_rm64;
    const RESERVED_WORDS: usize = encode::Local::UnrolledPrefetchStep as usize + 1;

    fn get_store(config: VectorConfig, is_mask: bool) -> Self {
        if is_mask { Self::VEX_Kmovq_m64_kr } else { config.choose(opcodes::store(config.bytes())) }
    }

    /// Returns the timing on Zen 3, which starts two additions and two multiplications in a cycle.
    fn get_timing(instruction: &Instruction<Self>) -> Timing {
        use Mnemonic::*;
        match instruction.code.mnemonic() {
            Vpgatherdd | Vpgatherdq => (Unit::Divide, 10.0, 40.0),
            Vsqrtps | Vsqrtpd => (Unit::Divide, 5.0, 15.0),
            Vdivps | Vdivpd => (Unit::Divide, 3.5, 11.0),
            Valignd | Vpermd | Vperm2i128 => (Unit::Shuffle, 1.0, 4.0),
            _ if instruction.forms.is_some() => (Unit::Multiply, 0.5, 4.0),
            Vmulps | Vmulpd | Vpmulld => (Unit::Multiply, 0.5, 3.0),
            Vaddps | Vaddpd | Vsubps | Vsubpd => (Unit::Add, 0.5, 3.0),
            Vcvtdq2ps | Vcvttps2dq | Vroundps | Vroundpd => (Unit::Add, 0.5, 3.0),
            Vminps | Vminpd | Vmaxps | Vmaxpd | Vcmpps | Vcmppd => (Unit::Add, 0.5, 1.0),
            _ if instruction.result.is_none() => (Unit::Store, 1.0, 0.0),
            _ => (Unit::Any, 0.25, 1.0),
        }
    }

    /// Makes a fused multiply-add overwrite a factor instead of its `addend`.
    fn tie_operand(_: usize, factor: Value, is_loaded: bool, addend: Value) -> (usize, [Operand; 2]) {
        let (form, a, b) = if is_loaded { (1, factor, addend) } else { (2, addend, factor) };
        (form, [Operand::register(a), Operand::RegisterOrMemory(b)])
    }

    fn disassemble(code: &[u8], address: usize) -> impl Iterator<Item = (usize, String)> {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_branch_leading_zeros(false);
        options.set_space_after_operand_separator(true);
        Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE).into_iter().map(move |instruction| {
            let mut text = String::new();
            formatter.format(&instruction, &mut text);
            (instruction.ip() as usize, text)
        })
    }
}
