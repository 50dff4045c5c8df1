//! Reductions in progress. The accumulators of tiles, and of subdomains, merge in any order with the
//! same result.

mod exact;

pub use exact::ExactSum;
use halogrid_core::ir::ReduceOp;
use halogrid_core::{Scalar, Type};

/// A reduction over some cells of the domain.
#[derive(Debug, Clone)]
pub struct ReductionAccumulator {
    /// The reduction.
    pub op: ReduceOp,
    /// The type of its values.
    pub ty: Type,
    /// The sum, of floats or of integers.
    pub sum: ExactSum,
    /// The minimum and the maximum key.
    key_range: (i64, i64),
}

impl ReductionAccumulator {
    /// Creates the reduction `op` over no values of the type `ty`.
    pub fn new(op: ReduceOp, ty: Type) -> Self {
        Self { op, ty, key_range: (i64::MAX, i64::MIN), sum: ExactSum::ZERO }
    }

    /// Converts the `bits` of an `f32` to its key, or back. Keys have the floats' order, with NaNs outermost.
    #[inline(always)]
    pub fn narrow_key(bits: i32) -> i32 {
        bits ^ ((bits >> 31) & i32::MAX)
    }

    /// Converts the `bits` of an `f64` to its key, or back.
    #[inline(always)]
    pub fn wide_key(bits: i64) -> i64 {
        bits ^ ((bits >> 63) & i64::MAX)
    }

    /// Adds values whose keys have this minimum and maximum. An integer is its own key.
    #[inline]
    pub fn widen(&mut self, (min, max): (i64, i64)) {
        self.key_range = (self.key_range.0.min(min), self.key_range.1.max(max));
    }

    /// Adds a short `row` of values, given as bits. Its sum is taken in `f64`, which is exact for integers.
    pub fn add(&mut self, row: impl Iterator<Item = u64>) {
        let value = |ty, bits| Scalar::from_bits(ty, bits).to_f64();
        match (self.op, self.ty) {
            (ReduceOp::Sum, ty) => self.sum.add(row.map(|bits| value(ty, bits)).sum()),
            (_, ty) => row.for_each(|bits| {
                let key = match ty {
                    Type::F32 => Self::narrow_key(bits as i32).into(),
                    Type::F64 => Self::wide_key(bits as i64),
                    _ => value(ty, bits) as i64,
                };
                self.widen((key, key));
            }),
        }
    }

    /// Adds the values of `other`, which accumulates the same reduction.
    pub fn merge(&mut self, other: &Self) {
        self.widen(other.key_range);
        if self.op == ReduceOp::Sum {
            self.sum.merge(&other.sum);
        }
    }

    /// Encodes it in words whose sums over several accumulators, or for an extremum their maxima, encode their merge.
    pub(crate) fn to_words(&self) -> Vec<i64> {
        if self.op == ReduceOp::Sum { self.sum.to_words() } else { vec![!self.key_range.0, self.key_range.1] }
    }

    /// Decodes `words`, as [`Self::to_words`] gives them.
    pub(crate) fn set_words(&mut self, words: &[i64]) {
        match self.op {
            ReduceOp::Sum => self.sum = ExactSum::from_words(words),
            _ => self.key_range = (!words[0], words[1]),
        }
    }

    /// Returns the bits of the result.
    pub fn finish(&self) -> u64 {
        let [min, max] = [self.key_range.0, self.key_range.1].map(|key| match self.ty {
            Type::F32 => f32::from_bits(Self::narrow_key(key as i32) as u32).into(),
            Type::F64 => f64::from_bits(Self::wide_key(key) as u64),
            _ => key as f64,
        });
        let value = match self.op {
            ReduceOp::Sum if self.ty.is_float() => self.sum.clone().rounded(),
            ReduceOp::Sum => return self.sum.clone().rounded().to_bits(),
            _ if min.is_nan() || max.is_nan() => f64::NAN,
            ReduceOp::Min => min,
            ReduceOp::Max => max,
        };
        Scalar::from_f64(self.ty, value).bits()
    }
}
