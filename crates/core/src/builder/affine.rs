//! Recognises indices that are affine in the position.

use crate::ir::{Axis, BinaryOp, NodeId, Op, UnaryOp};

/// An integer of the form `a x + b y + c`, as `[a, b, c]`, in wrapping arithmetic.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct AffineForm([i32; 3]);

impl AffineForm {
    /// Returns the form of an integer operation, given those of its operands.
    pub fn of(op: Op, form: impl Fn(NodeId) -> Option<Self>) -> Option<Self> {
        let plus = |a: Self, b: Self| Self(std::array::from_fn(|i| a.0[i].wrapping_add(b.0[i])));
        let times = |a: Self, factor: i32| Self(a.0.map(|term| term.wrapping_mul(factor)));
        Some(match op {
            Op::Const(bits) => Self([0, 0, bits as i32]),
            Op::Position(Axis::X) => Self([1, 0, 0]),
            Op::Position(Axis::Y) => Self([0, 1, 0]),
            Op::Cast(a) => form(a)?,
            Op::Unary(UnaryOp::Neg, a) => times(form(a)?, -1),
            Op::Binary(BinaryOp::Add, a, b) => plus(form(a)?, form(b)?),
            Op::Binary(BinaryOp::Sub, a, b) => plus(form(a)?, times(form(b)?, -1)),
            Op::Binary(BinaryOp::Mul, a, b) => match (form(a)?, form(b)?) {
                (Self([0, 0, factor]), other) | (other, Self([0, 0, factor])) => times(other, factor),
                _ => return None,
            },
            Op::Shift(a, [dx, dy]) => {
                let whole @ Self([a, b, _]) = form(a)?;
                plus(whole, Self([0, 0, a.wrapping_mul(dx).wrapping_add(b.wrapping_mul(dy))]))
            }
            _ => return None,
        })
    }

    pub fn offset_along(self, axis: Axis) -> Option<i32> {
        match (axis, self.0) {
            (Axis::X, [1, 0, offset]) | (Axis::Y, [0, 1, offset]) => Some(offset),
            _ => None,
        }
    }
}
