//! The permitted difference between a device's floats and the reference's. Integers must always be equal.

use halogrid_core::{ElementType, Tier};

/// What counts as the same float. A NaN agrees with any NaN, and with nothing else.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tolerance {
    /// The same value. On a `bit_exact` device, zeros have the same sign too.
    Exact,
    /// Within this many units in the last place.
    Ulps(f64),
    /// Within the first number of them, and the second for each unit of the value's natural logarithm.
    /// That is what rounding an exponent costs.
    Exponential(f64, f64),
    /// Within this many machine epsilons of the largest finite magnitude in the grid.
    Scaled(f64),
}

/// Returns the machine epsilon, and the smallest normal number.
fn precision(element: ElementType) -> (f64, f64) {
    match element {
        ElementType::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
        ElementType::F16 => (2f64.powi(-10), 2f64.powi(-14)),
        _ => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
    }
}

impl Tolerance {
    pub(super) fn find_first_difference(
        self,
        actual: &[f64],
        expected: &[f64],
        element: ElementType,
        tier: Tier,
    ) -> Option<usize> {
        let (epsilon, min_normal) = precision(element);
        let finite_values = expected.iter().filter(|value| value.is_finite());
        let largest = finite_values.fold(0.0, |largest, value| value.abs().max(largest));
        let may_flush = tier != Tier::BitExact && element != ElementType::F16;
        let agrees = |actual: f64, expected: f64| {
            let binade = f64::from_bits(expected.to_bits() & (0x7FF << 52)).max(min_normal);
            let allowed = match self {
                _ if element.range().is_some() => return actual == expected,
                _ if actual.is_nan() || expected.is_nan() => return actual.is_nan() == expected.is_nan(),
                Self::Exact if tier == Tier::BitExact => return actual.to_bits() == expected.to_bits(),
                _ if expected.is_infinite() => 0.0,
                Self::Exact => 0.0,
                Self::Ulps(count) => count * epsilon * binade,
                Self::Exponential(count, growth) => (count + growth * binade.ln().abs()) * epsilon * binade,
                Self::Scaled(count) => count * epsilon * largest,
            };
            let flushed = may_flush && actual == 0.0 && expected.abs() <= min_normal;
            actual == expected || (actual - expected).abs() <= allowed || flushed
        };
        actual.iter().zip(expected).position(|(&actual, &expected)| !agrees(actual, expected))
    }
}
