//! Handles to nodes with overloaded operators, so that expansions read as formulas.

use std::ops;

use halogrid_core::{Scalar, Type};

use super::{Id, Node, Op, SharedGraph};
use crate::{Binary, Bounds, Fusion, Options, Primitive, Unary};

#[derive(Clone, Copy)]
pub(crate) struct Value<'g> {
    pub graph: &'g SharedGraph,
    pub id: Id,
}

/// A value, or a number that takes the type of the other operand.
pub(crate) trait Operand<'g>: Copy {
    fn to_value(self, other: Value<'g>) -> Value<'g>;
}

impl<'g> Operand<'g> for Value<'g> {
    fn to_value(self, _: Self) -> Self {
        self
    }
}

impl<'g, N: Into<f64> + Copy> Operand<'g> for N {
    fn to_value(self, other: Value<'g>) -> Value<'g> {
        other.constant(other.ty(), self.into())
    }
}

macro_rules! methods {
    ($($unary:ident $unary_op:ident),*; $($binary:ident $binary_op:ident),*) => {
        $(pub fn $unary(self) -> Self {
            self.unary(Unary::$unary_op, self.ty())
        })*
        $(pub fn $binary(self, other: impl Operand<'g>) -> Self {
            self.binary(Binary::$binary_op, other)
        })*
    };
}

impl<'g> Value<'g> {
    pub fn new(graph: &'g SharedGraph, op: Op, ty: Type) -> Self {
        Self { graph, id: graph.borrow_mut().add_node(op, ty) }
    }

    pub fn node(self) -> Node {
        self.graph.borrow().nodes[self.id]
    }

    pub fn ty(self) -> Type {
        self.node().ty
    }

    pub fn get_options(self) -> Options {
        self.graph.borrow().options
    }

    pub fn as_constant(self) -> Option<f64> {
        self.graph.borrow().get_constant(self.id).map(Scalar::to_f64)
    }

    pub fn is_from_integer(self) -> bool {
        self.graph.borrow().is_from_integer(self.id)
    }

    /// Records that this node lies within `low..=high` wherever it is used.
    pub fn assume(self, Bounds(low, high): Bounds) -> Self {
        let bounds = &mut self.graph.borrow_mut().nodes[self.id].bounds;
        *bounds = Bounds(bounds.0.max(low), bounds.1.min(high));
        self
    }

    /// Returns the constant `value` of type `ty` in the same graph.
    pub fn constant(self, ty: Type, value: f64) -> Self {
        self.primitive(Primitive::Const(Scalar::from_f64(ty, value).bits()), ty)
    }

    /// Returns the constant `value` of the same type.
    pub fn constant_like(self, value: impl Into<f64>) -> Self {
        self.constant(self.ty(), value.into())
    }

    fn primitive(self, primitive: Primitive<Self>, ty: Type) -> Self {
        Self::new(self.graph, Op::Primitive(primitive.map(|operand| operand.id)), ty)
    }

    pub fn unary(self, op: Unary, ty: Type) -> Self {
        self.primitive(Primitive::Unary(op, self), ty)
    }

    pub fn binary(self, op: Binary, other: impl Operand<'g>) -> Self {
        let other = other.to_value(self);
        Self { id: self.graph.borrow_mut().add_binary(op, self.id, other.id), ..self }
    }

    methods!(abs Abs, sqrt Sqrt, floor Floor, ceil Ceil, round Round; min Min, max Max, eq Eq, ne Ne, lt Lt, le Le);

    pub fn gt(self, other: impl Operand<'g>) -> Self {
        other.to_value(self).lt(self)
    }

    pub fn ge(self, other: impl Operand<'g>) -> Self {
        other.to_value(self).le(self)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// Clamps to `low..=high`, and keeps a NaN.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.constant_like(high).min(self.constant_like(low).max(self))
    }

    /// Returns `self * b + c`, rounded once.
    pub fn fma(self, b: impl Operand<'g>, c: impl Operand<'g>) -> Self {
        self.fused(Fusion::Add, b, c)
    }

    pub fn fused(self, signs: Fusion, b: impl Operand<'g>, c: impl Operand<'g>) -> Self {
        self.primitive(Primitive::Fma(signs, self, b.to_value(self), c.to_value(self)), self.ty())
    }

    /// Returns `then` where this is true, and `otherwise` elsewhere.
    pub fn select(self, then: impl Operand<'g>, otherwise: Self) -> Self {
        self.primitive(Primitive::Select(self, then.to_value(otherwise), otherwise), otherwise.ty())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'g, O: Operand<'g>> ops::$trait<O> for Value<'g> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Shl shl Shl, Shr shr Shr,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(Unary::Neg, self.ty()) } else { self.constant_like(0) - self }
    }
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        match self.ty() {
            Type::Bool => self.unary(Unary::Not, Type::Bool),
            Type::U32 => self ^ u32::MAX,
            _ => self ^ -1,
        }
    }
}
