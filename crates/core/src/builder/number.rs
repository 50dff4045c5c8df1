//! Numbers with no type of their own, and arithmetic on them in 64 bits.

use std::str::FromStr;

use derive_more::{Display, From};

use crate::ir::{BinaryOp, Scalar, Type, UnaryOp};
use crate::{Error, Result};

/// A literal: it takes the type of whatever it meets. Params and vars are set with one too.
#[derive(Debug, Display, From, Clone, Copy, PartialEq)]
pub enum Number {
    /// A whole number.
    #[from(i32, u32, i64)]
    Int(i64),
    /// A number written with a point or an exponent.
    #[from(f32, f64)]
    #[display("{}", format_args!("{_0:?}"))]
    Float(f64),
    /// `true` or `false`.
    #[from]
    Bool(bool),
}

impl Number {
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
            Self::Bool(value) => value.into(),
        }
    }

    /// Returns the value if it is an integer, however it was written.
    pub(crate) fn to_integer(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i64),
            Self::Bool(_) => None,
        }
    }

    /// Converts as Rust's `as` does.
    pub(crate) fn cast(self, ty: Type) -> Scalar {
        match (self, ty) {
            (Self::Int(value), Type::I32) => Scalar::I32(value as i32),
            (Self::Int(value), Type::U32) => Scalar::U32(value as u32),
            (Self::Int(value), Type::F32) => Scalar::F32(value as f32),
            _ => Scalar::from_f64(ty, self.to_f64()),
        }
    }

    /// Returns the value as a `ty`, unless that is an integer type which cannot hold it.
    pub(crate) fn fit(self, ty: Type) -> Option<Scalar> {
        let fits = match ty {
            Type::Bool => matches!(self, Self::Bool(_)),
            Type::F32 | Type::F64 => !matches!(self, Self::Bool(_)),
            Type::I32 => self.to_integer().is_some_and(|value| i32::try_from(value).is_ok()),
            Type::U32 => self.to_integer().is_some_and(|value| u32::try_from(value).is_ok()),
        };
        fits.then(|| self.cast(ty))
    }

    /// Returns `None` where the operation does not take this kind of number.
    pub(crate) fn unary(self, op: UnaryOp) -> Option<Self> {
        let a = self.to_f64();
        Some(match (op, self) {
            (UnaryOp::Not, Self::Bool(a)) => Self::Bool(!a),
            (UnaryOp::Not, Self::Int(a)) => Self::Int(!a),
            (UnaryOp::Not, _) | (_, Self::Bool(_)) => return None,
            (UnaryOp::Neg, Self::Int(a)) => Self::Int(a.wrapping_neg()),
            (UnaryOp::Abs, Self::Int(a)) => Self::Int(a.wrapping_abs()),
            (UnaryOp::Sign, Self::Int(a)) => Self::Int(a.signum()),
            (UnaryOp::Neg, _) => Self::Float(-a),
            (UnaryOp::Abs, _) => Self::Float(a.abs()),
            (UnaryOp::Sign, _) => Self::Float(if a == 0.0 { a } else { a.signum() }),
            (UnaryOp::Floor, _) => Self::Float(a.floor()),
            (UnaryOp::Ceil, _) => Self::Float(a.ceil()),
            (UnaryOp::Round, _) => Self::Float(a.round_ties_even()),
            (UnaryOp::Sqrt, _) => Self::Float(a.sqrt()),
            // libm, not the platform's library, so that constants have the same bits everywhere.
            (UnaryOp::Exp, _) => Self::Float(libm::exp(a)),
            (UnaryOp::Log, _) => Self::Float(libm::log(a)),
            (UnaryOp::Sin, _) => Self::Float(libm::sin(a)),
            (UnaryOp::Cos, _) => Self::Float(libm::cos(a)),
            (UnaryOp::Tan, _) => Self::Float(libm::tan(a)),
            (UnaryOp::Tanh, _) => Self::Float(libm::tanh(a)),
            (UnaryOp::IsNan, _) => Self::Bool(a.is_nan()),
        })
    }

    /// Returns `None` where the operation does not take these kinds of number.
    pub(crate) fn binary(self, op: BinaryOp, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(Self::Bool(match op {
                BinaryOp::And => a & b,
                BinaryOp::Or => a | b,
                BinaryOp::Xor | BinaryOp::Ne => a ^ b,
                BinaryOp::Eq => a == b,
                _ => return None,
            })),
            (Self::Bool(_), _) | (_, Self::Bool(_)) => None,
            (Self::Int(a), Self::Int(b)) if !op.is_real() => {
                compare(op, a, b).or_else(|| evaluate_integers(op, a, b))
            }
            (a, b) => {
                compare(op, a.to_f64(), b.to_f64()).or_else(|| evaluate_floats(op, a.to_f64(), b.to_f64()))
            }
        }
    }
}

fn compare<T: PartialOrd>(op: BinaryOp, a: T, b: T) -> Option<Number> {
    Some(Number::Bool(match op {
        BinaryOp::Eq => a == b,
        BinaryOp::Ne => a != b,
        BinaryOp::Lt => a < b,
        BinaryOp::Le => a <= b,
        BinaryOp::Gt => a > b,
        BinaryOp::Ge => a >= b,
        _ => return None,
    }))
}

fn evaluate_integers(op: BinaryOp, a: i64, b: i64) -> Option<Number> {
    let quotient = || a.wrapping_div(b) - i64::from(a.wrapping_rem(b) != 0 && (a < 0) != (b < 0));
    Some(Number::Int(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::FloorDiv | BinaryOp::Rem if b == 0 => 0,
        BinaryOp::FloorDiv => quotient(),
        BinaryOp::Rem => a.wrapping_sub(b.wrapping_mul(quotient())),
        BinaryOp::Shl => a.unbounded_shl(u32::try_from(b).ok()?),
        BinaryOp::Shr => a.unbounded_shr(u32::try_from(b).ok()?),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        _ => return None,
    }))
}

fn evaluate_floats(op: BinaryOp, a: f64, b: f64) -> Option<Number> {
    Some(Number::Float(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::FloorDiv => (a / b).floor(),
        BinaryOp::Rem => a - b * (a / b).floor(),
        BinaryOp::Min if a < b => a,
        BinaryOp::Max if a > b => a,
        BinaryOp::Min | BinaryOp::Max => b,
        BinaryOp::Hypot => libm::hypot(a, b),
        BinaryOp::Pow => libm::pow(a, b),
        BinaryOp::Atan2 => libm::atan2(a, b),
        _ => return None,
    }))
}

/// Evaluates `op` on `a`, if it accepts that type.
pub(crate) fn typed_unary(op: UnaryOp, a: Scalar) -> Option<Scalar> {
    Some(Number::from(a).unary(op)?.cast(op.result(a.ty())?))
}

/// Evaluates `op` on `a` and `b`, if it accepts their common type. Rounding the 64-bit result of one
/// operation gives what the narrower arithmetic gives.
pub(crate) fn typed_binary(op: BinaryOp, a: Scalar, b: Scalar) -> Option<Scalar> {
    let b = match op {
        BinaryOp::Shl | BinaryOp::Shr => Number::Int((b.bits() % 32) as i64),
        BinaryOp::FloorDiv if a.ty() == Type::F32 => {
            return typed_unary(UnaryOp::Floor, typed_binary(BinaryOp::Div, a, b)?);
        }
        BinaryOp::Rem if a.ty() == Type::F32 => {
            let whole = typed_binary(BinaryOp::Mul, b, typed_binary(BinaryOp::FloorDiv, a, b)?)?;
            return typed_binary(BinaryOp::Sub, a, whole);
        }
        _ => b.into(),
    };
    Some(Number::from(a).binary(op, b)?.cast(op.result(a.ty())?))
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool(value) => value.into(),
            Scalar::I32(value) => value.into(),
            Scalar::U32(value) => value.into(),
            Scalar::F32(value) => value.into(),
            Scalar::F64(value) => value.into(),
        }
    }
}

impl FromStr for Number {
    type Err = Error;

    /// Reads a literal of the language, with an optional sign.
    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().replace('_', "");
        let (sign, digits) = plain.strip_prefix('-').map_or(("", &*plain), |digits| ("-", digits));
        let number = if let Some(hex) = digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            i64::from_str_radix(&format!("{sign}{hex}"), 16).ok().map(Self::Int)
        } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            plain.parse().ok().map(Self::Int)
        } else {
            let number = plain.parse().map(Self::Int).or(plain.parse().map(Self::Float));
            number.or(plain.parse().map(Self::Bool)).ok()
        };
        number.ok_or_else(|| Error::Argument(format!("`{text}` is not a number that fits in 64 bits")))
    }
}
