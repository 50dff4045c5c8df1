//! The types that a tensor can hold.

use bytemuck::{CheckedBitPattern, NoUninit};
use half::f16;

use crate::{ElementType, Error, Result};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that a tensor can hold.
pub trait TensorElement: NoUninit + CheckedBitPattern + Send + Sync + sealed::Sealed {
    /// The same type as a value.
    const TYPE: TensorType;
}

macro_rules! tensor_types {
    ($($name:ident $rust:ident),*) => {
        /// The type of a tensor's values. The discriminants are the ABI's `HG_ELEMENT_*` codes.
        #[derive(Debug, derive_more::Display, Clone, Copy, PartialEq, Eq, Hash)]
        #[display(rename_all = "lowercase")]
        #[allow(missing_docs, reason = "each is the Rust type of the same name")]
        pub enum TensorType {
            $($name,)*
        }

        $(impl sealed::Sealed for $rust {})*
        $(impl TensorElement for $rust {
            const TYPE: TensorType = TensorType::$name;
        })*

        impl TensorType {
            /// Every type, in the order of the discriminants.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Returns the name in Rust.
            pub fn name(self) -> &'static str {
                [$(stringify!($rust)),*][self as usize]
            }

            /// Returns the size of one value.
            pub fn bytes(self) -> usize {
                [$(size_of::<$rust>()),*][self as usize]
            }
        }
    };
}

tensor_types! {
    F32 f32, F64 f64, F16 f16, I32 i32, U32 u32, I16 i16, U16 u16, U8 u8, I64 i64, U64 u64, I8 i8, Bool bool
}

impl TensorType {
    pub(super) fn from_abi(code: u32) -> Result<Self> {
        let unknown =
            || Error::Provider(format!("a tensor has the unknown type {code}; update this program"));
        Self::ALL.get(code as usize).copied().ok_or_else(unknown)
    }
}

impl From<ElementType> for TensorType {
    fn from(element: ElementType) -> Self {
        Self::ALL[element as usize]
    }
}
