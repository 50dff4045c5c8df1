//! The parameters of code generation.

use crate::CodePath;

/// The most rows that machine code computes at once, by unroll-and-jam.
pub(crate) const MAX_JAMMED_ROWS: usize = 4;

/// The settings that all the kernels of a program are compiled with.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CodeTarget {
    pub path: CodePath,
    /// Applies to machine code only: Rust code must run under the default floating-point mode.
    pub may_flush_subnormals: bool,
}

/// How a kernel's code accesses its rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Variant {
    Plain,
    /// Whole vectors are written with non-temporal stores.
    Streaming,
    /// The cell in the next column is in the next vector. The kernel must have no sliding window.
    Transposed,
}
