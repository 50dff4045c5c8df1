//! The few operations that a back end must provide. [`crate::evaluate`] defines each of them.

use halogrid_core::{ElementType, Type};

use crate::AngleReduction;

/// An operation on values that are named by `A`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Primitive<A> {
    /// The bits of a scalar.
    Const(u64),
    /// A function of one value.
    Unary(Unary, A),
    /// A function of two values of one type.
    Binary(Binary, A, A),
    /// The second where the first is true, else the third. They are numbers, never `bool`.
    Select(A, A, A),
    /// `±a * b ± c`, rounded once.
    Fma(Fusion, A, A, A),
}

/// A function of one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of a float. Integers subtract from 0.
    Neg,
    /// Of a float or an `i32`.
    Abs,
    /// Of a `bool`.
    Not,
    /// Of a float.
    Sqrt,
    /// Of a float.
    Floor,
    /// Of a float.
    Ceil,
    /// Of a float, to nearest even.
    Round,
    /// Between `f32`, `f64` and `i32`. To `i32` it truncates, and is unspecified out of range.
    Convert,
    /// Between `i32` and `u32`, keeping the bits.
    Reinterpret,
    /// The 32 highest bits of a float, as an `i32`.
    TopBits,
    /// The float whose 32 highest bits are an `i32`, and whose others are 0.
    FromTopBits,
    /// The nearest `f16` to an `f32`, as an `f32`.
    RoundToHalf,
}

/// A function of two values of one type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Integers wrap.
    Add,
    /// Integers wrap.
    Sub,
    /// Integers wrap.
    Mul,
    /// The high half of the product of two `u32`s, of which the second is the same in every cell. Only with
    /// [`Options::divide_as_floats`](crate::Options::divide_as_floats).
    MulHigh,
    /// On integers it rounds down, and the divisor is never 0 or -1.
    Div,
    /// `if a < b { a } else { b }`.
    Min,
    /// `if a > b { a } else { b }`.
    Max,
    /// `a * 2^b` of floats, rounded once. `b` is whole, and at most twice the greatest exponent. Only with
    /// [`Options::scales`](crate::Options::scales).
    Scale,
    /// Of floats: the exact reduction of the angle `b` where that is finite and beyond the threshold of its type, and
    /// otherwise the estimate `a`. Large angles are rare, so a back end branches.
    ReduceAngle(AngleReduction),
    /// Of integers or `bool`s.
    And,
    /// Of integers or `bool`s.
    Or,
    /// Of integers or `bool`s.
    Xor,
    /// By 0 to 31.
    Shl,
    /// By 0 to 31; an `i32` keeps its sign.
    Shr,
    /// Of numbers.
    Eq,
    /// Of numbers; true for a NaN.
    Ne,
    /// Of numbers.
    Lt,
    /// Of numbers.
    Le,
}

/// The signs in a fused multiply-add.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fusion {
    /// `a * b + c`.
    Add,
    /// `a * b - c`.
    Sub,
    /// `c - a * b`.
    SubFrom,
}

impl Binary {
    /// Returns whether it gives a `bool`.
    pub fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    /// Returns whether it is commutative for operands of type `ty`.
    pub fn commutes(self, ty: Type) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::Eq | Self::Ne)
            || (matches!(self, Self::Min | Self::Max) && ty.is_integer())
    }
}

impl<A: Copy> Primitive<A> {
    /// Returns the same operation with `f` applied to each operand.
    pub fn map<B>(self, mut f: impl FnMut(A) -> B) -> Primitive<B> {
        match self {
            Self::Const(bits) => Primitive::Const(bits),
            Self::Unary(op, a) => Primitive::Unary(op, f(a)),
            Self::Binary(op, a, b) => Primitive::Binary(op, f(a), f(b)),
            Self::Select(c, a, b) => Primitive::Select(f(c), f(a), f(b)),
            Self::Fma(signs, a, b, c) => Primitive::Fma(signs, f(a), f(b), f(c)),
        }
    }

    /// Lists its operands in order.
    pub fn operands(self) -> std::iter::Flatten<std::array::IntoIter<Option<A>, 3>> {
        let all = match self {
            Self::Const(_) => [None; 3],
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) | Self::Fma(_, a, b, c) => [Some(a), Some(b), Some(c)],
        };
        all.into_iter().flatten()
    }

    /// Estimates its cost, in the cheapest vector operations.
    pub fn cost(self) -> u32 {
        match self {
            Self::Const(_) | Self::Unary(Unary::Reinterpret, _) => 0,
            Self::Unary(Unary::Sqrt, _) | Self::Binary(Binary::Div, ..) => 10,
            _ => 1,
        }
    }
}

/// The minimum and the maximum of an integer. Other types have [`Bounds::ANY`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bounds(pub i64, pub i64);

impl Bounds {
    /// Wider than every integer type.
    pub const ANY: Self = Self(-(1 << 33), 1 << 33);

    /// Returns the range of `element`.
    pub fn of(element: ElementType) -> Self {
        element.range().map_or(Self::ANY, |(low, high)| Self(low, high))
    }

    /// Returns whether these bounds are a subset of `outer`.
    pub fn within(self, outer: Self) -> bool {
        outer.0 <= self.0 && self.1 <= outer.1
    }

    /// Returns the narrowest element type of fewer than 4 bytes that holds these bounds.
    pub(crate) fn find_narrow_element(self) -> Option<ElementType> {
        use ElementType::{I16, U8, U16};
        [U8, I16, U16].into_iter().find(|&element| self.within(Self::of(element)))
    }

    /// Returns the smallest bounds that hold `self` and `other`.
    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }
}
