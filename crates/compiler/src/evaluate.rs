//! The semantics of every primitive, defined once. Constant folding and scalars apply it to one value, and a back end
//! can apply it to whole vectors.

use halogrid_core::{Scalar, Type, f16};

use crate::{Binary, Fusion, Primitive, Unary};

/// A Rust type that stands for a [`Type`].
pub trait Lane: Copy + Into<Scalar> + 'static {
    /// Returns the value whose bits are the low bits of `bits`.
    fn from_bits(bits: u64) -> Self;
}

macro_rules! impl_lanes {
    ($($name:ident $rust:ty),*) => {$(
        impl Lane for $rust {
            fn from_bits(bits: u64) -> Self {
                let Scalar::$name(value) = Scalar::from_bits(Type::$name, bits) else { unreachable!() };
                value
            }
        }
    )*};
}
impl_lanes!(Bool bool, I32 i32, U32 u32, F32 f32, F64 f64);

/// Receives the function that a primitive stands for.
pub trait Visitor: Sized {
    /// The result of visiting the function.
    type Output;

    /// Visits `f`, a function of three values. One of fewer values ignores the rest, which have its first operand's type.
    fn visit<A: Lane, B: Lane, C: Lane, R: Lane>(
        self,
        f: impl Fn(A, B, C) -> R + Send + Sync + 'static,
    ) -> Self::Output;

    /// Visits `f`, a function of one value.
    fn visit_1<A: Lane, R: Lane>(self, f: impl Fn(A) -> R + Send + Sync + 'static) -> Self::Output {
        self.visit(move |a, _: A, _: A| f(a))
    }

    /// Visits `f`, a function of two values.
    fn visit_2<A: Lane, R: Lane>(self, f: impl Fn(A, A) -> R + Send + Sync + 'static) -> Self::Output {
        self.visit(move |a, b, _: A| f(a, b))
    }
}

/// Evaluates `$body` with `$t` naming whichever of the listed types `$ty` is.
macro_rules! typed {
    ($ty:expr, $t:ident in [$($name:ident $rust:ty),*] => $body:expr) => {
        match $ty {
            $(Type::$name => {
                type $t = $rust;
                $body
            })*
            other => unreachable!("no such primitive on {other}"),
        }
    };
    ($ty:expr, float $t:ident => $body:expr) => { typed!($ty, $t in [F32 f32, F64 f64] => $body) };
    ($ty:expr, integer $t:ident => $body:expr) => { typed!($ty, $t in [I32 i32, U32 u32] => $body) };
    ($ty:expr, bits $t:ident => $body:expr) => { typed!($ty, $t in [Bool bool, I32 i32, U32 u32] => $body) };
    ($ty:expr, number $t:ident => $body:expr) => { typed!($ty, $t in [I32 i32, U32 u32, F32 f32, F64 f64] => $body) };
}

/// Passes to `v` the function of `primitive`, given the types of its operands and the type `ty` of its result.
/// `primitive` must not be a constant.
pub fn visit<V: Visitor>(primitive: Primitive<Type>, ty: Type, v: V) -> V::Output {
    match primitive {
        Primitive::Const(_) => unreachable!("a constant is not a function"),
        Primitive::Unary(op, from) => visit_unary(op, from, ty, v),
        Primitive::Binary(op, from, _) => visit_binary(op, from, v),
        Primitive::Select(..) => typed!(ty, number T => v.visit(|c: bool, a: T, b: T| if c { a } else { b })),
        Primitive::Fma(Fusion::Add, ..) => typed!(ty, float T => v.visit(T::mul_add)),
        Primitive::Fma(Fusion::Sub, ..) => {
            typed!(ty, float T => v.visit(|a: T, b: T, c: T| a.mul_add(b, -c)))
        }
        Primitive::Fma(Fusion::SubFrom, ..) => {
            typed!(ty, float T => v.visit(|a: T, b: T, c: T| (-a).mul_add(b, c)))
        }
    }
}

fn visit_unary<V: Visitor>(op: Unary, from: Type, to: Type, v: V) -> V::Output {
    match (op, from, to) {
        (Unary::Neg, ..) => typed!(from, float T => v.visit_1(|a: T| -a)),
        (Unary::Abs, Type::I32, _) => v.visit_1(i32::wrapping_abs),
        (Unary::Abs, ..) => typed!(from, float T => v.visit_1(T::abs)),
        (Unary::Not, ..) => v.visit_1(|a: bool| !a),
        (Unary::Sqrt, ..) => typed!(from, float T => v.visit_1(T::sqrt)),
        (Unary::Floor, ..) => typed!(from, float T => v.visit_1(T::floor)),
        (Unary::Ceil, ..) => typed!(from, float T => v.visit_1(T::ceil)),
        (Unary::Round, ..) => typed!(from, float T => v.visit_1(T::round_ties_even)),
        (Unary::Convert, Type::I32, _) => typed!(to, float T => v.visit_1(|a: i32| a as T)),
        (Unary::Convert, _, Type::I32) => typed!(from, float T => v.visit_1(|a: T| a as i32)),
        (Unary::Convert, Type::F32, _) => v.visit_1(|a: f32| f64::from(a)),
        (Unary::Convert, ..) => v.visit_1(|a: f64| a as f32),
        (Unary::Reinterpret, ..) | (Unary::TopBits, Type::F32, _) | (Unary::FromTopBits, _, Type::F32) => {
            v.visit_1(|a: u32| a)
        }
        (Unary::TopBits, ..) => v.visit_1(|a: f64| (a.to_bits() >> 32) as u32),
        (Unary::FromTopBits, ..) => v.visit_1(|a: u32| f64::from_bits(u64::from(a) << 32)),
        (Unary::RoundToHalf, ..) => v.visit_1(|a: f32| f16::from_f32(a).to_f32()),
    }
}

fn visit_binary<V: Visitor>(op: Binary, ty: Type, v: V) -> V::Output {
    match (op, ty) {
        (Binary::Add, Type::I32 | Type::U32) => v.visit_2(u32::wrapping_add),
        (Binary::Sub, Type::I32 | Type::U32) => v.visit_2(u32::wrapping_sub),
        (Binary::Mul, Type::I32 | Type::U32) => v.visit_2(u32::wrapping_mul),
        (Binary::MulHigh, _) => v.visit_2(|a: u32, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        (Binary::Div, Type::U32) => v.visit_2(|a: u32, b| a.checked_div(b).unwrap_or(0)),
        (Binary::Div, Type::I32) => v.visit_2(|a: i32, b| (f64::from(a) / f64::from(b)).floor() as i32),
        (Binary::Add, _) => typed!(ty, float T => v.visit_2(|a: T, b| a + b)),
        (Binary::Sub, _) => typed!(ty, float T => v.visit_2(|a: T, b| a - b)),
        (Binary::Mul, _) => typed!(ty, float T => v.visit_2(|a: T, b| a * b)),
        (Binary::Div, _) => typed!(ty, float T => v.visit_2(|a: T, b| a / b)),
        (Binary::Min, _) => typed!(ty, number T => v.visit_2(|a: T, b| if a < b { a } else { b })),
        (Binary::Max, _) => typed!(ty, number T => v.visit_2(|a: T, b| if a > b { a } else { b })),
        (Binary::Scale, _) => typed!(ty, float T => v.visit_2(|a: T, b: T| {
            let power = |n: i64| <T as Lane>::from_bits(((n + i64::from(T::MAX_EXP) - 1) << (T::MANTISSA_DIGITS - 1)) as u64);
            let exponent = i64::from(b as i32);
            a * power(exponent >> 1) * power(exponent - (exponent >> 1))
        })),
        (Binary::ReduceAngle(reduction), Type::F32) => v.visit_2(move |a, b| reduction.apply_f32(a, b)),
        (Binary::ReduceAngle(reduction), _) => v.visit_2(move |a, b| reduction.apply_f64(a, b)),
        (Binary::And, _) => typed!(ty, bits T => v.visit_2(|a: T, b| a & b)),
        (Binary::Or, _) => typed!(ty, bits T => v.visit_2(|a: T, b| a | b)),
        (Binary::Xor, _) => typed!(ty, bits T => v.visit_2(|a: T, b| a ^ b)),
        (Binary::Shl, _) => v.visit_2(u32::wrapping_shl),
        (Binary::Shr, _) => typed!(ty, integer T => v.visit_2(|a: T, b| a >> (b & 31))),
        (Binary::Eq, _) => typed!(ty, number T => v.visit_2(|a: T, b| a == b)),
        (Binary::Ne, _) => typed!(ty, number T => v.visit_2(|a: T, b| a != b)),
        (Binary::Lt, _) => typed!(ty, number T => v.visit_2(|a: T, b| a < b)),
        (Binary::Le, _) => typed!(ty, number T => v.visit_2(|a: T, b| a <= b)),
    }
}

/// Returns the bits of the result, of type `ty`, of `primitive`, given the type and the bits of each operand.
pub fn scalar(primitive: Primitive<(Type, u64)>, ty: Type) -> u64 {
    struct ScalarEvaluator([u64; 3]);
    impl Visitor for ScalarEvaluator {
        type Output = u64;

        fn visit<A: Lane, B: Lane, C: Lane, R: Lane>(self, f: impl Fn(A, B, C) -> R) -> u64 {
            f(A::from_bits(self.0[0]), B::from_bits(self.0[1]), C::from_bits(self.0[2])).into().bits()
        }
    }
    if let Primitive::Const(bits) = primitive {
        return bits;
    }
    let mut operands = primitive.operands();
    let bits = std::array::from_fn(|_| operands.next().map_or(0, |(_, bits)| bits));
    visit(primitive.map(|(ty, _)| ty), ty, ScalarEvaluator(bits))
}
