//! The jobs of one iteration of a tile's wavefront. A job has no state: the front alone determines which of its rows
//! are due, so every decision is made once for the tile.

use std::ops::Range;

use crate::array_view::Row;
use crate::code::Executable;
use crate::sweep::execution::store::RowWriter;
use crate::sweep::span::Span;

/// The size class of the rows of bit planes. Classes 0 to 3 are for cells of 1, 2, 4 and 8 bytes.
pub(in crate::sweep) const BIT_PLANE_CLASS: usize = 4;

/// A table whose rows come from the row pool.
#[derive(Clone, Copy)]
pub(in crate::sweep) struct PooledRows {
    pub table: *mut Row,
    pub size_class: usize,
    /// The bytes by which its rows start before the pool's.
    pub shift: usize,
}

pub(in crate::sweep) struct Job {
    pub rows: Span,
    pub lead: i64,
    pub kind: JobKind,
}

pub(in crate::sweep) enum JobKind {
    Acquire(PooledRows),
    Release(PooledRows),
    /// Fills the first table with the rows of the second, moved back by so many bytes.
    Reuse(*mut Row, *mut Row, usize),
    /// Runs a kernel, with this range of the frames' words.
    Call(*const Executable, Range<usize>),
    /// Copies rows of an array with their ghost columns, for this task.
    Load(usize),
    /// Fills rows that lie outside the array, for this task.
    LoadOutside(usize),
    /// Fills the ghost columns of this buffer.
    FillGhostColumns(usize),
    /// Fills the ghost rows of this buffer on this side.
    FillGhostRows(usize, usize),
    /// Copies these positions to the first buffer from the second, where they are so many rows further down.
    Copy([usize; 2], Span, i32),
    /// Converts the row layout, for this task.
    Transpose(usize),
    /// Adds this task's input to the accumulator with this index.
    Reduce(usize, usize),
    /// Writes a table's rows, from this byte offset on, to an array.
    Store(*mut Row, isize, RowWriter),
}
