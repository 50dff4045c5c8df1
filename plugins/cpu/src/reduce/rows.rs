//! The horizontal loops of a reduction, over one row. Each is compiled for every vector extension.

use std::iter::Sum;

use halogrid_sdk::ExactSum;
use multiversion::multiversion;

/// Independent partial sums, which lets the loop be vectorised without reordering any of them.
const LANES: usize = 32;
/// The most terms that are summed before the result goes into an exact sum. With this many lanes
/// that rounds 65 times in a row at worst, which keeps `f64` within 1e-14 of the sum of magnitudes.
pub(super) const CHUNK_LENGTH: usize = 1024;

/// Returns the minimum and the maximum `key` of `values`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn find_extrema<T: Copy, K: Copy + Ord + Into<i64>, F: Fn(T) -> K>(
    values: &[T],
    key: F,
) -> (i64, i64) {
    let first = key(values[0]);
    let (min, max) =
        values.iter().fold((first, first), |(min, max), &it| (min.min(key(it)), max.max(key(it))));
    (min.into(), max.into())
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn sum_integers<T: Copy, S: From<T> + Sum>(values: &[T]) -> S {
    values.iter().map(|&value| S::from(value)).sum()
}

#[inline(always)]
fn sum_by_lanes<T: Copy>(values: &[T], term: impl Fn(T) -> f64) -> f64 {
    let (chunks, residual) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane += term(value));
    }
    lanes.iter_mut().zip(residual).for_each(|(lane, &value)| *lane += term(value));
    for width in [16, 8, 4, 2, 1] {
        (0..width).for_each(|lane| lanes[lane] += lanes[lane + width]);
    }
    lanes[0]
}

/// Sums at most [`CHUNK_LENGTH`] `values` in `f64`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn sum_rounded<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    sum_by_lanes(values, T::into)
}

/// Adds at most [`CHUNK_LENGTH`] `values` to `sum` without rounding. Adding and subtracting a large power of two splits
/// each value at the same bit, so the high parts sum exactly. The same is then done to the residuals.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn sum_exactly<T: Copy + Into<f64>>(values: &[T], sum: &mut ExactSum) {
    let residuals = &mut [0.0; CHUNK_LENGTH][..values.len()];
    residuals.iter_mut().zip(values).for_each(|(residual, &value)| *residual = value.into());
    loop {
        let max_bits =
            residuals.iter().fold(0, |max_bits, residual: &f64| max_bits.max(residual.abs().to_bits()));
        let exponent = (max_bits >> 52) + u64::from(CHUNK_LENGTH.ilog2()) + 2;
        if max_bits == 0 {
            return;
        }
        // No splitter exists for the largest values, or for subnormal ones.
        if exponent >= 0x7FF || max_bits >> 52 == 0 {
            return residuals.iter().for_each(|&residual| sum.add(residual));
        }
        let splitter = f64::from_bits(exponent << 52);
        sum.add(sum_by_lanes(residuals, |residual| (splitter + residual) - splitter));
        residuals.iter_mut().for_each(|residual| *residual -= (splitter + *residual) - splitter);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_matches_the_exact_sum_of_single_values() {
        let mut random = fastrand::Rng::with_seed(7);
        for spread in [1, 60, 2046] {
            for lowest in [0, 1000, 2047 - spread].map(|lowest: u64| lowest.min(2047 - spread)) {
                let mut create_bits =
                    || random.u64(..) & !(0x7FF << 52) | random.u64(lowest..lowest + spread) << 52;
                let values = Vec::from_iter((0..CHUNK_LENGTH).map(|_| f64::from_bits(create_bits())));
                let mut difference = ExactSum::ZERO;
                sum_exactly(&values, &mut difference);
                values.iter().for_each(|&value| difference.add(-value));
                assert_eq!(difference.rounded(), 0.0, "exponents {lowest} + {spread}");
            }
        }
    }
}
