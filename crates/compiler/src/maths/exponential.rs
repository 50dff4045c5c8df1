//! `exp`, `log`, `pow` and `tanh`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::float::{TAYLOR_TERMS, factorial};
use crate::graph::Value;
use crate::{Binary, Fusion, Unary};

/// The rounding error of `LN_2`.
const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;

/// The largest `f / (2 + f)` for an `f` from [`split_exponent`].
const MAX_S: f64 = 0.1716;
/// Up to this exponent, the error of [`small_log`] keeps `pow` within its bound.
const SMALL_EXPONENT: f64 = 8.0;

/// Splits ln 2 into two terms for the type of `like`. The first is so short that its product with an exponent is exact.
fn split_ln_2(like: Value) -> (f64, f64) {
    let high = f64::from_bits(LN_2.to_bits() & (u64::MAX << like.select_by_precision(38, 12)));
    (high, LN_2 - high + LN_2_LOW)
}

/// Returns the magnitude past which `exp(x)` is 0 or infinite.
fn exp_limit(x: Value) -> f64 {
    x.select_by_precision(105.0, 747.0)
}

/// Returns `exp(x + correction)` for a tiny `correction`. With `x = n ln 2 + r`, it is `2^n exp(r)`.
pub(super) fn exp<'g>(x: Value<'g>, correction: Option<Value<'g>>) -> Value<'g> {
    // No one float holds every `2^n`. So unless an instruction scales, `n` is even, and its half is used twice.
    let scales = x.get_options().scales;
    let (step, terms) = if scales { (1.0, (6, 11)) } else { (2.0, (7, 13)) };
    let terms = x.select_by_precision(terms.0, terms.1);
    let (x, (high, low)) = (x.clamp(-exp_limit(x), exp_limit(x)), split_ln_2(x));
    let steps = (x * (LOG2_E / step)).round();
    let r = steps.fma(-step * low, steps.fma(-step * high, x));
    let r = correction.map_or(r, |correction| r + correction);
    let exp_r = r.series(terms, step * LN_2 / 2.0, |k| 1.0 / factorial(k + 1)).fma(r, 1);
    if scales {
        exp_r.binary(Binary::Scale, steps)
    } else {
        exp_r * steps.power_of_two() * steps.power_of_two()
    }
}

/// Returns `tanh(h)` for an `h` within `ln 2 / 4` of 0.
fn small_tanh(h: Value) -> Value {
    // Taylor's coefficients follow from the derivative, which is `1 - tanh²`.
    let mut taylor = vec![0.0, 1.0];
    for k in 1..=2 * TAYLOR_TERMS as usize {
        taylor.push(-(0..=k).map(|i| taylor[i] * taylor[k - i]).sum::<f64>() / (k + 1) as f64);
    }
    h * h.even_series(h.select_by_precision(3, 6), LN_2 / 4.0, |k| taylor[2 * k as usize + 3]).fma(h * h, 1)
}

/// Returns `tanh(x)` by the addition formula, with `x = n ln 2 / 2 + h`. The first term gives `(2^n - 1) / (2^n + 1)`.
pub(super) fn tanh(x: Value) -> Value {
    let x = x.clamp(x.select_by_precision(-10.0, -20.0), x.select_by_precision(10.0, 20.0));
    let n = (x * (2.0 * LOG2_E)).round();
    // Adding 0 clears the sign of a zero, so that the difference keeps that of `x`.
    let small = small_tanh((n + 0).fused(Fusion::SubFrom, LN_2 / 2.0, x));
    let power =
        if x.get_options().scales { x.constant_like(1).binary(Binary::Scale, n) } else { n.power_of_two() };
    let (sum, difference) = (power + 1, x.constant_like(1) - power);
    sum.fused(Fusion::Sub, small, difference) / difference.fused(Fusion::SubFrom, small, sum)
}

/// Returns `e` and `f` such that a positive, finite `x` is `2^e (1 + f)`, with `1 + f` within a factor √2 of 1.
fn split_exponent(x: Value) -> (Value, Value) {
    // Both subnormal numbers and the largest move towards 1, so that the reciprocal of their power of two is normal.
    let (scale_exponent, is_small) = (60, x.lt(1));
    let scaled = x * is_small.select(2f64.powi(scale_exponent), x.constant_like(2f64.powi(-scale_exponent)));
    let bits = (scaled.top_bits() - x.constant_like(FRAC_1_SQRT_2).top_bits()) & (-1 << x.fraction_bits());
    let exponent = (bits >> x.fraction_bits()).unary(Unary::Convert, x.ty());
    let reciprocal = x.with_top_bits(x.constant_like(1).top_bits() - bits);
    (exponent + is_small.select(-scale_exponent, x.constant_like(scale_exponent)), scaled.fma(reciprocal, -1))
}

/// Returns `regular` where `x` is positive and finite, and the logarithm's limits elsewhere.
fn apply_log_limits<'g>(x: Value<'g>, regular: Value<'g>) -> Value<'g> {
    let finite = x.gt(0).select(regular, x.eq(0).select(f64::NEG_INFINITY, x.constant_like(f64::NAN)));
    x.lt(f64::INFINITY).select(finite, x)
}

/// Returns `log(1 + f)`. With `s = f / (2 + f)`, it is `2 (s + s³/3 + s⁵/5 + ...)`, and `2 s` is `f - s f`.
fn small_log(f: Value) -> Value {
    let s = f / (f + 2);
    let tail = s.even_series(f.select_by_precision(3, 7), MAX_S, |k| 2.0 / f64::from(2 * k + 3));
    s.fma((s * s).fused(Fusion::Sub, tail, f), f)
}

pub(super) fn log(x: Value) -> Value {
    let (e, f) = split_exponent(x);
    apply_log_limits(x, e.fma(LN_2, small_log(f)))
}

/// Returns `log(x)` as a sum of two floats. `pow` multiplies its error by the exponent `y`, so unless that is known to be
/// small, the first two terms of the series keep their rounding errors.
fn precise_log<'g>(x: Value<'g>, y: Value<'g>) -> (Value<'g>, Value<'g>) {
    let ((e, f), (high, low)) = (split_exponent(x), split_ln_2(x));
    if y.as_constant().is_some_and(|y| y.abs() <= SMALL_EXPONENT) {
        let (sum, error) = (e * high).fast_two_sum(e.fma(low, small_log(f)));
        return (apply_log_limits(x, sum), error);
    }
    let reciprocal = x.constant_like(1) / (f + 2);
    let s = f * reciprocal;
    let s_error = s.fused(Fusion::SubFrom, f, s.fma(-2, f)) * reciprocal;
    let (square, square_error) = s.two_product(s);
    let (cube, cube_error) = square.two_product(s);
    let two_thirds = x.constant_like(2.0 / 3.0);
    let two_thirds_error = two_thirds.fma(-3, 2) / 3;
    let (second, second_error) = cube.two_product(two_thirds);
    let second_error =
        cube.fma(two_thirds_error, square_error.fma(s, cube_error).fma(two_thirds, second_error));
    let tail = s.even_series(x.select_by_precision(3, 8), MAX_S, |k| 2.0 / f64::from(2 * k + 5));
    let small = (cube * square).fma(tail, s_error.fma(square.fma(2, 2), second_error));
    let (first, first_error) = (e * high).fast_two_sum(s * 2);
    let (sum, sum_error) = first.fast_two_sum(second);
    let (sum, error) = sum.fast_two_sum(e.fma(low, small + (first_error + sum_error)));
    (apply_log_limits(x, sum), error)
}

fn integer_power(x: Value, n: u32) -> Value {
    match n {
        0 => x.constant_like(1),
        1 => x,
        _ => integer_power(x, n / 2) * integer_power(x, n - n / 2),
    }
}

pub(super) fn pow<'g>(x: Value<'g>, y: Value<'g>) -> Value<'g> {
    let is_by_products = |n: f64| n.fract() == 0.0 && (-4.0..=8.0).contains(&n);
    match y.as_constant() {
        Some(0.5) => return x.eq(f64::NEG_INFINITY).select(f64::INFINITY, x.sqrt().abs()),
        Some(n) if is_by_products(n) => {
            return integer_power(if n < 0.0 { x.constant_like(1) / x } else { x }, n.abs() as u32);
        }
        Some(n) if n.fract() != 0.0 && is_by_products(2.0 * n) => {
            return pow(pow(x, x.constant_like(0.5)), y + y);
        }
        _ => {}
    }
    let (log, log_error) = precise_log(x.abs(), y);
    let (product, error) = y.two_product(log);
    let correction = product.abs().lt(exp_limit(x)).select(y.fma(log_error, error), x.constant_like(0));
    let is_integral = y.floor().eq(y);
    let is_odd = is_integral & y.is_odd();
    let result = exp(product, Some(correction)).negate_if(is_odd & x.is_negative());
    let undefined = x.lt(0) & x.gt(f64::NEG_INFINITY) & !is_integral;
    let is_one = y.eq(0) | x.eq(1) | (x.eq(-1) & y.abs().eq(f64::INFINITY));
    is_one.select(1, undefined.select(f64::NAN, result))
}
