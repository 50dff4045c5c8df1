//! Division, square roots and extrema of `f32`, for which compilers and back ends have faster sequences that hold
//! only for some operands.

use fastrand::Rng;
use halogrid_core::ElementType;

use super::common::concatenate_sources;
use crate::{Check, TestCase};

/// Each formula has inputs of its own, so that one's slow path does not cover for another's fast path.
const FORMULAS: [&str; 11] = [
    "a$ / b$",
    "1 / a$",
    "sqrt(a$)",
    "min(a$, 0)",
    "max(a$, 0)",
    "min(0, a$)",
    "max(0, a$)",
    "min(a$, -0.0)",
    "max(a$, -0.0)",
    "if a$ >= 0 { a$ } else { 0 }",
    "max(a$, 0) + min(b$, 0)",
];

/// Generates a value with any exponent, whose significand is often nearly all zeros or all ones.
fn generate_operand(random: &mut Rng, _: usize, _: ElementType, _: usize) -> f64 {
    const SIGNIFICAND: u32 = (1 << 23) - 1;
    let significand =
        [0, 1, SIGNIFICAND, SIGNIFICAND - 1, random.u32(..=SIGNIFICAND)][random.usize(..9).min(4)];
    let exponent = [0, 1, 253, 254, 255, random.u32(..=255)][random.usize(..20).min(5)];
    f32::from_bits(random.u32(..=1) << 31 | exponent << 23 | significand).into()
}

pub(super) fn checks() -> Vec<Check> {
    let source = concatenate_sources(
        FORMULAS.map(|formula| format!("input a$: f32\ninput b$: f32\noutput r$: f32\nr$ = {formula}")),
    );
    let case = TestCase::new(source).on(&[(211, 97)]).calls(&[1]).with_data(generate_operand);
    vec![Check::bit_exact("operations/f32 rounding at every exponent", case)]
}
