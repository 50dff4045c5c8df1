//! The checks, by group.
//!
//! Compiling is most of the suite's time on a GPU, so cases that do not affect each other share a program.

mod arrays;
mod boundaries;
mod calls;
mod common;
mod formulas;
mod large;
mod native;
mod operations;
mod parts;
mod reductions;
mod relaxed;
mod resource_limits;
mod rounding;
mod special_values;
mod streams;
mod structure;

use crate::Check;

/// Returns every check, in the order in which they build on each other.
pub fn suite() -> Vec<Check> {
    let groups = [
        arrays::checks,
        streams::checks,
        operations::checks,
        rounding::checks,
        boundaries::checks,
        reductions::checks,
        structure::checks,
        resource_limits::checks,
        large::checks,
        calls::checks,
        parts::checks,
        native::checks,
    ];
    groups.into_iter().flat_map(|group| group()).collect()
}
