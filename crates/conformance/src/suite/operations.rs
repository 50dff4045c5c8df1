//! Every operation, cast and stored type, on special values and on ordinary ones.

use halogrid_core::ElementType::{self, F16, F32, F64, I16, I32, U8, U16, U32};
use halogrid_core::Type;

use super::common::COMMON_TYPES;
use super::formulas::{
    CELLS_AND_SCALAR, Formulas, POWERS, build_case, build_uniform_case, combine_cases, typed_as,
};
use super::relaxed;
use super::special_values::generate_angle;
use crate::{Check, TestCase, Tolerance};

/// Returns formulas that share nothing, not even the position, so that each can have the narrowest lanes that hold it.
fn build_isolated_case(input: ElementType, formulas: Formulas) -> TestCase {
    combine_cases(&Vec::from_iter(formulas.into_iter().map(|formula| (input, vec![formula]))), "F(a$, b$)")
}

/// Returns every cast and assignment to these types.
fn conversions(to: &[ElementType]) -> Formulas {
    let casts = Type::NUMBERS.into_iter().filter(|ty| to.contains(&ty.element()));
    let casts = casts.flat_map(|ty| typed_as(&[&format!("{ty}(a)"), &format!("{ty}(a < b)")], ty.element()));
    casts.chain(to.iter().flat_map(|&stored| typed_as(&["a", "a + b"], stored))).collect()
}

const NARROW: [ElementType; 3] = [I16, U16, U8];
#[rustfmt::skip]
const COMPARISONS: [&str; 8] = [
    "i32(a == b)", "i32(a != b)", "i32(a < b)", "i32(a <= b)", "i32(a > b)", "i32(a >= b)",
    "i32(a < b && a > 0 || !(b >= 1))", "i32(if a < 1 { b < 1 } else { (a > 2) == (b > 2) })",
];
#[rustfmt::skip]
const EXACT_FLOAT_FORMULAS: [&str; 14] = [
    "a + b", "a - b", "a * b", "-a", "abs(a)", "sign(a)", "min(a, b)", "max(a, b)", "clamp(a, -1, b)",
    "floor(a)", "ceil(a)", "round(a)", "if is_nan(a) { 7 } else { a }", "if a > 0 { a } else { b }",
];
#[rustfmt::skip]
const INTEGER_FORMULAS: [&str; 14] = [
    "a + b", "a - b", "a * b", "-a", "!a", "abs(a)", "sign(a)", "min(a, b)", "max(a, b)",
    "a & b", "a | b", "a ^ b", "a << b", "a >> b",
];
const DIVISIONS: [&str; 8] = ["a // b", "a % b", "a // 7", "a % 7", "a // 16", "a % 16", "a // 0", "a % 1"];
#[rustfmt::skip]
const NARROW_FORMULAS: [&str; 6] = [
    "min(a, b)", "(a & 15) + (b & 7)", "abs((a & 255) - (b & 127))", "(a & 63) * 3 >> 1",
    "if a <= b { a } else { b ^ 1 }", "(a & 7) << 4",
];

pub(super) fn checks() -> Vec<Check> {
    let mut checks = Vec::new();
    for element in [F32, F64] {
        let rounded = build_uniform_case(element, &["a / b", "a / 3", "a / 4", "sqrt(a)", "a // b"]);
        let unfused = build_uniform_case(element, &["a * b + a", "a % b", "b - a * a"]);
        let formulas = [typed_as(&EXACT_FLOAT_FORMULAS, element), typed_as(&COMPARISONS, U8)].concat();
        let basics = build_case(element, &formulas);
        checks.push(Check::by_tier(
            format!("operations/{element} arithmetic"),
            vec![TestCase { deterministic: true, ..basics.clone() }, basics.clone(), rounded],
            relaxed::arithmetic(element, basics),
        ));
        checks
            .push(Check::bit_exact(format!("operations/{element} is not fused when deterministic"), unfused));
        let functions =
            |formulas: &[&str], ulps| build_uniform_case(element, formulas).within(Tolerance::Ulps(ulps));
        let trigonometry = functions(&["sin(a)", "cos(a)", "tan(a)"], 4.0).with_data(generate_angle);
        let others = functions(&["exp(a)", "log(a)", "tanh(a)", "hypot(a, b)", "atan2(a, b)"], 4.0);
        let powers = functions(&POWERS, 16.0);
        checks.push(Check::by_tier(
            format!("operations/{element} functions"),
            vec![trigonometry, others, powers],
            relaxed::functions(element),
        ));
    }
    for element in [I32, U32, I16, U16, U8] {
        let output = element.read_as().element();
        let narrow = typed_as(&NARROW_FORMULAS, element);
        let formulas = typed_as(&[&INTEGER_FORMULAS[..], &DIVISIONS, &COMPARISONS].concat(), output);
        let all = build_case(element, &[formulas, narrow.clone()].concat());
        let narrow = NARROW
            .contains(&element)
            .then(|| build_isolated_case(element, [narrow, conversions(&NARROW)].concat()));
        checks.push(Check::of(format!("operations/{element} arithmetic"), [all].into_iter().chain(narrow)));
    }
    checks.extend(conversion_checks());
    checks
}

fn conversion_checks() -> impl Iterator<Item = Check> {
    let common = COMMON_TYPES.iter().map(|&from| {
        let case = build_case(from, &conversions(COMMON_TYPES));
        Check::of(format!("operations/casts and assignments from {from}"), [case])
    });
    let optional = [F64, F16].map(|element| {
        let from = build_case(element, &conversions(&[COMMON_TYPES, &[element]].concat()));
        let to = Vec::from_iter(COMMON_TYPES.iter().map(|&from| (from, conversions(&[element]))));
        let to = combine_cases(&to, CELLS_AND_SCALAR);
        Check::of(format!("operations/casts and assignments from and to {element}"), [from, to])
    });
    let between = [(F64, F16), (F16, F64)];
    let between = combine_cases(&between.map(|(from, to)| (from, conversions(&[to]))), CELLS_AND_SCALAR);
    common.chain(optional).chain([Check::of("operations/assignments between f64 and f16", [between])])
}
