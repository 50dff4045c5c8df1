//! Reductions. Rows are added to accumulators that can be merged in any order with the same result.

mod columns;
mod rows;

use std::iter::{Sum, once};
use std::mem::MaybeUninit;
use std::ops::Range;

use columns::{Chunks, Float};
use halogrid_core::ElementType;
use halogrid_core::ir::ReduceOp;
use halogrid_sdk::ReductionAccumulator;
use rows::CHUNK_LENGTH;

use crate::array_view::{Row, read_bits};

/// The same range of positions in several rows.
pub(crate) struct RowBlock<'a> {
    pub rows: &'a [Row],
    pub element: ElementType,
    pub positions: Range<i64>,
    /// If not all positions are reduced: which are, and one that is.
    pub mask: Option<(&'a [bool], i64)>,
}

impl RowBlock<'_> {
    /// Calls `add` on each chunk of `rows` for the reduction `op`, with scratch memory for one row of it.
    ///
    /// # Safety
    /// `rows` must hold values of type `T` at the positions.
    unsafe fn for_each_chunk<T: Copy + Default, const ROWS: usize>(
        &self,
        rows: &[Row; ROWS],
        op: ReduceOp,
        mut add: impl FnMut(Chunks<T, ROWS>, &mut [MaybeUninit<T>]),
    ) {
        let locate = |row: Row, position: i64| row.cast::<T>().wrapping_offset(position as isize);
        let reduced = self.mask.filter(|_| op != ReduceOp::Sum);
        // SAFETY: guaranteed by the caller.
        let identity = reduced.map_or(T::default(), |(_, position)| unsafe { *locate(rows[0], position) });
        let mut scratch = [MaybeUninit::uninit(); CHUNK_LENGTH];
        for (index, first) in self.positions.clone().step_by(CHUNK_LENGTH).enumerate() {
            let count = CHUNK_LENGTH.min((self.positions.end - first) as usize);
            // SAFETY: guaranteed by the caller.
            let values = rows.map(|row| unsafe { std::slice::from_raw_parts(locate(row, first), count) });
            let mask = self.mask.map(|(mask, _)| &mask[index * CHUNK_LENGTH..][..count]);
            add(Chunks { values, mask, identity }, &mut scratch[..count]);
        }
    }
}

/// Adds the values of `block`, at least one, to `accumulator`. If `is_exact`, floats are summed without rounding.
///
/// # Safety
/// The rows of `block` must hold values of its element type at its positions.
pub(crate) unsafe fn accumulate(accumulator: &mut ReductionAccumulator, block: &RowBlock, is_exact: bool) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match block.element {
            ElementType::F32 => add_floats::<f32>(accumulator, block, is_exact),
            ElementType::F64 => add_floats::<f64>(accumulator, block, is_exact),
            ElementType::U8 => add_integers::<u8, i32>(accumulator, block),
            ElementType::U16 => add_integers::<u16, i32>(accumulator, block),
            ElementType::I16 => add_integers::<i16, i32>(accumulator, block),
            ElementType::U32 => add_integers::<u32, i64>(accumulator, block),
            ElementType::I32 => add_integers::<i32, i64>(accumulator, block),
            // Only a point probe reads them, since a reduction has a stage that converts them.
            ElementType::F16 => {
                let cell = block.rows[0].cast::<u16>().wrapping_offset(block.positions.start as isize);
                accumulator.add(once(read_bits(block.element, cell.cast())))
            }
        }
    }
}

/// # Safety
/// As for [`accumulate`]. The sum of a chunk must fit in `S`.
unsafe fn add_integers<T, S>(accumulator: &mut ReductionAccumulator, block: &RowBlock)
where
    T: Copy + Default + Ord + Into<i64>,
    S: From<T> + Sum + Into<i128>,
{
    let (op, mut total) = (accumulator.op, 0i128);
    let mut add = |values: &[T]| match op {
        ReduceOp::Sum => total += rows::sum_integers::<T, S>(values).into(),
        _ => accumulator.widen(rows::find_extrema(values, |value| value)),
    };
    for &row in block.rows {
        // SAFETY: guaranteed by the caller.
        unsafe { block.for_each_chunk(&[row], op, |chunk, scratch| add(chunk.apply_mask(0, scratch))) }
    }
    // Each half is exact in an `f64`.
    accumulator.sum.add(f64::from(total as u32));
    accumulator.sum.add((total >> 32) as i64 as f64 * 2f64.powi(32));
}

/// # Safety
/// As for [`accumulate`].
unsafe fn add_floats<T: Float>(accumulator: &mut ReductionAccumulator, block: &RowBlock, is_exact: bool) {
    let (quads, remainder) = if is_exact { (&[][..], block.rows) } else { block.rows.as_chunks::<4>() };
    let op = accumulator.op;
    let add_row = |accumulator: &mut ReductionAccumulator, values: &[T]| match op {
        ReduceOp::Sum if is_exact => rows::sum_exactly(values, &mut accumulator.sum),
        ReduceOp::Sum => accumulator.sum.add(rows::sum_rounded(values)),
        _ => accumulator.widen(rows::find_extrema(values, T::to_key)),
    };
    let mut add_quad = |chunks: Chunks<T, 4>, scratch: &mut [MaybeUninit<T>]| {
        let folded = chunks.fold_columns(op, scratch);
        match (op == ReduceOp::Sum).then(|| rows::sum_rounded(folded)) {
            None => add_row(accumulator, folded),
            Some(sum) if sum.is_finite() => accumulator.sum.add(sum),
            // The sum of a column may have overflowed its own precision.
            Some(_) => (0..4).for_each(|row| add_row(accumulator, chunks.apply_mask(row, scratch))),
        }
    };
    // SAFETY: guaranteed by the caller.
    unsafe {
        quads.iter().for_each(|quad| block.for_each_chunk(quad, op, &mut add_quad));
        for &row in remainder {
            block.for_each_chunk(&[row], op, |chunk, scratch| {
                add_row(accumulator, chunk.apply_mask(0, scratch))
            });
        }
    }
}
