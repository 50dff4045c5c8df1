//! Copies a row's bits into [bit planes](halogrid_compiler::bit_slicing) and back. A plane is a transposed row whose
//! lanes are the bits of a byte, so a cell's neighbour is the same bit of the next byte.

use std::slice::from_raw_parts_mut;

use halogrid_compiler::boundary::Cell;
use multiversion::multiversion;

use super::ghost_cells::Bits;
use crate::array_view::Row;
use crate::sweep::layout::ghost_runs::CopyRun;
use crate::sweep::layout::transposed::Transposition;
use crate::sweep::span::Span;

impl Transposition {
    /// Copies bit `bit` of `columns` from `natural` to `plane`, or back if `is_inverse`. Copying back clears the higher
    /// bits, so the lower planes must come first.
    ///
    /// # Safety
    /// `natural` must hold `columns`, and `plane` a segment. Nothing else may use either.
    pub(super) unsafe fn convert_plane<T: Bits>(
        self,
        [natural, plane]: [Row; 2],
        columns: Span,
        bit: usize,
        is_inverse: bool,
    ) {
        for (lane, (start, part)) in self.split_segments(columns).enumerate() {
            if part.is_empty() {
                continue;
            }
            // SAFETY: guaranteed by the caller.
            let (cells, bytes) = unsafe {
                let cells =
                    from_raw_parts_mut(natural.cast::<T>().wrapping_offset(part.start as isize), part.len());
                (cells, from_raw_parts_mut(plane.offset((part.start - start) as isize), part.len()))
            };
            if is_inverse {
                move_bits(cells, bytes, [(1 << bit) - 1, 1 << bit, 1 << lane]);
            } else {
                move_bits(bytes, cells, [!(1 << lane), 1 << lane, 1 << bit]);
            }
        }
    }
}

/// Keeps the bits `masks[0]` of each of `targets`, and sets `masks[1]` where its source has `masks[2]`.
#[multiversion(targets("x86_64+avx2"))]
fn move_bits<T: Bits, S: Bits>(targets: &mut [T], sources: &[S], masks: [u8; 3]) {
    let [kept, set, tested] = masks;
    for (target, &source) in targets.iter_mut().zip(sources) {
        let bit = if source.into() as u8 & tested == 0 { 0 } else { set };
        *target = T::from_low_bits(((*target).into() as u8 & kept | bit).into());
    }
}

/// Fills the ghost cells and halo vectors of a plane's `rows`. `runs` count in bits: a ghost cell is one, and a halo
/// vector is a byte, whose outermost lane is never read.
///
/// # Safety
/// `rows` must hold those bits and their sources.
pub(super) unsafe fn fill_runs(rows: &[Row], runs: &[CopyRun]) {
    for &CopyRun { columns, source, .. } in runs {
        let mask = (((1u16 << columns.len()) - 1) << (columns.start & 7)) as u8;
        let byte = |row: Row, bit: i64| row.wrapping_offset(((bit + columns.len() as i64 / 2) >> 3) as isize);
        // SAFETY: guaranteed by the caller.
        unsafe {
            let write = |row: Row, bits: u8| {
                let target = byte(row, columns.start);
                *target = if mask == u8::MAX { bits } else { *target & !mask | bits & mask };
            };
            match source {
                Cell::Inside(first) => {
                    let rotation = (columns.start - first) as u32;
                    rows.iter().for_each(|&row| write(row, (*byte(row, first)).rotate_left(rotation)));
                }
                Cell::Constant(bits) => rows.iter().for_each(|&row| write(row, bits as u8)),
                Cell::Halo(_) => unreachable!("a group that reads a halo is not bit-sliced"),
            }
        }
    }
}
