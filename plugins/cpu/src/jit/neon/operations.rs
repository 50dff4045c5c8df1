//! Selects the instructions for each primitive.

use halogrid_compiler::{Binary, Fusion, Unary};
use halogrid_core::Type;

use super::opcodes::{self, Code};
use crate::jit::ir::{Instruction, Value};
use crate::jit::isa::{Arithmetic, LaneType};
use crate::jit::select::Selector;

impl Selector<'_, Code> {
    pub(super) fn apply<const N: usize>(&mut self, code: Code, values: [Value; N]) -> Value {
        self.emit(Instruction::on_registers(code, values))
    }

    /// Returns the vector whose byte `n` is byte `source(n)` of `a`, or 0.
    fn shuffle(&mut self, a: Value, source: impl Fn(usize) -> Option<usize>) -> Value {
        let indices = self.add_constant(1, |byte| source(byte).map_or(u64::MAX, |source| source as u64));
        self.apply(opcodes::SHUFFLE_BYTES, [a, indices])
    }

    /// Truncates or zero-extends the lanes of `a` from `from` bytes to `to`.
    pub(super) fn resize_lanes(&mut self, a: Value, from: usize, to: usize) -> Value {
        self.shuffle(a, |byte| (byte % to < from).then_some(byte / to * from + byte % to))
    }

    /// Takes the bits of `a` where `mask` has ones, and those of `b` elsewhere.
    fn select_bits(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let blend = Instruction::on_registers(opcodes::BLEND[0], [a, b]);
        self.emit(Instruction { tied: Some(mask), forms: Some(opcodes::BLEND), ..blend })
    }

    /// Compares `a` with `b`, into a mask with the same `lane` width.
    fn compare_lanes(&mut self, op: Binary, a: Value, b: Value, lane: LaneType) -> Value {
        self.apply(opcodes::binary(op, lane), [b, a])
    }
}

impl Arithmetic for Selector<'_, Code> {
    fn unary(&mut self, op: Unary, a: Value, from: Type, to: Type) -> Value {
        match (op, from, to) {
            (Unary::Convert, Type::I32, _) => {
                let a = if to == Type::F64 { self.apply(opcodes::I32_TO_I64, [a]) } else { a };
                self.apply(opcodes::to_float(self.get_lane_type(to)), [a])
            }
            (Unary::Convert, Type::F64, Type::I32) => {
                let integers = self.apply(opcodes::unary(op, LaneType::F64), [a]);
                self.resize_lanes(integers, 8, 4)
            }
            (Unary::Convert, _, Type::F64) => self.apply(opcodes::F32_TO_F64, [a]),
            (Unary::Convert, _, Type::F32) => self.apply(opcodes::F64_TO_F32, [a]),
            (Unary::TopBits, Type::F64, _) => self.apply(opcodes::ODD_LANES, [a, a]),
            (Unary::FromTopBits, _, Type::F64) => {
                self.shuffle(a, |byte| (byte % 8 >= 4).then_some(byte / 8 * 4 + byte % 4))
            }
            (Unary::Reinterpret | Unary::TopBits | Unary::FromTopBits, ..) => a,
            (Unary::RoundToHalf, ..) => {
                let half = self.apply(opcodes::F32_TO_F16, [a]);
                self.apply(opcodes::F16_TO_F32, [half])
            }
            _ => self.apply(opcodes::unary(op, self.get_lane_type(from)), [a]),
        }
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Value {
        let lane = self.get_lane_type(ty);
        match op {
            // `fmin` and `fmax` treat NaN and signed zeros differently from the language.
            Binary::Min | Binary::Max if ty.is_float() => {
                let [lesser, greater] = if op == Binary::Min { [a, b] } else { [b, a] };
                let is_first = self.compare_lanes(Binary::Lt, lesser, greater, lane);
                self.select_bits(is_first, a, b)
            }
            Binary::MulHigh => {
                let products = opcodes::WIDE_PRODUCTS.map(|code| self.apply(code, [a, b]));
                self.apply(opcodes::ODD_LANES, products)
            }
            Binary::Shl | Binary::Shr => {
                let count = if op == Binary::Shr { self.apply(opcodes::NEGATE_I32, [b]) } else { b };
                self.apply(opcodes::shift(lane, ty == Type::I32), [a, count])
            }
            _ => self.apply(opcodes::binary(op, lane), [a, b]),
        }
    }

    fn shift(&mut self, op: Binary, a: Value, count: u8, is_signed: bool) -> Value {
        let count = self.splat(if op == Binary::Shr { count.wrapping_neg() } else { count }.into(), 1);
        self.apply(opcodes::shift(self.get_lane_type(Type::I32), is_signed), [a, count])
    }

    fn and_not(&mut self, a: Value, b: Value) -> Value {
        self.apply(opcodes::AND_NOT, [b, a])
    }

    fn compare(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Value {
        let mask =
            self.compare_lanes(if op == Binary::Ne { Binary::Eq } else { op }, a, b, self.get_lane_type(ty));
        let mask = if op == Binary::Ne { self.unary(Unary::Not, mask, Type::Bool, Type::Bool) } else { mask };
        if self.has_narrow_mask(ty) { self.apply(opcodes::I32_TO_I64, [mask]) } else { mask }
    }

    fn blend(&mut self, condition: Value, a: Value, b: Value, ty: Type) -> Value {
        let mask =
            if self.has_narrow_mask(ty) { self.apply(opcodes::ODD_LANES, [condition; 2]) } else { condition };
        self.select_bits(mask, a, b)
    }

    fn fma(&mut self, signs: Fusion, [a, b, c]: [Value; 3], ty: Type) -> Value {
        let addend = if signs == Fusion::Sub { self.unary(Unary::Neg, c, ty, ty) } else { c };
        let code = opcodes::fma(signs == Fusion::SubFrom, self.get_lane_type(ty));
        self.emit(Instruction { tied: Some(addend), ..Instruction::on_registers(code, [a, b]) })
    }
}
