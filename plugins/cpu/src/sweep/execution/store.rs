//! Copies finished rows into an array.

use crate::array_view::{ArrayView, Row};
use crate::buffer::CACHE_LINE;
use crate::sweep::span::Span;

/// The same range of bytes in each row of an array.
#[derive(Clone, Copy)]
pub(in crate::sweep) struct RowWriter {
    first: *mut u8,
    pitch: usize,
    bytes: usize,
    /// The bytes that get non-temporal stores, which do not read their cache lines first.
    streamed_bytes: usize,
}

impl RowWriter {
    /// Describes `columns` of `array`. With `may_stream`, aligned cache lines get non-temporal stores.
    pub fn new(array: &ArrayView, columns: Span, may_stream: bool) -> Self {
        let (first, bytes) = (array.cell(columns.start, 0), columns.len() * array.element.bytes());
        let is_streaming = cfg!(target_arch = "x86_64") && may_stream && array.is_aligned(columns.start);
        let streamed_bytes = if is_streaming { bytes / CACHE_LINE * CACHE_LINE } else { 0 };
        Self { first, pitch: array.pitch, bytes, streamed_bytes }
    }

    /// Writes each of `rows` from byte `offset` of its entry in `sources`.
    ///
    /// # Safety
    /// The array must have `rows`, and each source the bytes to copy.
    pub unsafe fn write(self, rows: Span, sources: &[Row], offset: isize) {
        let Self { first, pitch, bytes, streamed_bytes: streamed } = self;
        for (y, source) in rows.indices().zip(sources.iter().map(|row| row.wrapping_offset(offset))) {
            let target = first.wrapping_offset(y as isize * pitch as isize);
            // SAFETY: guaranteed by the caller, and the streamed bytes are whole, aligned cache lines.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                for at in (0..streamed).step_by(16) {
                    use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
                    _mm_stream_si128(target.add(at).cast(), _mm_loadu_si128(source.add(at).cast()));
                }
                target.add(streamed).copy_from_nonoverlapping(source.add(streamed), bytes - streamed);
            }
        }
        #[cfg(target_arch = "x86_64")]
        if streamed > 0 {
            // SAFETY: every x86-64 CPU has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}
