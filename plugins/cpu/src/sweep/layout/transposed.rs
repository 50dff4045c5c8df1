//! The dimension-lifted transposed layout of a row, in which a cell's neighbours are in the same lane of adjacent vectors.
//!
//! In AVX2, an unaligned vector costs as much as two or three operations, whether it is loaded or shuffled together.
//! So a long group transposes each row as it loads it: the columns are split into one *segment* for each lane, and a
//! vector gets one cell of every segment. AVX-512 shifts lanes with one instruction, and keeps the natural layout.
//!
//! ```text
//! columns     0 1 2   3 4 5   6 7 8   9 A B
//! positions   (. 2 5 8)   0 3 6 9   1 4 7 A   2 5 8 B   (3 6 9 .)
//! ```
//!
//! The vectors in brackets are *halo vectors*: copies of those at the other end, shifted by one lane. A stage computes
//! every position, so those that no reader needs are undefined.

use halogrid_compiler::boundary::Cell;

use super::ghost_runs::CopyRun;
use crate::sweep::span::Span;

/// The side of the largest square that is transposed at once.
pub(super) const MIN_SEGMENT_LENGTH: i64 = 16;

/// The map between columns and positions in a tile's transposed rows. The positions of a bit plane are bits.
#[derive(Debug, Clone, Copy)]
pub(in crate::sweep) struct Transposition {
    pub lanes: i64,
    pub segment_length: i64,
    pub first_column: i64,
    pub is_sliced: bool,
}

impl Transposition {
    pub fn columns(self) -> Span {
        Span::new(self.first_column, self.first_column + self.lanes * self.segment_length)
    }

    /// Returns the positions of [`Self::columns`], without halo vectors.
    pub fn positions(self) -> Span {
        let start = if self.is_sliced { 0 } else { self.first_column & -self.lanes };
        Span::new(start, start + self.lanes * self.segment_length)
    }

    /// Returns the positions with `halo_widths` halo vectors as a kernel indexes them: in cells, or in bytes of a plane.
    pub fn kernel_indices(self, halo_widths: [i32; 2]) -> Span {
        if self.is_sliced {
            return Span::new(0, self.segment_length).expand(halo_widths);
        }
        self.positions().expand(halo_widths.map(|vectors| vectors * self.lanes as i32))
    }

    /// Returns the first column of each segment, and its part within `columns`.
    #[inline]
    pub fn split_segments(self, columns: Span) -> impl Iterator<Item = (i64, Span)> {
        let starts = (0..self.lanes).map(move |lane| self.first_column + lane * self.segment_length);
        starts.map(move |start| (start, columns.intersect(Span::new(start, start + self.segment_length))))
    }

    pub fn to_position(self, column: i64) -> i64 {
        let index = column - self.first_column;
        self.positions().start + index % self.segment_length * self.lanes + index / self.segment_length
    }

    pub fn to_column(self, position: i64) -> i64 {
        let index = position - self.positions().start;
        self.first_column + index % self.lanes * self.segment_length + index / self.lanes
    }

    /// Converts `run` from columns to positions, one cell at a time.
    pub(super) fn scatter_run(self, run: CopyRun) -> impl Iterator<Item = CopyRun> {
        run.columns.indices().zip(0..).map(move |(column, index)| CopyRun {
            columns: Span::single(self.to_position(column)),
            source: match run.source {
                Cell::Inside(first) => Cell::Inside(self.to_position(first + index)),
                other => other,
            },
            ..run
        })
    }

    /// Returns the copies that fill `left` and `right` halo vectors.
    pub(super) fn plan_halo_vectors(self, [left, right]: [i32; 2]) -> impl Iterator<Item = CopyRun> {
        let (positions, distance) = (self.positions(), self.lanes * self.segment_length - 1);
        let before = (1..=left.into()).map(move |n: i64| (positions.start - n * self.lanes, distance));
        let after = (0..right.into()).map(move |n: i64| (positions.end + n * self.lanes, -distance));
        let copy = move |(to, by)| CopyRun::new(Span::new(to, to + self.lanes), Cell::Inside(to + by));
        before.chain(after).map(copy)
    }
}
