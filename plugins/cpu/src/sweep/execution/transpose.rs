//! Copies a row into the [transposed layout](crate::sweep::layout::transposed) and back.

use crate::sweep::layout::transposed::Transposition;
use crate::sweep::span::Span;

impl Transposition {
    /// Copies at least `columns` from the first of `rows`, which is natural, to the second, or back if `is_inverse`.
    ///
    /// # Safety
    /// The transposed row must hold [`Self::positions`]. The natural row must hold `columns` with guard bytes, and if it
    /// is written, all of [`Self::columns`].
    pub(super) unsafe fn convert_row<T: Copy>(self, rows: [*mut T; 2], columns: Span, is_inverse: bool) {
        let locate = |column: i64, position: i64| {
            [rows[0].wrapping_offset(column as isize), rows[1].wrapping_offset(position as isize)]
        };
        #[cfg(target_arch = "x86_64")]
        if self.lanes as usize * size_of::<T>() == size_of::<std::arch::x86_64::__m256i>() {
            let readable = columns.expand([(crate::buffer::GUARD_BYTES / 2 / size_of::<T>()) as i32; 2]);
            if is_inverse || readable.hull(self.columns()) == readable {
                let transpose = match size_of::<T>() {
                    1 => avx2::transpose::<16>,
                    2 => avx2::transpose::<8>,
                    4 => avx2::transpose::<4>,
                    _ => avx2::transpose::<2>,
                };
                let [natural, transposed] = locate(self.first_column, self.positions().start);
                // SAFETY: guaranteed by the caller, and only the AVX2 path transposes rows.
                return unsafe {
                    transpose(natural.cast(), transposed.cast(), self.segment_length as usize, is_inverse)
                };
            }
        }
        for (_, part) in self.split_segments(columns).filter(|(_, part)| !part.is_empty()) {
            let positions = (self.to_position(part.start)..).step_by(self.lanes as usize);
            for [natural, transposed] in part.indices().zip(positions).map(|(x, at)| locate(x, at)) {
                // SAFETY: guaranteed by the caller.
                unsafe { if is_inverse { *natural = *transposed } else { *transposed = *natural } }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    /// Transposes squares of `N` cells a side, one in each half of `N` vectors.
    ///
    /// # Safety
    /// Both rows must hold `length` vectors, and `length` must be at least `N`.
    #[target_feature(enable = "avx2")]
    pub unsafe fn transpose<const N: usize>(
        natural: *mut u8,
        transposed: *mut __m256i,
        length: usize,
        is_inverse: bool,
    ) {
        let (cell_bytes, mut square) = (16 / N, [_mm256_setzero_si256(); N]);
        // The last square is shifted inwards, so that it ends with the segments.
        for start in (0..length.div_ceil(N)).map(|index| (index * N).min(length - N)) {
            let segment =
                |lane: usize| natural.wrapping_add((lane * length + start) * cell_bytes).cast::<__m128i>();
            // SAFETY: guaranteed by the caller.
            unsafe {
                for (n, row) in square.iter_mut().enumerate() {
                    *row = match is_inverse {
                        true => _mm256_loadu_si256(transposed.add(start + n)),
                        false => _mm256_loadu2_m128i(segment(N + n), segment(n)),
                    };
                }
                for _ in 0..N.ilog2() {
                    square = interleave(square);
                }
                for (n, &row) in square.iter().enumerate() {
                    match is_inverse {
                        true => _mm256_storeu2_m128i(segment(N + n), segment(n), row),
                        false => _mm256_storeu_si256(transposed.add(start + n), row),
                    }
                }
            }
        }
    }

    /// Interleaves the cells of the first half of `rows` with those of the second: a perfect shuffle.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn interleave<const N: usize>(rows: [__m256i; N]) -> [__m256i; N] {
        let mut result = rows;
        for n in 0..N / 2 {
            let (a, b) = (rows[n], rows[n + N / 2]);
            (result[2 * n], result[2 * n + 1]) = match N {
                16 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
                8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
            };
        }
        result
    }
}
