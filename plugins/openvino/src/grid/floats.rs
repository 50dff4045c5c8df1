//! The primitives on `f32` that OpenVINO lacks: it has no fused multiply-add, no true division, no way to see
//! a float's bits, and it drops a conversion to `f16` and back.

use halogrid_sdk::TensorType::{F32, I32};

use super::node::{Node, Operand};

const FRACTION_BITS: i32 = 23;
const BIAS: i32 = 127;
/// The biased exponent of infinities and NaNs.
const SPECIAL: i32 = 255;

/// Returns, for each biased exponent, a power of two that depends on the true one. Subnormals share the minimum.
fn tabulate_powers(exponent: impl Fn(i32) -> i32) -> Vec<f32> {
    (0..=SPECIAL).map(|biased| 2f64.powi(exponent(biased.max(1) - BIAS)) as f32).collect()
}

impl<'g> Node<'g> {
    fn is_finite(self) -> Self {
        self.unary("Abs").less(f32::INFINITY)
    }

    /// Splits it into two halves of 12 bits, whose products are exact.
    fn split_veltkamp(self) -> (Self, Self) {
        let scaled = self * 4097.0;
        let high = scaled - (scaled - self);
        (high, self - high)
    }

    /// Computes `self * factor + addend`, without the product's rounding, which is all that is left where they cancel.
    pub fn fma(self, factor: Self, addend: Self) -> Self {
        let (product, (a, a_low), (b, b_low)) =
            (self * factor, self.split_veltkamp(), factor.split_veltkamp());
        let product_error = (((a * b - product) + a * b_low) + a_low * b) + a_low * b_low;
        (addend + product) + product_error.is_finite().select(product_error, 0.0)
    }

    /// Returns the product with the reciprocal, corrected by its remainder, so that `49 / 49` is 1.
    pub fn divide(self, divisor: Self) -> Self {
        let reciprocal = 1.0.node(self.graph) / divisor;
        let estimate = self * reciprocal;
        let correction = estimate.fma(divisor, self * -1.0) * reciprocal;
        // Zeros keep their sign, and infinities and NaNs have no remainder.
        correction.unary("Abs").less(estimate.unary("Abs")).select(estimate - correction, estimate)
    }

    /// Returns the biased exponent of a finite value.
    fn get_exponent(self) -> Self {
        self.unary("Abs").bucketize(&tabulate_powers(|exponent| exponent)[1..SPECIAL as usize])
    }

    pub fn to_bits(self) -> Self {
        let (magnitude, exponent) = (self.unary("Abs"), self.get_exponent());
        // One factor could not bring both the minimum and the maximum exponent into range.
        let significand = magnitude
            * exponent.look_up(&tabulate_powers(|exponent| 1 - exponent))
            * 2f32.powi(FRACTION_BITS - 1);
        // The leading 1 of a normal number adds one to the exponent.
        let below = exponent - (0.node(self.graph).less(exponent)).convert(I32);
        let finite = below * (1 << FRACTION_BITS) + significand.convert(I32);
        let special = magnitude
            .compare("Equal", magnitude)
            .select(f32::INFINITY.to_bits() as i32, f32::NAN.to_bits() as i32);
        let is_negative = self.less(0.0) | (1.0.node(self.graph) / self).less(0.0);
        self.is_finite().select(finite, special) + is_negative.convert(I32) * i32::MIN
    }

    pub fn to_float(self) -> Self {
        let (exponent, fraction) = ((self >> FRACTION_BITS) & SPECIAL, self & ((1 << FRACTION_BITS) - 1));
        let is_positive = |integer| 0.node(self.graph).less(integer);
        let significand = fraction.convert(F32) * f32::EPSILON + is_positive(exponent).select(1.0, 0.0);
        let magnitude = significand * exponent.look_up(&tabulate_powers(|exponent| exponent));
        let is_nan = exponent.compare("Equal", SPECIAL) & is_positive(fraction);
        is_nan.select(f32::NAN, magnitude * self.less(0).select(-1.0, 1.0))
    }

    pub fn round_to_half(self) -> Self {
        let (exponent, ulp_exponent) = (self.get_exponent(), |exponent: i32| exponent.max(-14) - 10);
        let ulp_count =
            (self * exponent.look_up(&tabulate_powers(|exponent| -ulp_exponent(exponent)))).round();
        let rounded = ulp_count * exponent.look_up(&tabulate_powers(ulp_exponent));
        rounded.unary("Abs").less(65536.0).select(rounded, rounded * f32::INFINITY)
    }
}
