//! The handles that Rust code computes with, and their operators.

use std::ops;

use super::{BuildResult, Builder, Number, Term};
use crate::Diagnostic;
use crate::ir::{Axis, BinaryOp, ReduceOp, Target, Type, UnaryOp};

/// A function of position, or a scalar. `/` is real division and `%` follows `floor_div`, as in
/// the language; `&`, `|` and `!` also serve as the logical operators.
#[derive(Debug, Clone, Copy)]
pub struct Value<'b> {
    pub(super) builder: &'b Builder,
    pub(super) term: Term,
}

/// A [`Value`], or a Rust number standing for a literal.
pub trait Operand<'b> {
    /// Returns the value in the program of `builder`.
    fn into_value(self, builder: &'b Builder) -> Value<'b>;
}

impl<'b> Operand<'b> for Value<'b> {
    fn into_value(self, _: &'b Builder) -> Self {
        self
    }
}

impl<'b, N: Into<Number>> Operand<'b> for N {
    fn into_value(self, builder: &'b Builder) -> Value<'b> {
        builder.literal(self)
    }
}

macro_rules! methods {
    (unary: $($name:ident $op:ident),*) => {$(
        #[doc = concat!("The language's `", stringify!($name), "`.")]
        #[track_caller]
        pub fn $name(self) -> Self {
            self.unary(UnaryOp::$op)
        }
    )*};
    (binary: $($name:ident $op:ident $written:literal),*) => {$(
        #[doc = concat!("The language's `", $written, "`.")]
        #[track_caller]
        pub fn $name(self, other: impl Operand<'b>) -> Self {
            self.binary(BinaryOp::$op, other)
        }
    )*};
    (reduce: $($name:ident $op:ident),*) => {$(
        #[doc = concat!("The language's `", stringify!($name), "`: a scalar over the domain.")]
        #[track_caller]
        pub fn $name(self) -> Self {
            self.builder.value(|ir| ir.reduce(ReduceOp::$op, self.term))
        }
    )*};
}

impl<'b> Value<'b> {
    pub(super) fn term_in(self, builder: &Builder) -> BuildResult<Term> {
        if std::ptr::eq(self.builder, builder) {
            return Ok(self.term);
        }
        Err(Diagnostic::new("a value comes from another builder", "build each program from its own values"))
    }

    fn operand(self, other: impl Operand<'b>) -> BuildResult<Term> {
        other.into_value(self.builder).term_in(self.builder)
    }

    #[track_caller]
    fn unary(self, op: UnaryOp) -> Self {
        self.builder.value(|ir| ir.unary(op, self.term))
    }

    #[track_caller]
    fn binary(self, op: BinaryOp, other: impl Operand<'b>) -> Self {
        self.builder.value(|ir| ir.binary(op, self.term, self.operand(other)?))
    }

    methods!(unary: abs Abs, sign Sign, floor Floor, ceil Ceil, round Round, sqrt Sqrt, exp Exp, log Log,
        sin Sin, cos Cos, tan Tan, tanh Tanh, is_nan IsNan);
    methods!(binary: floor_div FloorDiv "//", min Min "min", max Max "max", hypot Hypot "hypot", pow Pow "pow",
        atan2 Atan2 "atan2", eq Eq "==", ne Ne "!=", lt Lt "<", le Le "<=", gt Gt ">", ge Ge ">=");
    methods!(reduce: sum_all Sum, min_all Min, max_all Max);

    /// Returns this value at the position `[ix, iy]`.
    #[track_caller]
    pub fn at(self, ix: impl Operand<'b>, iy: impl Operand<'b>) -> Self {
        self.builder.value(|ir| ir.at(self.term, [self.operand(ix)?, self.operand(iy)?]))
    }

    /// Returns this value at the position `[x + dx, y + dy]`.
    #[track_caller]
    pub fn offset(self, dx: i32, dy: i32) -> Self {
        self.at(self.builder.x() + dx, self.builder.y() + dy)
    }

    /// Returns this value converted as Rust's `as` does.
    #[track_caller]
    pub fn cast(self, ty: Type) -> Self {
        self.builder.value(|ir| ir.cast(self.term, ty))
    }

    /// Builds the language's `clamp` between `low` and `high`.
    #[track_caller]
    pub fn clamp(self, low: impl Operand<'b>, high: impl Operand<'b>) -> Self {
        self.builder.value(|ir| ir.clamp(self.term, self.operand(low)?, self.operand(high)?))
    }

    /// Builds `if self { then } else { otherwise }`.
    #[track_caller]
    pub fn select(self, then: impl Operand<'b>, otherwise: impl Operand<'b>) -> Self {
        self.builder.value(|ir| ir.select(self.term, self.operand(then)?, self.operand(otherwise)?))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'b, O: Operand<'b>> ops::$trait<O> for Value<'b> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: O) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
        operators!(@left $trait $method $op i32);
        operators!(@left $trait $method $op f64);
    )*};
    (@left $trait:ident $method:ident $op:ident $number:ty) => {
        impl<'b> ops::$trait<Value<'b>> for $number {
            type Output = Value<'b>;

            #[track_caller]
            fn $method(self, other: Value<'b>) -> Value<'b> {
                other.builder.literal(self).binary(BinaryOp::$op, other)
            }
        }
    };
    (@unary $trait:ident $method:ident) => {
        impl ops::$trait for Value<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self) -> Self {
                self.unary(UnaryOp::$trait)
            }
        }
    };
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, Shl shl Shl, Shr shr Shr,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(@unary Neg neg);
operators!(@unary Not not);

/// A declared grid or var.
#[derive(Debug, Clone, Copy)]
pub struct Variable<'b> {
    pub(super) builder: &'b Builder,
    pub(super) target: Target,
}

impl<'b> Variable<'b> {
    /// Returns what it holds at this point of the step. Later assignments do not change the value returned.
    #[track_caller]
    pub fn get(self) -> Value<'b> {
        self.builder.value(|ir| ir.read(self.target))
    }

    /// Replaces what it holds, all cells at once.
    #[track_caller]
    pub fn set(self, value: impl Operand<'b>) {
        let value = value.into_value(self.builder);
        self.builder.try_build(|ir| ir.assign(self.target, value.term_in(self.builder)?));
    }

    /// Gives a state or var the initial value that it takes when the caller provides none.
    #[track_caller]
    pub fn starting_at(self, value: impl Operand<'b>) -> Self {
        let value = value.into_value(self.builder);
        self.builder.try_build(|ir| ir.initialise(self.target, value.term_in(self.builder)?));
        self
    }

    /// Returns a grid's number of columns.
    #[track_caller]
    pub fn width(self) -> Value<'b> {
        self.builder.value(|ir| ir.grid_size(self.target, Axis::X))
    }

    /// Returns a grid's number of rows.
    #[track_caller]
    pub fn height(self) -> Value<'b> {
        self.builder.value(|ir| ir.grid_size(self.target, Axis::Y))
    }
}
