//! The limits of the language. Past any of them a program or a size is rejected at once.

/// The longest source text, in bytes.
pub const SOURCE_BYTES: usize = 1 << 20;
/// The deepest nesting of brackets, blocks, lists or function calls.
pub const NESTING: usize = 256;
/// The most distinct operations after functions, folds and gathers are expanded.
pub const OPERATIONS: usize = 200_000;
/// The largest offset at which a value reads a grid.
pub const OFFSET: i32 = 4096;
/// The longest side of a grid.
pub const SIDE: usize = 1 << 30;

/// The most work that expansion may do, counting what folds to constants or repeats an earlier
/// operation. It keeps the rejection of a huge expansion quick where [`OPERATIONS`] would never trip.
pub(crate) const EXPANSION: usize = 25 * OPERATIONS;
