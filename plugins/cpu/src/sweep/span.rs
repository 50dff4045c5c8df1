//! Intervals of columns or rows.

use std::ops::Range;

/// The half-open interval `start..end`. The default is [`Self::EMPTY`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: i64,
    pub end: i64,
}

/// Columns, then rows.
pub(crate) type Area = [Span; 2];

impl Span {
    /// The identity of [`Self::hull`].
    pub const EMPTY: Self = Self::new(i64::MAX / 2, i64::MIN / 2);
    /// A superset of every domain and its ghost zone.
    pub const ALL: Self = Self::new(i64::MIN / 4, i64::MAX / 4);

    pub const fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    /// Returns the span that holds only `index`.
    pub fn single(index: i64) -> Self {
        Self::new(index, index + 1)
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn len(self) -> usize {
        (self.end - self.start).max(0) as usize
    }

    pub fn indices(self) -> Range<i64> {
        self.start..self.end
    }

    /// Returns the smallest span that holds `self` and `other`.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub fn intersect(self, other: Self) -> Self {
        let common = Self::new(self.start.max(other.start), self.end.min(other.end));
        if common.is_empty() { Self::EMPTY } else { common }
    }

    /// Moves the start down by `low`, and the end up by `high`.
    pub fn expand(self, [low, high]: [i32; 2]) -> Self {
        Self::new(self.start - i64::from(low), self.end + i64::from(high))
    }

    /// Expands to multiples of `alignment`, which is a power of two.
    pub fn align_outward(self, alignment: i64) -> Self {
        Self::new(self.start & -alignment, (self.end + alignment - 1) & -alignment)
    }

    /// Shrinks to multiples of `alignment`, which is a power of two.
    pub fn align_inward(self, alignment: i64) -> Self {
        Self::new((self.start + alignment - 1) & -alignment, self.end & -alignment)
    }

    /// Returns the parts that lie before and after `other`.
    pub fn split_around(self, other: Self) -> [Self; 2] {
        [Self::new(self.start, self.end.min(other.start)), Self::new(self.start.max(other.end), self.end)]
    }

    /// Returns the parts that are not in `other`, which may be empty.
    pub fn subtract(self, other: Self) -> [Self; 2] {
        if other.is_empty() { [self, other] } else { self.split_around(other) }
    }

    /// Returns the parts that lie before and after `0..size`.
    pub fn split_outside(self, size: i64) -> [Self; 2] {
        self.split_around(Self::new(0, size))
    }
}

impl Default for Span {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl From<Range<i64>> for Span {
    fn from(range: Range<i64>) -> Self {
        Self::new(range.start, range.end)
    }
}

/// Returns the rectangles that cover `outer` without `inner`, which it must contain.
pub(crate) fn subtract_area(inner: Area, outer: Area) -> impl Iterator<Item = Area> {
    let rows = outer[1].split_around(inner[1]).map(|rows| [outer[0], rows]);
    let columns = outer[0].split_around(inner[0]).map(|columns| [columns, inner[1]]);
    rows.into_iter().chain(columns).filter(|area| !area.iter().any(|span| span.is_empty()))
}
