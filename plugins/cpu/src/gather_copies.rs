//! Padded copies of external arrays that kernels gather from.
//!
//! x86 has no gather of fewer than 4 bytes, so one of a narrow cell also reads the bytes after it. After the last cell of
//! a row of external memory, those are not the array's.

use halogrid_sdk::{ArrayId, Arrays, Result};

use crate::array_view::ArrayView;
use crate::{CodePath, CpuDevice};

/// The bytes that a vector gather reads for a cell, at least.
const GATHER_BYTES: usize = 4;

struct GatherCopy {
    array: ArrayId,
    view: ArrayView,
    /// Whether it has the array's present cells.
    is_current: bool,
}

/// The copies of one run.
#[derive(Default)]
pub(crate) struct GatherCopies(Vec<GatherCopy>);

impl GatherCopies {
    /// Returns a view that code for `path` can gather from: `source`, which is that of `array`, or a copy leased from `arrays`.
    pub fn get_view(
        &mut self,
        arrays: &Arrays<CpuDevice>,
        array: ArrayId,
        source: ArrayView,
        path: CodePath,
    ) -> Result<ArrayView> {
        let [column_count, row_count] = source.size;
        let pitch = column_count as usize * source.element.bytes();
        let bytes = pitch * row_count as usize;
        // Vector gathers take 32-bit offsets, and the vector interpreter reads larger arrays cell by cell.
        let has_vector_gathers =
            matches!(path, CodePath::Avx512 | CodePath::Avx2) && bytes <= i32::MAX as usize;
        if !(source.is_external && source.element.bytes() < GATHER_BYTES && has_vector_gathers) {
            return Ok(source);
        }
        let copy = match self.0.iter().position(|copy| copy.array == array) {
            Some(index) => &mut self.0[index],
            None => {
                let place = arrays.scratch(bytes.div_ceil(size_of::<u32>()))?;
                let origin = place.buffer.start().wrapping_add(place.offset);
                let view = ArrayView { origin, pitch, is_external: false, ..source };
                self.0.push_mut(GatherCopy { array, view, is_current: false })
            }
        };
        if !std::mem::replace(&mut copy.is_current, true) {
            for y in 0..row_count {
                // SAFETY: both arrays have this row, and no sweep is running.
                unsafe { copy.view.cell(0, y).copy_from_nonoverlapping(source.cell(0, y), pitch) }
            }
        }
        Ok(copy.view)
    }

    /// Records that `array` is about to be overwritten.
    pub fn invalidate(&mut self, array: ArrayId) {
        self.0.iter_mut().filter(|copy| copy.array == array).for_each(|copy| copy.is_current = false);
    }
}
