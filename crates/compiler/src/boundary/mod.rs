//! Boundary rules: folds an index back into a grid, in constant time at any distance.
//!
//! Between two mirroring rules the cells repeat with a period of about twice the grid. With any other pair, an index is
//! mirrored at most once before a rule resolves it. [`fold_index`] computes that for a known index, and `symbolic`
//! emits the same arithmetic into gathers and into a [`kernel`].

mod antisymmetry;
mod fold;
mod symbolic;

pub use antisymmetry::Antisymmetry;
pub use fold::{Cell, FoldedIndex, Rules, fold_index};
pub(crate) use symbolic::gather;
pub use symbolic::{Known, kernel};
