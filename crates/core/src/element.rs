//! The types that a grid can store.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

use crate::ir::Type;
use crate::named_enum::named_enum;

named_enum! {
    /// The type of a grid's cells. The discriminants are the ABI's `HG_ELEMENT_*` codes.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[allow(missing_docs, reason = "each is the Rust type of the same name")]
    pub enum ElementType {
        F32 = "f32",
        F64 = "f64",
        F16 = "f16",
        I32 = "i32",
        U32 = "u32",
        I16 = "i16",
        U16 = "u16",
        U8 = "u8",
    }
}

impl ElementType {
    /// Returns the size of one cell.
    #[inline]
    pub const fn bytes(self) -> usize {
        crate::with_element!(self, T => size_of::<T>())
    }

    /// Returns the type that a program gets by reading a cell.
    pub fn read_as(self) -> Type {
        match self {
            Self::F32 | Self::F16 => Type::F32,
            Self::F64 => Type::F64,
            Self::U32 => Type::U32,
            Self::I32 | Self::I16 | Self::U16 | Self::U8 => Type::I32,
        }
    }

    /// Returns the minimum and maximum value of an integer type.
    pub fn range(self) -> Option<(i64, i64)> {
        match self {
            Self::F32 | Self::F64 | Self::F16 => None,
            Self::I32 => Some((i32::MIN.into(), i32::MAX.into())),
            Self::U32 => Some((0, u32::MAX.into())),
            Self::I16 => Some((i16::MIN.into(), i16::MAX.into())),
            Self::U16 => Some((0, u16::MAX.into())),
            Self::U8 => Some((0, u8::MAX.into())),
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that a grid can store.
pub trait Element: bytemuck::Pod + Default + PartialOrd + fmt::Debug + Send + Sync + sealed::Sealed {
    /// The same type as a value.
    const TYPE: ElementType;

    /// Returns the value, exactly.
    fn to_f64(self) -> f64;

    /// Converts as Rust's `as` does.
    fn from_f64(value: f64) -> Self;
}

macro_rules! elements {
    ($($rust:ty: $name:ident, $convert:expr;)*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$name;

            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline]
            fn from_f64(value: f64) -> Self {
                $convert(value)
            }
        }
    )*};
}

elements! {
    f32: F32, |v| v as f32;
    f64: F64, |v| v;
    f16: F16, nearest_f16;
    i32: I32, |v| v as i32;
    u32: U32, |v| v as u32;
    i16: I16, |v| v as i16;
    u16: U16, |v| v as u16;
    u8: U8, |v| v as u8;
}

/// Rounds once. `f16::from_f64` goes through `f32` on some CPUs, and so rounds twice.
fn nearest_f16(value: f64) -> f16 {
    let near = value as f32;
    if f64::from(near) == value || !near.is_finite() {
        return f16::from_f32(near);
    }
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    f16::from_f32(f32::from_bits(toward_zero | 1))
}

/// Evaluates an expression with `$alias` naming the Rust type of an [`ElementType`].
///
/// ```
/// use halogrid_core::{ElementType, with_element};
///
/// assert_eq!(with_element!(ElementType::U16, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_element {
    ($element:expr, $alias:ident => $body:expr) => {
        $crate::with_element!(@each $element, $alias, $body,
            F32 f32, F64 f64, F16 $crate::f16, I32 i32, U32 u32, I16 i16, U16 u16, U8 u8)
    };
    (@each $element:expr, $alias:ident, $body:expr, $($name:ident $rust:ty),*) => {
        match $element {
            $($crate::ElementType::$name => {
                type $alias = $rust;
                $body
            })*
        }
    };
}

impl Type {
    /// Returns the element type that stores every value of this type.
    pub fn element(self) -> ElementType {
        match self {
            Self::Bool => ElementType::U8,
            Self::I32 => ElementType::I32,
            Self::U32 => ElementType::U32,
            Self::F32 => ElementType::F32,
            Self::F64 => ElementType::F64,
        }
    }
}
