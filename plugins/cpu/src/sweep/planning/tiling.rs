//! A partition of an area into tiles.

use std::iter::once;

use super::load_balancer::LoadBalancer;
use crate::sweep::span::{Area, Span};
use crate::sweep::task::RowLayout;
use crate::target::MAX_JAMMED_ROWS;

/// Tiles start at multiples of this, so that vectors of any lane width are aligned.
pub(crate) const COLUMN_ALIGNMENT: i64 = 64;

#[derive(Debug, Clone)]
pub(crate) struct Tiling {
    area: Area,
    /// The size of every tile but the first and the last along each axis.
    tile_size: [i64; 2],
    pub counts: [i64; 2],
    /// Along an axis whose tiles are peeled or balanced, the start of each and the end of the last.
    splits: [Vec<i64>; 2],
    /// The load balancer's revision, if it has split the rows.
    pub revision: Option<u64>,
    pub thread_count: usize,
    pub wavefront: Wavefront,
}

/// The parameters of the wavefront that moves down a tile.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Wavefront {
    /// The rows that a stage computes in one iteration.
    pub block_rows: i64,
    /// The bytes before each row that in-place reuse may shift it into: whole cache lines.
    pub headroom: usize,
    /// Whether the arrays are too large for the last-level cache.
    pub exceeds_cache: bool,
    pub row_layout: RowLayout,
}

pub(crate) fn div_ceil(a: i64, b: i64) -> i64 {
    (a + b - 1) / b
}

/// Returns the size of `area` from its aligned origin, where its tiles start.
pub(super) fn measure_from_origin([columns, rows]: Area) -> [i64; 2] {
    [columns.end - (columns.start & -COLUMN_ALIGNMENT), rows.end - rows.start]
}

impl Tiling {
    /// Divides `area` into at most `counts` tiles along each axis.
    pub(super) fn new(area: Area, counts: [i64; 2], threads: usize, wavefront: Wavefront) -> Self {
        let [nx, ny] = measure_from_origin(area);
        let width = div_ceil(div_ceil(nx, counts[0]), COLUMN_ALIGNMENT) * COLUMN_ALIGNMENT;
        let tile_size = [width, div_ceil(ny, counts[1])];
        let counts = [div_ceil(nx, width), div_ceil(ny, tile_size[1])];
        let thread_count = threads.min((counts[0] * counts[1]) as usize);
        Self { area, tile_size, counts, splits: Default::default(), revision: None, thread_count, wavefront }
    }

    /// Adds narrow tiles at the left and right, so that no other tile is within `radius` of those sides.
    pub(super) fn peel_edges(self, radius: i64) -> Self {
        let middle = self.area[0].expand([-radius as i32; 2]).align_inward(COLUMN_ALIGNMENT);
        if radius == 0 || middle.is_empty() {
            return self;
        }
        let inner = Self::new([middle, self.area[1]], self.counts, 1, self.wavefront);
        let starts = (0..inner.counts[0] as usize).map(|column| inner.get_span(0, column).start);
        let columns = once(self.area[0].start).chain(starts).chain([middle.end, self.area[0].end]).collect();
        Self { counts: [inner.counts[0] + 2, self.counts[1]], splits: [columns, Vec::new()], ..self }
    }

    /// Takes the heights of the tiles from `balancer`, if each thread has exactly one.
    pub fn balance_rows(&mut self, balancer: &mut LoadBalancer) {
        let (rows, unit, threads) = (self.area[1], MAX_JAMMED_ROWS as i64, self.thread_count);
        if threads > 1 && self.counts == [1, threads as i64] && self.tile_size[1] >= 4 * unit {
            let split = |end: f64| rows.start + (end * rows.len() as f64 / unit as f64).round() as i64 * unit;
            let splits = balancer.compute_splits(threads).take(threads - 1).map(split);
            self.splits[1] = once(rows.start).chain(splits).chain([rows.end]).collect();
            self.revision = Some(balancer.revision);
        }
    }

    pub fn tile_count(&self) -> usize {
        (self.counts[0] * self.counts[1]) as usize
    }

    /// Returns the tile with `index`, in row-major order.
    pub fn get_tile(&self, index: usize) -> Area {
        if self.counts == [1; 2] {
            return self.area;
        }
        let column_count = self.counts[0] as usize;
        [self.get_span(0, index % column_count), self.get_span(1, index / column_count)]
    }

    /// Returns the cells along `axis` of the tiles at `index` along it.
    fn get_span(&self, axis: usize, index: usize) -> Span {
        if let Some(&[start, end]) = self.splits[axis].get(index..index + 2) {
            return Span::new(start, end);
        }
        let start =
            (self.area[axis].start & -[COLUMN_ALIGNMENT, 1][axis]) + index as i64 * self.tile_size[axis];
        Span::new(start, start + self.tile_size[axis]).intersect(self.area[axis])
    }
}
