//! The indices by which a plan refers to scalars, arrays and domains.

use derive_more::Display;

/// The index of a scalar register.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[display("r{_0}")]
pub struct Register(pub usize);

/// A name for an array.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[display("a{_0}")]
pub struct Slot(pub usize);

/// Identifies an index space: a width and a height that a run gives it. Tables have sizes of their own instead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DomainId(pub usize);

impl DomainId {
    /// The domain of `nx` by `ny` cells, which is the only one that programs can declare.
    pub const MAIN: Self = Self(0);
}
