//! A view of an array as raw addresses.

use halogrid_core::{Element, ElementType, Scalar, f16, with_element};
use halogrid_sdk::Array;
use halogrid_sdk::parts::Subdomain;

use crate::buffer::{Buffer, CACHE_LINE, GUARD_BYTES};

/// The address that column 0 of a row has, or would have: a tile holds only some of its columns.
pub(crate) type Row = *mut u8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct ArrayView {
    pub origin: *mut u8,
    pub pitch: usize,
    pub element: ElementType,
    pub size: [i64; 2],
    pub halo: [i64; 2],
    /// The unused columns on each side of a row that may be written.
    pub padding: i64,
    /// Whether it is the application's memory, of which only the cells may be accessed.
    pub is_external: bool,
    /// The first row and the end of the rows that have [`GUARD_BYTES`] on each side, so that kernels may load from them.
    pub guarded_rows: [i32; 2],
}

// SAFETY: it is only a description. No thread of a sweep writes a cell that another uses.
unsafe impl Sync for ArrayView {}
// SAFETY: as for `Sync`.
unsafe impl Send for ArrayView {}

impl ArrayView {
    /// Creates the view of an array. Its padding is usable only if the array `is_exclusive` to the run.
    pub fn new(Array { place, element, size, halo }: Array<Buffer>, is_exclusive: bool) -> Self {
        let padding = place.buffer.get_padding(size.nx * element.bytes()) >> element.bytes().ilog2();
        let is_external = place.buffer.is_external();
        // The guard bytes of an external row are the cells of the adjacent rows, if there is no gap between them.
        let guarded_rows = match is_external {
            false => [i32::MIN, i32::MAX],
            true if place.pitch == halo.around(size).nx * element.bytes() => {
                let outer_row_count = GUARD_BYTES.div_ceil(place.pitch) as i32;
                [outer_row_count, size.ny as i32 - outer_row_count]
            }
            true => [0, 0],
        };
        Self {
            origin: place.buffer.start().wrapping_add(place.offset),
            pitch: place.pitch,
            element,
            size: [size.nx as i64, size.ny as i64],
            halo: [halo.x as i64, halo.y as i64],
            padding: if is_exclusive { padding as i64 } else { 0 },
            is_external,
            guarded_rows,
        }
    }

    /// Addresses the array of `subdomain` by positions in the whole domain. It holds only those in and around that.
    pub fn in_domain(self, subdomain: &Subdomain) -> Self {
        let origin = self.cell(-subdomain.own[0].start, -subdomain.own[1].start);
        let padding = if subdomain.is_split[0] { 0 } else { self.padding };
        let guarded_rows = if self.is_external { [0, 0] } else { self.guarded_rows };
        let size = [subdomain.domain.nx as i64, subdomain.domain.ny as i64];
        Self { origin, size, padding, guarded_rows, ..self }
    }

    /// Returns the address that the cell `[x, y]` has, or would have.
    pub fn cell(&self, x: i64, y: i64) -> *mut u8 {
        self.origin
            .wrapping_offset(y as isize * self.pitch as isize + x as isize * self.element.bytes() as isize)
    }

    /// Returns whether column `x` starts a cache line in every row.
    pub fn is_aligned(&self, x: i64) -> bool {
        (self.cell(x, 0).addr() | self.pitch).is_multiple_of(CACHE_LINE)
    }

    /// Clamps `index` along `axis` to the interior and the halo.
    pub fn clamp_index(&self, axis: usize, index: i64) -> i64 {
        index.clamp(-self.halo[axis], self.size[axis] - 1 + self.halo[axis])
    }

    /// Returns the bits of the value that a program reads from the nearest cell to `[x, y]`.
    ///
    /// # Safety
    /// The array must be alive, and no thread may be writing the cell.
    pub unsafe fn read(&self, x: i64, y: i64) -> u64 {
        // SAFETY: the cell lies in the array.
        unsafe { read_bits(self.element, self.cell(self.clamp_index(0, x), self.clamp_index(1, y))) }
    }
}

/// Returns the bits of the value that a program reads from `cell`, which is of type `element`.
///
/// # Safety
/// `cell` must be valid, and no thread may be writing it.
pub(crate) unsafe fn read_bits(element: ElementType, cell: *const u8) -> u64 {
    // SAFETY: guaranteed by the caller.
    let value = with_element!(element, T => unsafe { *cell.cast::<T>() }.to_f64());
    Scalar::from_f64(element.read_as(), value).bits()
}

/// Converts the `bits` of a value to those of a cell of `element`.
pub(crate) fn to_stored_bits(element: ElementType, bits: u64) -> u64 {
    let to_f16 = || f16::from_f32(f32::from_bits(bits as u32)).to_bits().into();
    if element == ElementType::F16 { to_f16() } else { bits }
}
