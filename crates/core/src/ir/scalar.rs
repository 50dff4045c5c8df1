//! The types that programs compute in, and single values of them.

use derive_more::{Display, From};
use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;

named_enum! {
    /// The type of a value.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
    #[allow(missing_docs, reason = "each is the Rust type of the same name")]
    pub enum Type {
        Bool = "bool",
        I32 = "i32",
        U32 = "u32",
        F32 = "f32",
        F64 = "f64",
    }
}

impl Type {
    /// The types of params, vars and casts.
    pub const NUMBERS: [Self; 4] = [Self::F32, Self::F64, Self::I32, Self::U32];

    /// Returns whether it is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Returns whether it is `i32` or `u32`.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32)
    }
}

/// One typed value.
#[derive(Debug, Display, From, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "each holds the Rust type of the same name")]
pub enum Scalar {
    Bool(bool),
    I32(i32),
    U32(u32),
    #[display("{}", format_args!("{_0:?}"))]
    F32(f32),
    #[display("{}", format_args!("{_0:?}"))]
    F64(f64),
}

impl Scalar {
    /// Returns the value of type `ty` whose bits are the low bits of `bits`.
    pub fn from_bits(ty: Type, bits: u64) -> Self {
        match ty {
            Type::Bool => Self::Bool(bits != 0),
            Type::I32 => Self::I32(bits as i32),
            Type::U32 => Self::U32(bits as u32),
            Type::F32 => Self::F32(f32::from_bits(bits as u32)),
            Type::F64 => Self::F64(f64::from_bits(bits)),
        }
    }

    /// Returns `value` converted to `ty` as Rust's `as` does.
    pub fn from_f64(ty: Type, value: f64) -> Self {
        match ty {
            Type::Bool => Self::Bool(value != 0.0),
            Type::I32 => Self::I32(value as i32),
            Type::U32 => Self::U32(value as u32),
            Type::F32 => Self::F32(value as f32),
            Type::F64 => Self::F64(value),
        }
    }

    /// Returns its bits, extended with zeros.
    pub fn bits(self) -> u64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::I32(value) => value.cast_unsigned().into(),
            Self::U32(value) => value.into(),
            Self::F32(value) => value.to_bits().into(),
            Self::F64(value) => value.to_bits(),
        }
    }

    /// Returns its type.
    pub fn ty(self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::I32(_) => Type::I32,
            Self::U32(_) => Type::U32,
            Self::F32(_) => Type::F32,
            Self::F64(_) => Type::F64,
        }
    }

    /// Returns the value, exactly.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::I32(value) => value.into(),
            Self::U32(value) => value.into(),
            Self::F32(value) => value.into(),
            Self::F64(value) => value,
        }
    }
}
