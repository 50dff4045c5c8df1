//! The vertical loops of a reduction, which fold chunks of rows into one row with no masked-out values.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Add;

use halogrid_core::ir::ReduceOp;
use halogrid_sdk::ReductionAccumulator;
use multiversion::multiversion;

pub(super) trait Float:
    Copy + Default + PartialOrd + Add<Output = Self> + From<f32> + Into<f64>
{
    /// An integer that is ordered as the floats are.
    type Key: Copy + Ord + Into<i64>;
    fn to_key(self) -> Self::Key;
}

impl Float for f32 {
    type Key = i32;

    #[inline(always)]
    fn to_key(self) -> i32 {
        ReductionAccumulator::narrow_key(self.to_bits() as i32)
    }
}

impl Float for f64 {
    type Key = i64;

    #[inline(always)]
    fn to_key(self) -> i64 {
        ReductionAccumulator::wide_key(self.to_bits() as i64)
    }
}

/// The same chunk of `ROWS` rows.
pub(super) struct Chunks<'a, T, const ROWS: usize> {
    pub values: [&'a [T]; ROWS],
    pub mask: Option<&'a [bool]>,
    /// A replacement for masked-out values that does not change the result.
    pub identity: T,
}

/// Fills `output` with `fold` of each column of `chunks`, or with the identity where that is masked out.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn map_columns<'o, T: Copy, const ROWS: usize, F: Fn([T; ROWS]) -> T>(
    chunks: &Chunks<T, ROWS>,
    output: &'o mut [MaybeUninit<T>],
    fold: F,
) -> &'o [T] {
    let (count, identity) = (output.len(), chunks.identity);
    let rows = chunks.values.map(|row| &row[..count]);
    let column = |index: usize| fold(std::array::from_fn(|row| rows[row][index]));
    match chunks.mask.map(|mask| &mask[..count]) {
        Some(mask) => {
            (0..count).for_each(|i| _ = output[i].write(select_unpredictable(mask[i], column(i), identity)))
        }
        None => (0..count).for_each(|i| _ = output[i].write(column(i))),
    }
    // SAFETY: every value has just been written.
    unsafe { output.assume_init_ref() }
}

impl<T: Copy, const ROWS: usize> Chunks<'_, T, ROWS> {
    /// Returns the values of `row`, in `scratch` if any is masked out.
    pub fn apply_mask<'s>(&'s self, row: usize, scratch: &'s mut [MaybeUninit<T>]) -> &'s [T] {
        let chunk = Chunks { values: [self.values[row]], mask: self.mask, identity: self.identity };
        if self.mask.is_some() { map_columns(&chunk, scratch, |[value]| value) } else { self.values[row] }
    }
}

impl<T: Float> Chunks<'_, T, 4> {
    /// Reduces each column by `op` in its own precision, into `scratch`. Of two zeros, either may count as the greater.
    pub fn fold_columns<'s>(&self, op: ReduceOp, scratch: &'s mut [MaybeUninit<T>]) -> &'s [T] {
        #[inline(always)]
        fn find_extremum<T: Float>([a, b, c, d]: [T; 4], precedes: impl Fn(T, T) -> bool) -> T {
            let select = |a, b| if precedes(a, b) { a } else { b };
            let is_ordered = a.partial_cmp(&b).is_some() & c.partial_cmp(&d).is_some();
            select_unpredictable(is_ordered, select(select(a, b), select(c, d)), f32::NAN.into())
        }
        match op {
            ReduceOp::Sum => map_columns(self, scratch, |[a, b, c, d]| (a + b) + (c + d)),
            ReduceOp::Min => map_columns(self, scratch, |column| find_extremum(column, |a, b| a < b)),
            ReduceOp::Max => map_columns(self, scratch, |column| find_extremum(column, |a, b| a > b)),
        }
    }
}
