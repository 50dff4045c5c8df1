//! One thread's pool of rows. It is last in, first out, since the latest row is the likeliest to be in L1. Huge pages
//! gain nothing here.

use halogrid_sdk::Result;

use crate::array_view::Row;
use crate::buffer::{Buffer, CACHE_LINE, GUARD_BYTES};
use crate::sweep::arena::Arena;
use crate::sweep::layout::jobs::{BIT_PLANE_CLASS, PooledRows};
use crate::sweep::span::Span;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct RowPool {
    chunks: Vec<Buffer>,
    pub arena: Arena,
    /// The columns of a row, and the bytes of a bit plane's row.
    spans: [Span; 2],
    headroom: usize,
    /// For each size class: every row, and the free ones.
    allocated: [Vec<Row>; BIT_PLANE_CLASS + 1],
    free: [Vec<Row>; BIT_PLANE_CLASS + 1],
}

/// Returns the entries of `table` for `rows`.
///
/// # Safety
/// `table` must have those entries, and none may be borrowed.
#[inline]
pub(super) unsafe fn get_entries<'t>(table: *mut Row, rows: Span) -> &'t mut [Row] {
    // SAFETY: guaranteed by the caller.
    unsafe { std::slice::from_raw_parts_mut(table.wrapping_offset(rows.start as isize), rows.len()) }
}

impl RowPool {
    /// Frees every row, and sizes rows for `spans` with `headroom` bytes before them.
    pub fn reset(&mut self, spans: [Span; 2], headroom: usize) {
        let spans = spans.map(|span| Span::new(span.start & -(CACHE_LINE as i64), span.end));
        if (spans, headroom) != (self.spans, self.headroom) {
            (self.spans, self.headroom) = (spans, headroom);
            self.arena.reset();
            self.allocated.iter_mut().for_each(Vec::clear);
        }
        for (free, allocated) in self.free.iter_mut().zip(&self.allocated) {
            free.clear();
            free.extend(allocated.iter().rev());
        }
    }

    /// Points the entries of `pooled` for `rows` at free rows.
    ///
    /// # Safety
    /// As for [`get_entries`].
    #[inline]
    pub unsafe fn acquire(&mut self, pooled: PooledRows, rows: Span) -> Result<()> {
        while self.free[pooled.size_class].len() < rows.len() {
            self.allocate_row(pooled.size_class)?;
        }
        // SAFETY: guaranteed by the caller.
        let (entries, free) = (unsafe { get_entries(pooled.table, rows) }, &mut self.free[pooled.size_class]);
        for (entry, row) in entries.iter_mut().zip(free.drain(free.len() - rows.len()..)) {
            *entry = row.wrapping_sub(pooled.shift);
        }
        Ok(())
    }

    /// Frees `rows` of `pooled`.
    ///
    /// # Safety
    /// As for [`get_entries`].
    #[inline]
    pub unsafe fn release(&mut self, pooled: PooledRows, rows: Span) {
        // SAFETY: guaranteed by the caller.
        let entries = unsafe { get_entries(pooled.table, rows) };
        self.free[pooled.size_class].extend(entries.iter().map(|row| row.wrapping_add(pooled.shift)));
    }

    #[cold]
    fn allocate_row(&mut self, class: usize) -> Result<()> {
        let (span, shift) =
            if class == BIT_PLANE_CLASS { (self.spans[1], 0) } else { (self.spans[0], class) };
        // Kernels write up to a vector past the columns. An odd number of lines spreads rows over the cache's sets.
        let bytes = self.headroom + (span.len() << shift) + GUARD_BYTES / 2;
        let bytes = bytes.next_multiple_of(CACHE_LINE) | CACHE_LINE;
        let start = self.arena.allocate(bytes, |_| {
            let size = bytes.max(CHUNK_BYTES);
            Ok((self.chunks.push_mut(Buffer::new(size)?).start(), size))
        })?;
        let row = start.wrapping_add(self.headroom).wrapping_offset(-(span.start as isize) << shift);
        self.allocated[class].push(row);
        self.free[class].push(row);
        Ok(())
    }
}
