//! The primitives on 32-bit integers that OpenVINO may compute in `f32`, or lacks for `u32`. Both types are
//! held as `i32`, whose sums, products and bitwise operations it wraps exactly.

use halogrid_compiler::Bounds;
use halogrid_sdk::TensorType::{F32, I32};

use super::node::{Node, Operand};

/// The integers that are the same as `f32`.
const EXACT_IN_F32: Bounds = Bounds(-(1 << 24), 1 << 24);

/// Reduces a quotient of floats by more than its rounding errors, so that it is a lower bound.
const UNDERESTIMATE_FACTOR: f32 = 1.0 - 8.0 * f32::EPSILON;

/// How integers are to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Range {
    /// They are exact as floats.
    Small,
    Signed,
    Unsigned,
}

impl Range {
    pub fn of(bounds: Bounds, is_unsigned: bool) -> Self {
        match () {
            () if bounds.within(EXACT_IN_F32) => Self::Small,
            () if is_unsigned => Self::Unsigned,
            () => Self::Signed,
        }
    }
}

impl<'g> Node<'g> {
    pub fn less_integer(self, other: Self, range: Range) -> Self {
        let difference = || self - other;
        // A sign survives any conversion. Where the operands' highest bits differ, they decide.
        let sign = |decisive: Self| (difference() ^ ((self ^ other) & (difference() ^ decisive))).less(0);
        match range {
            Range::Small => self.less(other),
            Range::Signed => sign(self),
            Range::Unsigned => sign(other),
        }
    }

    pub fn equals(self, other: Self, range: Range) -> Self {
        if range == Range::Small { self.compare("Equal", other) } else { (self ^ other).compare("Equal", 0) }
    }

    pub fn negate_if(self, condition: Self) -> Self {
        self * (1.node(self.graph) - condition.convert(I32) * 2)
    }

    /// Shifts right, with zeros from the left.
    pub fn shift_right_logical(self, count: Self) -> Self {
        (self >> count) & ((2.node(self.graph) << (count ^ 31)) - 1)
    }

    fn unsigned_to_float(self) -> Self {
        self.convert(F32) + self.less(0).select(2f32.powi(32), 0.0)
    }

    /// Divides by `divisor` in two lower-bound estimates, the second of the remainder. The first is halved so
    /// that it fits an `i32`, and after the second the quotient is at most one too small.
    pub fn divide_unsigned(self, divisor: Self) -> Self {
        let scale = UNDERESTIMATE_FACTOR.node(self.graph) / divisor.unsigned_to_float();
        let first = (self.unsigned_to_float() * scale * 0.5).convert(I32) * 2;
        let second = first + ((self - first * divisor).unsigned_to_float() * scale).convert(I32);
        second + 1 - (self - second * divisor).less_integer(divisor, Range::Unsigned).convert(I32)
    }

    /// Divides, rounding down. For a negative quotient that is `!(!a / b)`, with the signs arranged so that `b` is
    /// positive.
    pub fn divide_signed(self, divisor: Self) -> Self {
        let (is_divisor_negative, zero) = (divisor.less(0), 0.node(self.graph));
        let is_negative = (is_divisor_negative & zero.less(self))
            | (is_divisor_negative.unary("LogicalNot") & self.less(0));
        let mask = is_negative.convert(I32) * -1;
        (self.negate_if(is_divisor_negative) ^ mask).divide_unsigned(divisor.negate_if(is_divisor_negative))
            ^ mask
    }
}
