//! What float operations must give on the `relaxed` tier. The manual's table states the same.
//!
//! WGSL lets a division be 2.5 ulp off and a square root 4.5, lets a fused multiply-add round twice,
//! and leaves open which way a comparison with a NaN goes. Everything else stays exact.

use halogrid_core::ElementType;

use super::formulas::{POWERS, build_uniform_case};
use super::special_values::{generate_angle, generate_special_value};
use crate::{TestCase, Tolerance};

fn replace_nan(value: f64) -> f64 {
    if value.is_nan() { 7.0 } else { value }
}

fn without_nans(case: TestCase) -> TestCase {
    case.with_data(|random, grid, element, cell| {
        replace_nan(generate_special_value(random, grid, element, cell))
    })
}

/// `basics` are the operations that WGSL rounds correctly.
pub(super) fn arithmetic(element: ElementType, basics: TestCase) -> Vec<TestCase> {
    let of = |formulas: &[&str]| build_uniform_case(element, formulas);
    vec![
        without_nans(basics),
        of(&["a + b", "a * b", "-a", "floor(a)", "if is_nan(a) { 7 } else { a }"]),
        // The reference is itself half an ulp off, and a quotient may fall on either side of an integer.
        without_nans(of(&["a / b", "a / 3", "i32(abs(a // b - a / b) <= 1 && a // b <= a / b)"]))
            .within(Tolerance::Ulps(3.0)),
        of(&["sqrt(a)"]).within(Tolerance::Ulps(5.0)),
    ]
}

pub(super) fn functions(element: ElementType) -> Vec<TestCase> {
    let of =
        |formulas: &[&str], tolerance| without_nans(build_uniform_case(element, formulas)).within(tolerance);
    // An angle is reduced to within a rounding of itself, so each result is divided by what that can change it by.
    let trigonometry =
        ["sin(a)", "cos(a)", "tan(a) / (1 + tan(a) * tan(a))"].map(|it| format!("{it} / (1 + abs(a))"));
    let trigonometry = of(&trigonometry.each_ref().map(String::as_str), Tolerance::Scaled(8.0));
    vec![
        trigonometry.with_data(|random, grid, element, cell| {
            replace_nan(generate_angle(random, grid, element, cell)).clamp(-1e5, 1e5)
        }),
        of(&["log(a)", "tanh(a)", "hypot(a, b)", "atan2(a, b)"], Tolerance::Ulps(8.0)),
        of(&["exp(a)"], Tolerance::Exponential(4.0, 2.0)),
        of(&POWERS, Tolerance::Exponential(16.0, 4.0)),
    ]
}
