//! Constructors and operators of expressions. Debug builds check the types of operands.

use std::ops;
use std::rc::Rc;

use halogrid_core::{Scalar, Type};

use super::nodes::{Array, BinaryOp, Builtin, Expr, Intrinsic, Node, UnaryOp, ValueType};

pub const SIGN_BIT: u32 = 1 << 31;

/// Returns the number of 32-bit words that hold a value of type `ty`.
pub fn count_words(ty: Type) -> usize {
    if ty == Type::F64 { 2 } else { 1 }
}

/// Builds a vector of four `u32`s.
pub fn u32x4(x: impl Into<Expr>, y: impl Into<Expr>, z: impl Into<Expr>, w: impl Into<Expr>) -> Expr {
    Expr::pack_words(&[x.into(), y.into(), z.into(), w.into()].map(|word| word.coerce(U32)))
}

const U32: ValueType = ValueType::Scalar(Type::U32);

impl Expr {
    pub fn new(ty: ValueType, node: Node) -> Self {
        Self { ty, node: Rc::new(node) }
    }

    /// Calls `intrinsic`, whose result has type `ty`.
    pub fn intrinsic(intrinsic: Intrinsic, ty: Type, arguments: &[&Self]) -> Self {
        let arguments = arguments.iter().copied().cloned().collect();
        Self::new(ValueType::Scalar(ty), Node::Intrinsic(intrinsic, arguments))
    }

    /// Applies `intrinsic`, whose result has the type of its argument.
    pub fn apply(&self, intrinsic: Intrinsic) -> Self {
        Self::intrinsic(intrinsic, self.scalar_type(), &[self])
    }

    pub fn scalar_type(&self) -> Type {
        let ValueType::Scalar(ty) = self.ty else { unreachable!("{:?} is not a scalar type", self.ty) };
        ty
    }

    pub fn as_integer_literal(&self) -> Option<u32> {
        let Node::Literal(value) = *self.node else { return None };
        value.ty().is_integer().then_some(value.bits() as u32)
    }

    /// Converts an integer literal to `ty`. Any other expression must have that type already.
    pub(super) fn coerce(self, ty: ValueType) -> Self {
        match (self.as_integer_literal(), ty) {
            (Some(bits), ValueType::Scalar(Type::I32)) => Self::from(bits as i32),
            (Some(bits), U32 | ValueType::Address) => Self { ty, ..Self::from(bits) },
            (Some(_), ValueType::Scalar(ty)) => self.cast(ty),
            _ => {
                debug_assert_eq!(self.ty, ty, "an operand has the wrong type");
                self
            }
        }
    }

    /// Gives two operands one type.
    fn unify(self, other: Self) -> [Self; 2] {
        let ty = if other.as_integer_literal().is_some() { self.ty } else { other.ty };
        [self.coerce(ty), other.coerce(ty)]
    }

    pub fn binary(&self, op: BinaryOp, right: impl Into<Self>) -> Self {
        use BinaryOp::*;
        let [left, right] = match op {
            Shl | Shr => [self.clone(), right.into().to_u32()],
            _ => self.clone().unify(right.into()),
        };
        let ty = match (op, right.as_integer_literal()) {
            (Add | Sub | Shl | Shr, Some(0)) | (Mul, Some(1)) => return left,
            (Add, _) if left.as_integer_literal() == Some(0) => return right,
            (Eq | Ne | Lt | Le | Gt | Ge, _) => ValueType::Scalar(Type::Bool),
            _ => left.ty,
        };
        Self::new(ty, Node::Binary(op, left, right))
    }

    /// Selects `if_true` where this condition holds, and `if_false` elsewhere. A printer may evaluate both.
    pub fn select(&self, if_true: impl Into<Self>, if_false: impl Into<Self>) -> Self {
        let [if_true, if_false] = if_true.into().unify(if_false.into());
        let condition = self.clone().coerce(ValueType::Scalar(Type::Bool));
        Self::new(if_true.ty, Node::Select(condition, if_true, if_false))
    }

    pub fn min(&self, other: impl Into<Self>) -> Self {
        Self::intrinsic(Intrinsic::Min, self.scalar_type(), &[self, &other.into().coerce(self.ty)])
    }

    pub fn max(&self, other: impl Into<Self>) -> Self {
        Self::intrinsic(Intrinsic::Max, self.scalar_type(), &[self, &other.into().coerce(self.ty)])
    }

    /// Computes `self * factor + addend` with one rounding.
    pub fn fma(&self, factor: &Self, addend: impl Into<Self>) -> Self {
        Self::intrinsic(Intrinsic::Fma, self.scalar_type(), &[self, factor, &addend.into().coerce(self.ty)])
    }

    /// Tests `0 <= self && self < end` with one unsigned comparison.
    pub fn is_below(&self, end: impl Into<Self>) -> Self {
        self.to_u32().lt(end.into().to_u32())
    }

    /// Converts the value to `ty`. Between `i32` and `u32` it keeps the bits.
    pub fn cast(&self, ty: Type) -> Self {
        match ValueType::Scalar(ty) {
            to if to == self.ty || (ty.is_integer() && self.as_integer_literal().is_some()) => {
                self.clone().coerce(to)
            }
            to => Self::new(to, Node::Cast(self.clone())),
        }
    }

    pub fn to_i32(&self) -> Self {
        self.cast(Type::I32)
    }

    pub fn to_u32(&self) -> Self {
        self.cast(Type::U32)
    }

    /// Reinterprets `words`, the lowest first, as a value of type `ty`.
    pub fn from_words(ty: Type, words: &[Self]) -> Self {
        match ty {
            Type::Bool => words[0].ne(0),
            Type::I32 | Type::U32 => words[0].cast(ty),
            Type::F32 | Type::F64 => Self::intrinsic(Intrinsic::FromWords, ty, &Vec::from_iter(words)),
        }
    }

    /// Builds the constant `float` from its bits, with those of `extra_bits` set in its highest word.
    pub fn from_bits(float: Scalar, extra_bits: Option<Self>) -> Self {
        let mut words = [0, 32].map(|shift| Self::from((float.bits() >> shift) as u32));
        let top = count_words(float.ty()) - 1;
        words[top] = extra_bits.into_iter().fold(words[top].clone(), |word, bits| word | bits);
        Self::from_words(float.ty(), &words[..=top])
    }

    /// Reinterprets `word` as the highest word of a float of type `ty`, whose other bits are 0.
    pub fn from_top_word(ty: Type, word: impl Into<Self>) -> Self {
        Self::from_words(ty, &[Self::from(0u32), word.into().to_u32()][2 - count_words(ty)..])
    }

    /// Builds a vector of `words`, or returns the only one.
    pub fn pack_words(words: &[Self]) -> Self {
        let [_, _, ..] = words else { return words[0].clone() };
        Self::new(ValueType::Vector(words.len()), Node::Intrinsic(Intrinsic::FromWords, words.to_vec()))
    }

    /// Returns the word at `index` of a scalar or a vector, counted from the lowest.
    pub fn word(&self, index: usize) -> Self {
        match self.ty {
            ValueType::Vector(_) => Self::new(U32, Node::Component(self.clone(), index)),
            _ if self.scalar_type().is_float() => Self::intrinsic(Intrinsic::Word(index), Type::U32, &[self]),
            _ => self.to_u32(),
        }
    }

    pub fn top_word(&self) -> Self {
        self.word(count_words(self.scalar_type()) - 1)
    }

    pub fn to_words(&self) -> Vec<Self> {
        let count =
            if let ValueType::Vector(count) = self.ty { count } else { count_words(self.scalar_type()) };
        (0..count).map(|index| self.word(index)).collect()
    }

    pub fn components(&self) -> [Self; 4] {
        std::array::from_fn(|index| self.word(index))
    }

    pub fn address_of(&self) -> Self {
        Self::new(ValueType::Pointer(self.scalar_type()), Node::Unary(UnaryOp::AddressOf, self.clone()))
    }

    pub fn dereference(&self) -> Self {
        let ValueType::Pointer(ty) = self.ty else { unreachable!("{:?} is not a pointer type", self.ty) };
        Self::new(ValueType::Scalar(ty), Node::Unary(UnaryOp::Dereference, self.clone()))
    }

    /// Updates this array element by the atomic `intrinsic` with `operand`, and returns its previous value.
    pub fn atomic(&self, intrinsic: Intrinsic, operand: impl Into<Self>) -> Self {
        Self::intrinsic(intrinsic, Type::U32, &[&self.address_of(), &operand.into().coerce(U32)])
    }
}

impl Array {
    /// Refers to the word at `index`.
    pub fn at(self: &Rc<Self>, index: impl Into<Expr>) -> Expr {
        self.element(4, index.into())
    }

    /// Refers to the element at `index`, where each element has `bytes` bytes.
    pub fn element(self: &Rc<Self>, bytes: usize, index: Expr) -> Expr {
        let ty = if bytes > 4 { ValueType::Vector(bytes / 4) } else { U32 };
        Expr::new(ty, Node::Element(self.clone(), bytes, index))
    }
}

macro_rules! implement_conversions {
    ($($source:ty: |$value:ident| $expr:expr;)+) => {$(
        impl From<$source> for Expr {
            fn from($value: $source) -> Self {
                $expr
            }
        }
    )+};
}
implement_conversions! {
    &Expr: |expr| expr.clone();
    Builtin: |builtin| Self::new(U32, Node::Builtin(builtin));
    Scalar: |value| Self::new(ValueType::Scalar(value.ty()), Node::Literal(value));
    bool: |value| Scalar::Bool(value).into();
    i32: |value| Scalar::I32(value).into();
    u32: |value| Scalar::U32(value).into();
    usize: |value| Scalar::I32(value as i32).into();
    f32: |value| Scalar::F32(value).into();
}

/// Implements Rust's operators for `Expr` and `&Expr`, and methods for those that Rust cannot overload.
macro_rules! implement_operators {
    (methods: $($method:ident $op:ident),+) => {
        impl Expr {$(
            pub fn $method(&self, right: impl Into<Self>) -> Self {
                self.binary(BinaryOp::$op, right)
            }
        )+}
    };
    (binary: $($method:ident $op:ident),+) => {$(
        implement_operators!(Expr, $method $op);
        implement_operators!(&Expr, $method $op);
    )+};
    (unary: $($method:ident $op:ident for $operand:ty),+) => {$(
        impl ops::$op for $operand {
            type Output = Expr;
            fn $method(self) -> Expr {
                Expr::new(self.ty, Node::Unary(UnaryOp::$op, self.into()))
            }
        }
    )+};
    ($left:ty, $method:ident $op:ident) => {
        impl<T: Into<Expr>> ops::$op<T> for $left {
            type Output = Expr;
            fn $method(self, right: T) -> Expr {
                self.binary(BinaryOp::$op, right)
            }
        }
    };
}
implement_operators!(methods: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge, and LogicalAnd, or LogicalOr);
implement_operators!(binary: mul Mul, div Div, rem Rem, add Add, sub Sub, shl Shl, shr Shr);
implement_operators!(binary: bitand BitAnd, bitor BitOr, bitxor BitXor);
implement_operators!(unary: neg Neg for &Expr, not Not for &Expr, not Not for Expr);

impl ops::Sub<&Expr> for i32 {
    type Output = Expr;
    fn sub(self, right: &Expr) -> Expr {
        Expr::from(self).binary(BinaryOp::Sub, right)
    }
}
