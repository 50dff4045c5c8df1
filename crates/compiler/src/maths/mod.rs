//! Expands the language's operations into primitives.
//!
//! Transcendental functions reduce their argument and then evaluate a polynomial with fused multiply-adds. Those of `f32`
//! never use `f64`. The only branch and table are those of [`Binary::ReduceAngle`](crate::Binary::ReduceAngle).

mod conversion;
mod exponential;
mod float;
mod integer;
#[cfg(test)]
mod tests;
mod trigonometric;

pub(crate) use conversion::{cast, convert_for_store};
use halogrid_core::Type;
use halogrid_core::ir::{BinaryOp, UnaryOp};
pub(crate) use integer::floor_div;

use crate::graph::Value;

pub(crate) fn expand_unary(op: UnaryOp, a: Value) -> Value {
    match op {
        UnaryOp::Neg => -a,
        UnaryOp::Not => !a,
        UnaryOp::Abs if a.ty() == Type::U32 => a,
        UnaryOp::Abs => a.abs(),
        UnaryOp::Sign if a.ty() == Type::U32 => a.min(1),
        UnaryOp::Sign if a.ty() == Type::I32 => a.min(1).max(-1),
        UnaryOp::Sign => a.gt(0).select(1, a.lt(0).select(-1, a)),
        UnaryOp::Floor => a.floor(),
        UnaryOp::Ceil => a.ceil(),
        UnaryOp::Round => a.round(),
        UnaryOp::Sqrt => a.sqrt(),
        UnaryOp::Exp => exponential::exp(a, None),
        UnaryOp::Log => exponential::log(a),
        UnaryOp::Tanh => exponential::tanh(a),
        UnaryOp::Sin => trigonometric::sin(a),
        UnaryOp::Cos => trigonometric::cos(a),
        UnaryOp::Tan => trigonometric::tan(a),
        UnaryOp::IsNan => a.is_nan(),
    }
}

pub(crate) fn expand_binary<'g>(op: BinaryOp, a: Value<'g>, b: Value<'g>) -> Value<'g> {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::FloorDiv if a.ty().is_float() => (a / b).floor(),
        BinaryOp::FloorDiv => floor_div(a, b),
        BinaryOp::Rem if a.ty().is_float() => a - b * (a / b).floor(),
        BinaryOp::Rem => integer::remainder(a, b),
        BinaryOp::Shl => a << (b & 31),
        BinaryOp::Shr => a >> (b & 31),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Eq => a.eq(b),
        BinaryOp::Ne => a.ne(b),
        BinaryOp::Lt => a.lt(b),
        BinaryOp::Le => a.le(b),
        BinaryOp::Gt => a.gt(b),
        BinaryOp::Ge => a.ge(b),
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Hypot => trigonometric::hypot(a, b),
        BinaryOp::Pow => exponential::pow(a, b),
        BinaryOp::Atan2 => trigonometric::atan2(a, b),
    }
}
