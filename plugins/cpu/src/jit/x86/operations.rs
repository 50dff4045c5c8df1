//! Selects the instructions for each primitive.

use halogrid_compiler::{Binary, Fusion, Unary};
use halogrid_core::Type;
use iced_x86::Code;

use super::opcodes::{self, Opcode};
use crate::jit::ir::{Instruction, Operand, Value, Width};
use crate::jit::isa::Arithmetic;
use crate::jit::select::Selector;

/// The modes of the rounding instruction, with the bit that suppresses the inexact exception.
const ROUND_NEAREST: u8 = 8;
const ROUND_DOWN: u8 = 9;
const ROUND_UP: u8 = 10;

impl Selector<'_, Code> {
    /// Builds `opcode` on `a`, which may be in memory.
    fn build_unary(&self, opcode: Opcode, a: Value) -> Instruction<Code> {
        Instruction::new(self.config.choose(opcode), [Operand::RegisterOrMemory(a)])
    }

    /// Builds `opcode` on the register `a`, and on `b`, which may be in memory.
    pub(super) fn build_binary(&self, opcode: Opcode, a: Value, b: Value) -> Instruction<Code> {
        Instruction::new(self.config.choose(opcode), [Operand::register(a), Operand::RegisterOrMemory(b)])
    }

    pub(super) fn apply(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.emit(self.build_binary(opcode, a, b))
    }

    pub(super) fn half_width(&self) -> Width {
        Width::Low(self.config.bytes() / 2)
    }

    /// Appends `instruction`, whose result is a `bool` for each lane.
    fn emit_mask(&mut self, instruction: Instruction<Code>) -> Value {
        let result = self.emit(instruction);
        self.get_info(result).is_mask = self.config.has_masks();
        result
    }

    fn shift_by_immediate(&mut self, opcode: Opcode, a: Value, count: u8) -> Value {
        self.emit(Instruction::on_registers(self.config.choose(opcode), [a]).with_immediate(count))
    }

    fn multiply_high(&mut self, a: Value, b: Value) -> Value {
        let shift_right = opcodes::shift(Binary::Shr, 8, false);
        let factors = [a, self.shift_by_immediate(shift_right, a, 32)];
        let [even, odd] = factors.map(|a| self.apply(opcodes::MUL_EVEN, a, b));
        let even = self.shift_by_immediate(shift_right, even, 32);
        let odd = self.apply_constant(Binary::And, odd, u64::MAX << 32, 8);
        self.apply(opcodes::OR, even, odd)
    }

    /// Converts the low half of `a` to a whole register with `opcode`.
    pub(super) fn widen(&mut self, opcode: Opcode, a: Value) -> Value {
        self.emit(Instruction::new(self.config.choose(opcode), [Operand::Register(a, self.half_width())]))
    }

    pub(super) fn convert_to_f16(&mut self, a: Value) -> Value {
        let convert = Instruction::on_registers(self.config.choose(opcodes::F32_TO_F16), [a]);
        self.emit_partial(self.half_width(), convert.with_immediate(0))
    }

    /// Returns the vector whose 4-byte lane `n` is lane `source(n)` of `a`.
    pub(super) fn permute(&mut self, a: Value, source: impl Fn(usize) -> usize) -> Value {
        let indices = self.add_constant(4, |lane| source(lane) as u64);
        self.apply(opcodes::PERMUTE, indices, a)
    }

    fn not(&mut self, a: Value) -> Value {
        if self.config.has_masks() {
            return self.emit_mask(Instruction::on_registers(Code::VEX_Knotq_kr_kr, [a]));
        }
        self.apply_constant(Binary::Xor, a, u64::MAX, 8)
    }
}

impl Arithmetic for Selector<'_, Code> {
    fn unary(&mut self, op: Unary, a: Value, from: Type, to: Type) -> Value {
        let (lane, bytes, half) = (self.get_lane_type(from), self.config.size_of(from), self.half_width());
        let sign = 1 << (8 * bytes - 1);
        let mut round = |mode| self.emit(self.build_unary(opcodes::round(lane), a).with_immediate(mode));
        match (op, from, to) {
            (Unary::Floor, ..) => round(ROUND_DOWN),
            (Unary::Ceil, ..) => round(ROUND_UP),
            (Unary::Round, ..) => round(ROUND_NEAREST),
            (Unary::Neg, ..) => self.apply_constant(Binary::Xor, a, sign, bytes),
            (Unary::Abs, Type::I32, _) => self.emit(self.build_unary(opcodes::integer_abs(lane), a)),
            (Unary::Abs, ..) => self.apply_constant(Binary::And, a, !sign, bytes),
            (Unary::Not, ..) => self.not(a),
            (Unary::Sqrt, ..) => self.emit(self.build_unary(opcodes::square_root(lane), a)),
            (Unary::Convert, Type::I32, Type::F32) => self.emit(self.build_unary(opcodes::I32_TO_F32, a)),
            (Unary::Convert, Type::F32, Type::I32) => self.emit(self.build_unary(opcodes::F32_TO_I32, a)),
            (Unary::Convert, Type::I32, _) => self.widen(opcodes::I32_TO_F64, a),
            (Unary::Convert, Type::F32, _) => self.widen(opcodes::F32_TO_F64, a),
            (Unary::Convert, _, Type::I32) => {
                self.emit_partial(half, self.build_unary(opcodes::F64_TO_I32, a))
            }
            (Unary::Convert, ..) => self.emit_partial(half, self.build_unary(opcodes::F64_TO_F32, a)),
            (Unary::TopBits, Type::F64, _) => self.permute(a, |lane| 2 * lane + 1),
            (Unary::FromTopBits, _, Type::F64) => {
                let duplicated = self.permute(a, |lane| lane / 2);
                self.apply_constant(Binary::And, duplicated, u64::MAX << 32, 8)
            }
            (Unary::Reinterpret | Unary::TopBits | Unary::FromTopBits, ..) => a,
            (Unary::RoundToHalf, ..) => {
                let rounded = self.convert_to_f16(a);
                self.widen(opcodes::F16_TO_F32, rounded)
            }
        }
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Value {
        let (lane, commutes) = (self.get_lane_type(ty), op.commutes(ty));
        match op {
            Binary::MulHigh => self.multiply_high(a, b),
            _ if ty == Type::Bool && self.config.has_masks() => {
                self.emit_mask(Instruction::on_registers(opcodes::mask_logic(op), [a, b]))
            }
            _ => self.emit(Instruction { commutes, ..self.build_binary(opcodes::binary(op, lane), a, b) }),
        }
    }

    fn shift(&mut self, op: Binary, a: Value, count: u8, is_signed: bool) -> Value {
        let lane_bytes = self.config.lane_bytes;
        let words = self.shift_by_immediate(opcodes::shift(op, lane_bytes.clamp(2, 4), is_signed), a, count);
        // There is no shift of bytes, so the bits that came from a neighbour are cleared.
        let mask = if op == Binary::Shl { 0xFF << count.min(8) } else { 0xFF >> count.min(8) };
        if lane_bytes == 1 { self.apply_constant(Binary::And, words, mask, 1) } else { words }
    }

    fn and_not(&mut self, a: Value, b: Value) -> Value {
        self.apply(opcodes::AND_NOT, a, b)
    }

    fn compare(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Value {
        let (lane, commutes) = (self.get_lane_type(ty), op.commutes(ty));
        let mask = if self.config.has_masks() || ty.is_float() {
            let predicate = [Binary::Eq, Binary::Lt, Binary::Le].iter().position(|&it| it == op).unwrap_or(4);
            let compare = Instruction { commutes, ..self.build_binary(opcodes::compare(lane), a, b) };
            self.emit_mask(compare.with_immediate(predicate as u8))
        } else if let (Binary::Lt, Some(code)) = (op, opcodes::greater(lane)) {
            self.apply([code; 2], b, a)
        } else {
            // `a <= b` is `min(a, b) == a`, and `a < b` is the negation of `min(a, b) == b`.
            let left = if commutes { a } else { self.apply(opcodes::binary(Binary::Min, lane), a, b) };
            let is_equal = self.apply(opcodes::compare(lane), left, if op == Binary::Le { a } else { b });
            if matches!(op, Binary::Eq | Binary::Le) { is_equal } else { self.not(is_equal) }
        };
        if self.has_narrow_mask(ty) { self.permute(mask, |lane| lane / 2) } else { mask }
    }

    fn blend(&mut self, condition: Value, a: Value, b: Value, ty: Type) -> Value {
        let mask =
            if self.has_narrow_mask(ty) { self.permute(condition, |lane| 2 * lane) } else { condition };
        let mut blend = self.build_binary(opcodes::blend(self.config.size_of(ty)), b, a);
        if self.config.has_masks() {
            blend.mask = Some(mask);
        } else {
            blend.operands.push(Operand::register(mask));
        }
        self.emit(blend)
    }

    fn fma(&mut self, signs: Fusion, [a, b, c]: [Value; 3], ty: Type) -> Value {
        let forms = opcodes::fma(signs, self.get_lane_type(ty));
        let fma = Instruction { commutes: true, ..self.build_binary(forms[0], a, b) };
        self.emit(Instruction { tied: Some(c), forms: Some(forms.map(|it| self.config.choose(it))), ..fma })
    }
}
