//! Builds test cases that evaluate formulas of two inputs.

use halogrid_core::ElementType;

use super::common::concatenate_sources;
use super::special_values::generate_special_value;
use crate::TestCase;

pub(super) type Formulas = Vec<(String, ElementType)>;

/// Returns a program of parts, each with inputs `a` and `b` of one type and an output for each formula of them.
/// `value` is what an output is given, where `F` stands for the formula.
pub(super) fn combine_cases(parts: &[(ElementType, Formulas)], value: &str) -> TestCase {
    let inputs = parts
        .iter()
        .map(|(input, _)| format!("input a$: {input} boundary edge\ninput b$: {input} boundary edge"));
    let outputs = parts.iter().map(|(_, formulas)| {
        let output = |(index, (formula, output))| {
            let value = value.replace('F', &format!("f$_{index}"));
            format!("fn f$_{index}(a, b) = {formula}\noutput r$_{index}: {output}\nr$_{index} = {value}\n")
        };
        formulas.iter().cloned().enumerate().map(output).collect()
    });
    let source = concatenate_sources(inputs) + &concatenate_sources(outputs);
    TestCase::new(source).on(&[(71, 23), (37, 17)]).calls(&[1]).with_data(generate_special_value)
}

/// Computes a formula for every cell, and as a scalar from one cell.
pub(super) const CELLS_AND_SCALAR: &str = "if y == ny - 1 { F(a$[7, 0], b$[0, 2]) } else { F(a$, b$) }";

pub(super) fn build_case(input: ElementType, formulas: &[(String, ElementType)]) -> TestCase {
    combine_cases(&[(input, formulas.into())], CELLS_AND_SCALAR)
}

/// Returns a test case for `formulas` whose inputs and outputs all have the type `element`.
pub(super) fn build_uniform_case(element: ElementType, formulas: &[&str]) -> TestCase {
    build_case(element, &typed_as(formulas, element))
}

pub(super) fn typed_as(formulas: &[&str], output: ElementType) -> Formulas {
    formulas.iter().map(|&formula| (formula.into(), output)).collect()
}

pub(super) const POWERS: [&str; 5] = ["pow(a, b)", "pow(a, 2)", "pow(a, 0.5)", "pow(a, -2)", "pow(2, a)"];
