//! Copies tiles between arrays and a graph, in which each cell is widened to 32 bits.

use std::ops::Range;

use halogrid_compiler::boundary::{Antisymmetry, Cell, fold_index};
use halogrid_core::ir::{Axis, Boundary};
use halogrid_core::{Element, Extent, f16, with_element};
use halogrid_sdk::{Array, HostMemory, Size};

use crate::device::{Buffer, OpenVinoDevice};

/// Few enough that a graph's values stay in cache, and enough that a call costs little beside them.
const TILE_CELLS: usize = 1 << 17;
const MIN_TILE_WIDTH: usize = 2048;

/// Columns and rows.
pub type Tile = [Range<i64>; 2];

/// Returns tiles that cover a domain.
pub fn iter_tiles(Size { nx, ny }: Size) -> impl Iterator<Item = Tile> {
    let columns = nx.min(MIN_TILE_WIDTH.max(TILE_CELLS / ny));
    let tiles = Extent::new(0, 0, nx, ny).iter_tiles(Size::new(columns, TILE_CELLS / columns));
    tiles.map(|Extent { x, y, nx, ny }| [x as i64..(x + nx) as i64, y as i64..(y + ny) as i64])
}

/// A stored cell, and the bits of what reading it gives.
trait StoredElement: Element {
    fn to_word(self) -> u32;
    fn from_word(bits: u32) -> Self;
}

macro_rules! stored {
    ($($rust:ty: $widen:expr, $narrow:expr;)*) => {$(
        impl StoredElement for $rust {
            fn to_word(self) -> u32 {
                $widen(self)
            }

            fn from_word(bits: u32) -> Self {
                $narrow(bits)
            }
        }
    )*};
}

stored! {
    f32: f32::to_bits, f32::from_bits;
    f16: |cell: f16| cell.to_f32().to_bits(), |bits| f16::from_f32(f32::from_bits(bits));
    i32: i32::cast_unsigned, u32::cast_signed;
    u32: |cell| cell, |bits| bits;
    i16: |cell| cell as u32, |bits| bits as i16;
    u16: u32::from, |bits| bits as u16;
    u8: u32::from, |bits| bits as u8;
    f64: |_| unreachable!("a graph has no f64"), |_| unreachable!("a graph has no f64");
}

/// An array of a run, which nothing else uses meanwhile.
pub struct ArrayAccessor<'a>(pub Array<'a, Buffer>);

impl ArrayAccessor<'_> {
    pub fn size(&self) -> [i64; 2] {
        [self.0.size.nx as i64, self.0.size.ny as i64]
    }

    /// Returns the address of the nearest cell to `[x, y]` in the interior or the halo.
    fn address<T>(&self, x: i64, y: i64) -> *mut T {
        let Array { place, halo, .. } = self.0;
        let clamp_index =
            |index: i64, n: i64, halo: usize| index.clamp(-(halo as i64), n - 1 + halo as i64) as isize;
        let (x, y) = (clamp_index(x, self.size()[0], halo.x), clamp_index(y, self.size()[1], halo.y));
        let origin = OpenVinoDevice::start(place.buffer).wrapping_add(place.offset);
        origin.wrapping_offset(y * place.pitch as isize).cast::<T>().wrapping_offset(x)
    }

    /// Appends cells of a row, which must lie in the interior's columns unless there is only one.
    fn append(&self, columns: Range<i64>, y: i64, to: &mut Vec<u32>) {
        let count = columns.clone().count();
        assert!(count <= 1 || (columns.start >= 0 && columns.end <= self.size()[0]));
        with_element!(self.0.element, T => {
            // SAFETY: the cells lie in the array.
            let cells = unsafe { std::slice::from_raw_parts(self.address::<T>(columns.start, y), count) };
            to.extend(cells.iter().map(|cell| cell.to_word()));
        });
    }

    /// Stores values in columns of a row of the interior.
    pub fn store(&self, columns: Range<i64>, y: i64, values: impl Iterator<Item = u32>) {
        assert!(columns.start >= 0 && columns.end <= self.size()[0]);
        with_element!(self.0.element, T => {
            // SAFETY: the cells lie in the array, which the pass does not read.
            let cells = unsafe { std::slice::from_raw_parts_mut(self.address::<T>(columns.start, y), columns.count()) };
            cells.iter_mut().zip(values).for_each(|(cell, bits)| *cell = T::from_word(bits));
        });
    }

    /// Returns the values of a tile, which may extend past the sides, padded by `boundary`. The `halo` rule reads `original`.
    pub fn read_padded(&self, [columns, rows]: Tile, boundary: Boundary<u64>, original: &Self) -> Vec<u32> {
        let ([nx, ny], [along_x, along_y]) = (self.size(), Axis::BOTH.map(|axis| boundary.along(axis)));
        let (width, ty) = (columns.clone().count(), self.0.element.read_as());
        let inside = columns.start.max(0)..columns.end.min(nx);
        let mut values = Vec::with_capacity(width * rows.clone().count());
        let append_ghost_cells = |columns: Range<i64>, array: &Self, y, values: &mut Vec<u32>| {
            for folded in columns.map(|x| fold_index(x, nx, along_x)) {
                match folded.cell {
                    Cell::Inside(x) => array.append(x..x + 1, y, values),
                    Cell::Halo(x) => original.append(x..x + 1, y, values),
                    Cell::Constant(value) => values.push(value as u32),
                }
                let last = values.len() - 1;
                apply_antisymmetry(&mut values[last..], Antisymmetry::of(folded, along_x, ty));
            }
        };
        for folded in rows.map(|y| fold_index(y, ny, along_y)) {
            let start = values.len();
            match folded.cell {
                Cell::Constant(value) => values.resize(start + width, value as u32),
                Cell::Inside(y) | Cell::Halo(y) => {
                    let array = if (0..ny).contains(&y) { self } else { original };
                    append_ghost_cells(columns.start..columns.end.min(0), array, y, &mut values);
                    array.append(inside.clone(), y, &mut values);
                    append_ghost_cells(columns.start.max(nx)..columns.end, array, y, &mut values);
                }
            }
            apply_antisymmetry(&mut values[start..], Antisymmetry::of(folded, along_y, ty));
        }
        values
    }
}

fn apply_antisymmetry(values: &mut [u32], antisymmetry: Option<Antisymmetry>) {
    if let Some(antisymmetry) = antisymmetry {
        values.iter_mut().for_each(|bits| *bits = antisymmetry.apply((*bits).into()) as u32);
    }
}
