//! The accuracy of the expansions. They fold on constants, so the graph itself evaluates them.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use halogrid_core::ir::{BinaryOp, UnaryOp};
use halogrid_core::{Scalar, Type};

use crate::graph::{SharedGraph, Value};

const SAMPLE_COUNT: usize = 20_000;

type Reference = (UnaryOp, fn(f64) -> f64);
const TRIGONOMETRIC: [Reference; 3] =
    [(UnaryOp::Sin, f64::sin), (UnaryOp::Cos, f64::cos), (UnaryOp::Tan, f64::tan)];
const EXPONENTIAL: [Reference; 3] =
    [(UnaryOp::Exp, f64::exp), (UnaryOp::Log, f64::ln), (UnaryOp::Tanh, f64::tanh)];

fn round_to(ty: Type, value: f64) -> f64 {
    Scalar::from_f64(ty, value).to_f64()
}

fn add_constant(graph: &SharedGraph, ty: Type, value: f64) -> Value<'_> {
    Value { graph, id: graph.borrow_mut().add_constant(Scalar::from_f64(ty, value)) }
}

fn evaluate_unary(op: UnaryOp, ty: Type, a: f64, scales: bool) -> f64 {
    let graph = SharedGraph::default();
    graph.borrow_mut().options.scales = scales;
    super::expand_unary(op, add_constant(&graph, ty, a)).as_constant().unwrap()
}

fn evaluate_binary(op: BinaryOp, ty: Type, a: f64, b: f64) -> f64 {
    let graph = SharedGraph::default();
    let [a, b] = [a, b].map(|value| add_constant(&graph, ty, value));
    super::expand_binary(op, a, b).as_constant().unwrap()
}

/// Samples values of every magnitude up to `max`, and many near 1 and near multiples of π/2.
fn sample(random: &mut fastrand::Rng, ty: Type, max: f64) -> f64 {
    let sign = if random.bool() { 1.0 } else { -1.0 };
    let value = match random.u8(0..5) {
        0 => max.powf(2.0 * random.f64() - 1.0),
        1 => max.min(800.0) * random.f64(),
        2 => (max.min(1e9) * random.f64() / FRAC_PI_2).floor() * FRAC_PI_2,
        _ => 2.0 * random.f64(),
    };
    round_to(ty, sign * value)
}

/// Asserts that `actual` is within `max_ulps` of `exact` in `ty`. `call` names the operation and its operands.
fn assert_close(ty: Type, actual: f64, exact: f64, max_ulps: f64, call: impl std::fmt::Debug) {
    let magnitude = round_to(ty, exact).abs();
    let next = if ty == Type::F32 { (magnitude as f32).next_up().into() } else { magnitude.next_up() };
    let is_equal = actual == round_to(ty, exact) || (actual.is_nan() && exact.is_nan());
    let ulps = (actual - exact).abs() / (next - magnitude);
    assert!(is_equal || ulps <= max_ulps, "{call:?} in {ty} is {actual:e}, expected {exact:e}");
}

#[test]
fn unary_functions_are_within_4_ulp() {
    for (ty, max_value, max_angle) in [(Type::F32, 3e38, 2e5), (Type::F64, 1.7e308, 2e9)] {
        let cases =
            EXPONENTIAL.map(|it| (it, max_value)).into_iter().chain(TRIGONOMETRIC.map(|it| (it, max_angle)));
        for ((op, exact), max) in cases {
            let mut random = fastrand::Rng::with_seed(1);
            for a in (0..SAMPLE_COUNT).map(|_| sample(&mut random, ty, max)) {
                for scales in [false, true] {
                    assert_close(ty, evaluate_unary(op, ty, a, scales), exact(a), 4.0, (op, a));
                }
            }
        }
    }
}

#[test]
fn angles_of_every_exponent_are_within_4_ulp() {
    let mut random = fastrand::Rng::with_seed(3);
    for (ty, max_exponent) in [(Type::F32, 127), (Type::F64, 1023)] {
        let exponents = (16..=max_exponent).cycle().take(SAMPLE_COUNT / 4);
        let angles = exponents.map(|exponent| (1.0 + 0.99 * random.f64()) * 2f64.powi(exponent));
        for (index, angle) in angles.chain([1.7e7, 1e22]).enumerate() {
            let angle = round_to(ty, if index % 2 == 0 { angle } else { -angle });
            for (op, exact) in TRIGONOMETRIC {
                assert_close(ty, evaluate_unary(op, ty, angle, false), exact(angle), 4.0, (op, angle));
            }
        }
    }
}

#[test]
fn the_floats_nearest_to_a_multiple_of_half_pi_keep_their_precision() {
    // The cosines were computed with 1,600 bits of π.
    let cases = [
        (Type::F32, 16_367_173.0 * 2f64.powi(72), -1.6147697982476211e-9),
        (Type::F64, 6_381_956_970_095_103.0 * 2f64.powi(797), -4.687165924254628e-19),
    ];
    for (ty, angle, expected) in cases {
        let actual = evaluate_unary(UnaryOp::Cos, ty, angle, false);
        assert_eq!(actual, round_to(ty, expected), "{angle:e} in {ty}");
    }
}

#[test]
fn tanh_is_odd_and_saturates_at_1() {
    for ty in [Type::F32, Type::F64] {
        let tanh = |a: f64| evaluate_unary(UnaryOp::Tanh, ty, a, false);
        for a in (0..2500).map(|hundredths| f64::from(hundredths) / 100.0) {
            assert!(tanh(a) <= 1.0 && tanh(-a).to_bits() == (-tanh(a)).to_bits(), "tanh({a}) in {ty}");
        }
        assert_eq!([0.0, 25.0, f64::INFINITY].map(tanh).map(f64::to_bits), [0.0, 1.0, 1.0].map(f64::to_bits));
    }
}

#[test]
fn special_values_are_exact() {
    use {BinaryOp::*, UnaryOp::*};
    let unary = [(Exp, 0.0, 1.0), (Log, 1.0, 0.0), (Sin, FRAC_PI_2, 1.0), (Cos, 0.0, 1.0), (Cos, PI, -1.0)];
    let binary =
        [(Atan2, 7.0, 7.0, FRAC_PI_4), (Hypot, 3.0, 4.0, 5.0), (Pow, 1.0, 0.3, 1.0), (Pow, 4.0, -1.5, 0.125)];
    for ty in [Type::F32, Type::F64] {
        for (op, a, expected) in unary {
            assert_eq!(evaluate_unary(op, ty, a, false), expected, "{op:?}({a}) in {ty}");
        }
        for (op, a, b, expected) in binary {
            assert_eq!(evaluate_binary(op, ty, a, b), round_to(ty, expected), "{op:?}({a}, {b}) in {ty}");
        }
    }
}

#[test]
fn binary_functions_are_within_their_bounds() {
    use BinaryOp::{Atan2, Hypot, Pow};
    let hypot: fn(f64, f64) -> f64 = f64::hypot;
    for (ty, max) in [(Type::F32, 3e38), (Type::F64, 1.7e308)] {
        for (op, exact, max_ulps) in [(Hypot, hypot, 4.0), (Atan2, f64::atan2, 4.0), (Pow, f64::powf, 16.0)] {
            let mut random = fastrand::Rng::with_seed(2);
            for _ in 0..SAMPLE_COUNT {
                let (a, mut b) = (sample(&mut random, ty, max), sample(&mut random, ty, max));
                if op == Pow && random.bool() {
                    // Results near overflow and underflow magnify the logarithm's error the most.
                    b = round_to(ty, b.signum() * max.ln() * random.f64() / a.abs().ln());
                }
                if op == Pow && random.u8(..4) == 0 {
                    b = f64::from(random.i8(-20..=20)) / 2.0;
                }
                assert_close(ty, evaluate_binary(op, ty, a, b), exact(a, b), max_ulps, (op, a, b));
            }
        }
    }
}
