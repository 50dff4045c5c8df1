//! Copies runs of cells into rows, which fills their ghost columns.

use std::slice::from_raw_parts_mut;

use halogrid_compiler::boundary::{Antisymmetry, Cell};

use crate::array_view::{ArrayView, Row};
use crate::sweep::layout::ghost_runs::CopyRun;

/// The unsigned integer that holds the bits of a cell.
pub(super) trait Bits: Copy + Into<u64> {
    fn from_low_bits(bits: u64) -> Self;
}

macro_rules! impl_bits {
    ($($ty:ty),*) => {$(
        impl Bits for $ty {
            fn from_low_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
impl_bits!(u8, u16, u32, u64);

/// Evaluates `$body` with `$alias` naming the [`Bits`] of `$element`.
macro_rules! with_bits {
    ($element:expr, $alias:ident => $body:expr) => {
        with_bits!(@each $element, $alias, $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    (@each $element:expr, $alias:ident, $body:expr, $($bytes:pat => $ty:ty),*) => {
        match $element.bytes() {
            $($bytes => {
                type $alias = $ty;
                $body
            })*
        }
    };
}
pub(super) use with_bits;

/// Evaluates `$body` with `$count` as a constant if it is small. A typical run is a few cells or one vector, which are
/// not worth a call to `memcpy`.
macro_rules! specialize_count {
    ($count:ident => $body:expr) => {
        specialize_count!(@each $count, $body, 1 2 3 4 8 16 32)
    };
    (@each $count:ident, $body:expr, $($constant:literal)*) => {
        match $count {
            $($constant => {
                let $count = $constant;
                $body
            })*
            _ => $body,
        }
    };
}

/// Applies `antisymmetry` to `cells`. Only grids of 4-byte and 8-byte cells have one.
#[inline]
pub(super) fn apply_antisymmetry<T: Bits>(cells: &mut [T], antisymmetry: Antisymmetry) {
    cells.iter_mut().for_each(|cell| *cell = T::from_low_bits(antisymmetry.apply((*cell).into())));
}

/// Where the cells of a row are copied from.
#[derive(Clone, Copy)]
pub(super) struct RowSource<'a> {
    /// The cells inside the domain, or `None` if those come from the halo too.
    pub inside: Option<Row>,
    /// The array whose halo is read, and the row's index.
    pub halo: Option<(&'a ArrayView, i64)>,
}

/// Writes the columns of `runs` in each of `rows`, from that row's source.
///
/// # Safety
/// Each row must hold those columns, and its source the cells that they are copied from.
#[inline]
pub(super) unsafe fn fill_runs<'a, T: Bits>(
    rows: impl Iterator<Item = (Row, RowSource<'a>)> + Clone,
    runs: &[CopyRun],
) {
    let offset = |row: Row, x: i64| row.cast::<T>().wrapping_offset(x as isize);
    for &run in runs.iter().filter(|run| !run.columns.is_empty()) {
        let count = run.columns.len();
        let targets = || rows.clone().map(move |(row, source)| (offset(row, run.columns.start), source));
        // SAFETY: guaranteed by the caller. No run overlaps its source.
        unsafe {
            let cells = move |first| from_raw_parts_mut(first, count);
            match run.source {
                Cell::Constant(bits) => specialize_count!(count => {
                    targets().for_each(|(first, _)| from_raw_parts_mut(first, count).fill(T::from_low_bits(bits)))
                }),
                Cell::Halo(x) => targets().for_each(|(first, source)| copy_halo(cells(first), x, source)),
                Cell::Inside(x) => {
                    specialize_count!(count => targets().for_each(move |(first, source)| match source.inside {
                        Some(inside) => first.copy_from_nonoverlapping(offset(inside, x), count),
                        None => copy_halo(cells(first), x, source),
                    }))
                }
            }
            if let Some(antisymmetry) = run.antisymmetry {
                targets().for_each(|(first, _)| apply_antisymmetry(cells(first), antisymmetry));
            }
        }
    }
}

/// Fills `cells` from the halo of `source`, starting at `first_column`.
///
/// # Safety
/// The source's array must be alive.
unsafe fn copy_halo<T: Bits>(cells: &mut [T], first_column: i64, source: RowSource) {
    let (halo, y) = source.halo.expect("the `halo` rule has an array");
    let row = halo.cell(0, halo.clamp_index(1, y)).cast::<T>();
    for (cell, x) in cells.iter_mut().zip(first_column..) {
        // SAFETY: the clamped cell lies in the array. It is narrower than `T` where antisymmetry widened the grid.
        *cell = unsafe {
            let is_widened = halo.element.bytes() != size_of::<T>();
            if is_widened {
                T::from_low_bits(halo.read(x, y))
            } else {
                *row.offset(halo.clamp_index(0, x) as isize)
            }
        };
    }
}
