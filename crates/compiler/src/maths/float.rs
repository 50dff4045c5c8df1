//! The building blocks of the expansions: polynomials, powers of two, signs and error-free transformations.

use halogrid_core::Type;

use crate::graph::{Operand, Value};
use crate::{Fusion, Unary};

/// Past this many terms, no series changes an `f64` within its radius.
pub(super) const TAYLOR_TERMS: i32 = 24;

pub(super) fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// Truncates a polynomial's `coefficients` to `terms` by Chebyshev economisation within `radius` of 0. Each dropped term
/// goes with a multiple of the Chebyshev polynomial, which has the smallest maximum of all with that term.
fn economize(mut coefficients: Vec<f64>, radius: f64, terms: usize) -> Vec<f64> {
    while coefficients.len() > terms {
        let (degree, mut term) = (coefficients.len() - 1, coefficients.pop().expect("there are terms"));
        for k in 1..=degree / 2 {
            let power = degree - 2 * k;
            term *= -radius * radius * ((power + 2) * (power + 1)) as f64 / (4 * k * (degree - k)) as f64;
            coefficients[power] -= term;
        }
    }
    coefficients
}

impl<'g> Value<'g> {
    /// Returns `single` for an `f32`, and `double` for an `f64`.
    pub(super) fn select_by_precision<T>(self, single: T, double: T) -> T {
        if self.ty() == Type::F32 { single } else { double }
    }

    /// Approximates the sum of `coefficient(k) * self^k` with `terms` terms, within `radius` of 0.
    pub(super) fn series(self, terms: usize, radius: f64, coefficient: impl Fn(i32) -> f64) -> Self {
        self.polynomial(economize((0..TAYLOR_TERMS).map(coefficient).collect(), radius, terms).into_iter())
    }

    /// Approximates the sum of `coefficient(k) * self^(2 k)` with `terms` terms, within `radius` of 0.
    pub(super) fn even_series(self, terms: usize, radius: f64, coefficient: impl Fn(i32) -> f64) -> Self {
        let taylor = (0..TAYLOR_TERMS).flat_map(|k| [coefficient(k), 0.0]).collect();
        (self * self).polynomial(economize(taylor, radius, 2 * terms).into_iter().step_by(2))
    }

    fn polynomial(self, coefficients: impl DoubleEndedIterator<Item = f64>) -> Self {
        let highest_first = coefficients.rev().map(|coefficient| self.constant_like(coefficient));
        highest_first.reduce(|sum, coefficient| sum.fma(self, coefficient)).expect("there are terms")
    }

    pub(super) fn top_bits(self) -> Self {
        self.unary(Unary::TopBits, Type::I32)
    }

    /// Returns how many of the 32 highest bits are below the exponent.
    pub(super) fn fraction_bits(self) -> i32 {
        self.select_by_precision(23, 20)
    }

    /// Returns the float of this type whose 32 highest bits are `bits`.
    pub(super) fn with_top_bits(self, bits: Self) -> Self {
        bits.unary(Unary::FromTopBits, self.ty())
    }

    /// Returns an integer with the low bits of `self + offset`, which must be integral and shorter than the fraction.
    fn low_bits(self, offset: f64) -> Self {
        (self + (1.5 * 2f64.powi(self.fraction_bits()) + offset)).top_bits()
    }

    /// Returns `2^self`, which must be a normal number.
    pub(super) fn power_of_two(self) -> Self {
        self.with_top_bits(self.low_bits(self.select_by_precision(127.0, 1023.0)) << self.fraction_bits())
    }

    pub(super) fn is_odd(self) -> Self {
        (self * 0.5).floor().ne(self * 0.5)
    }

    /// Returns `self * (-1)^n` for an integral `n`. In `f32`, the sign is unspecified past 2^22.
    pub(super) fn alternate_sign(self, n: Self) -> Self {
        match self.ty() {
            Type::F32 => self.with_top_bits(self.top_bits() ^ (n.low_bits(0.0) << 31)),
            _ => self.negate_if(n.is_odd()),
        }
    }

    /// Returns whether the sign bit is set, as it is in `-0.0`.
    pub(super) fn is_negative(self) -> Self {
        self.top_bits().lt(0)
    }

    pub(super) fn negate_if(self, condition: Self) -> Self {
        condition.select(-self, self)
    }

    /// Returns the rounded product with `other`, and its rounding error.
    pub(super) fn two_product(self, other: impl Operand<'g>) -> (Self, Self) {
        let product = self * other;
        (product, self.fused(Fusion::Sub, other, product))
    }

    /// Returns the rounded sum with `other`, and its rounding error. `self` must be 0, or at least as large as `other`.
    pub(super) fn fast_two_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        (sum, other - (sum - self))
    }
}
