//! `sin`, `cos`, `tan`, `atan2` and `hypot`.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::float::factorial;
use crate::graph::Value;
use crate::{AngleReduction, Binary};

/// π as a sum of three `f64`s, each the nearest to what the earlier ones lack.
const PI_PARTS: [f64; 3] = [PI, 1.224_646_799_147_353_2e-16, -2.994_769_809_718_339_7e-33];
/// How far a reduced angle may exceed its nominal range, since the number of periods is rounded twice.
const RADIUS_MARGIN: f64 = 0.01;

/// Returns `x - half_turns * π`. It is accurate up to the thresholds of [`AngleReduction`].
fn reduce_cody_waite<'g>(x: Value<'g>, half_turns: Value<'g>) -> Value<'g> {
    let single = |value: f64| f64::from(value as f32);
    let (first, second) = (single(PI), single(PI - single(PI)));
    let parts = x.select_by_precision([first, second, PI - first - second + PI_PARTS[1]], PI_PARTS);
    parts.into_iter().fold(x, |remainder, part| half_turns.fma(-part, remainder))
}

/// Approximates `x - x³/divisor(3) + x⁵/divisor(5) - ...` with `terms` terms, within `radius` of 0.
fn odd_series(x: Value, terms: usize, radius: f64, divisor: fn(i32) -> f64) -> Value {
    (x * (x * x)).fma(x.even_series(terms, radius, |k| -(-1f64).powi(k) / divisor(2 * k + 3)), x)
}

/// Returns `estimate`, unless `x` is so large that it needs the exact `reduction`.
fn correct_large_angle<'g>(estimate: Value<'g>, x: Value<'g>, reduction: AngleReduction) -> Value<'g> {
    estimate.binary(Binary::ReduceAngle(reduction), x)
}

/// Returns the sine of `r`, which is at most slightly past π/2. The clamp removes a rounding past 1.
fn small_sine(r: Value) -> Value {
    odd_series(r, r.select_by_precision(4, 8), FRAC_PI_2 + RADIUS_MARGIN, factorial).clamp(-1.0, 1.0)
}

pub(super) fn sin(x: Value) -> Value {
    let half_turns = (x * FRAC_1_PI).round();
    let estimate = reduce_cody_waite(x, half_turns).alternate_sign(half_turns);
    small_sine(correct_large_angle(estimate, x, AngleReduction::Sine))
}

pub(super) fn cos(x: Value) -> Value {
    let half_turns = (x.abs() * FRAC_1_PI).ceil();
    let estimate = reduce_cody_waite(x.abs(), half_turns - 0.5).alternate_sign(half_turns);
    small_sine(correct_large_angle(estimate, x.abs(), AngleReduction::Cosine))
}

pub(super) fn tan(x: Value) -> Value {
    let quarter_turns = (x * FRAC_2_PI).round();
    let r = correct_large_angle(reduce_cody_waite(x, quarter_turns * 0.5), x, AngleReduction::Remainder);
    let is_odd = correct_large_angle(quarter_turns, x, AngleReduction::Quadrant).is_odd();
    let radius = FRAC_PI_4 + RADIUS_MARGIN;
    let sine = odd_series(r, r.select_by_precision(3, 6), radius, factorial);
    let cosine = r.even_series(r.select_by_precision(5, 8), radius, |k| (-1f64).powi(k) / factorial(2 * k));
    is_odd.select(-cosine, sine) / is_odd.select(sine, cosine)
}

pub(super) fn atan2<'g>(y: Value<'g>, x: Value<'g>) -> Value<'g> {
    // A NaN in `y` stays in `small`, and one in `x` in `large`.
    let is_steep = y.abs().gt(x.abs());
    let (small, large) = (x.abs().min(y.abs()), y.abs().max(x.abs()));
    let slope = small.eq(large).select(large.gt(0).select(1, x.constant_like(0)), small / large);
    // Past π/8 the angle is taken from the diagonal, which keeps the series short.
    let diagonal = slope.gt(SQRT_2 - 1.0).select(1, x.constant_like(0));
    let t = (slope - diagonal) / slope.fma(diagonal, 1);
    let eighth =
        diagonal.fma(FRAC_PI_4, odd_series(t, x.select_by_precision(5, 11), SQRT_2 - 1.0, f64::from));
    let quarter = is_steep.select(x.constant_like(FRAC_PI_2) - eighth, eighth);
    x.is_negative().select(x.constant_like(PI) - quarter, quarter).negate_if(y.is_negative())
}

pub(super) fn hypot<'g>(a: Value<'g>, b: Value<'g>) -> Value<'g> {
    let length = |a: Value<'g>, b: Value<'g>| a.fma(a, b * b).sqrt();
    if a.is_from_integer() && b.is_from_integer() {
        return length(a, b);
    }
    // Scaling by a power of two keeps the squares from overflowing or vanishing.
    let (larger, extreme) = (a.abs().max(b.abs()), 2f64.powi(a.select_by_precision(100, 1000)));
    let bits = larger.max(1.0 / extreme).min(extreme).top_bits() & (-1 << a.fraction_bits());
    let (scale, one) = (a.with_top_bits(bits), a.constant_like(1).top_bits());
    let reciprocal = a.with_top_bits(one + one - bits);
    let is_infinite = a.abs().eq(f64::INFINITY) | b.abs().eq(f64::INFINITY);
    is_infinite.select(f64::INFINITY, length(a * reciprocal, b * reciprocal) * scale)
}
