//! A float that is made of integers and literals alone is computed in `f64` where it is used as one.

use halogrid_core::Scalar::{F32, F64};
use halogrid_core::prelude::*;
use halogrid_core::{Builder, Scalar, Type};

use crate::support::open;

const STEP: i32 = 100_000_001;

/// Returns the var `t` after the step [`STEP`] on a 7x3 domain.
fn compute_var(program: &Program) -> Scalar {
    let compiled = open(halogrid_cpu::provider()).compile(program).unwrap();
    compiled.call().size(Size::new(7, 3)).first_step(STEP.into()).run(1).unwrap().var("t").unwrap()
}

fn check_sources(cases: &[(&str, Scalar)]) {
    for &(source, expected) in cases {
        let prelude = "param half: f32 = 0.5\nparam one: f64 = 1\nvar t: TYPE = 0\n";
        let prelude = if source.contains("var t") { "" } else { prelude };
        let program = Program::parse(&(prelude.replace("TYPE", expected.ty().name()) + source)).unwrap();
        assert_eq!(compute_var(&program), expected, "{source}");
        assert!(!program.needs_f64(), "{source}");
    }
}

#[test]
fn a_use_as_f64_computes_the_whole_expression_in_f64() {
    let step = f64::from(STEP);
    let time = F64(step * 0.001);
    check_sources(&[
        ("t = step * 0.001", time),
        ("t = step / 1000", F64(step / 1000.0)),
        ("const DT = 0.001\nlet now = DT * step\nt = now", time),
        ("fn scale(n, by) = n * by\nt = scale(step, 0.001)", time),
        ("let times = [step * 0.001, 0]\nt = times[0]", time),
        ("t = -sqrt(step) + abs(1 / nx)", F64(-step.sqrt() + 1.0 / 7.0)),
        ("t = floor(step * 0.5) * 2", F64(step - 1.0)),
        ("t = sum(i in 1..=2, step / i)", F64(step * 1.5)),
        ("t = clamp(step * 0.001, 0, 1e9)", time),
        ("t = if nx > 1 { step * 0.001 } else { 0 }", time),
        ("t = if nx > 1 { step } else { 0.5 }", F64(step)),
        ("t = if 1 > 0 { step } else { 0.5 }", F64(step)),
        ("t = step * if nx > 1 { 0.001 } else { 0.002 }", time),
        ("t = (x * 0.001)[step, 0]", time),
        ("let ramp = x * 0.1\nt = ramp[x+1, y][2, 0]", F64(3.0 * 0.1)),
        ("t = t + step * 0.001", time),
        ("t = step * 0.001 * one", time),
        ("t = f64(step * 0.001)", time),
        ("t = i32(step * 0.001 == f64(step) * 0.001)", F64(1.0)),
        ("var t: f64 = step * 0.001", time),
        ("param spacing: f64 = 1 / nx\nt = spacing", F64(1.0 / 7.0)),
    ]);
}

#[test]
fn any_other_use_keeps_f32() {
    let time = STEP as f32 * 0.001;
    check_sources(&[
        ("t = step * 0.001", F32(time)),
        ("t = f32(step * 0.001)", F64(time.into())),
        ("t = f32(step) * 0.001", F64(time.into())),
        ("t = step * 0.001 * half", F64((time * 0.5).into())),
        ("t = max_all(x * 0.1)", F64((6.0 * 0.1f32).into())),
        ("let now = step * 0.001\nt = f64(now) - f32(now)", F64(f64::from(STEP) * 0.001 - f64::from(time))),
    ]);
}

#[test]
fn the_builder_infers_the_same() {
    let builder = Builder::new();
    builder.var("t", Type::F64).starting_at(0).set(builder.step() * 0.001 + 1 / builder.nx());
    assert_eq!(compute_var(&builder.finish().unwrap()), F64(f64::from(STEP) * 0.001 + 1.0 / 7.0));
}

#[test]
fn a_long_expression_is_rebuilt_without_recursion() {
    let builder = Builder::new();
    let sum = (0..30_000).fold(builder.nx() * 0.5, |sum, _| sum + 0.1);
    builder.var("t", Type::F64).starting_at(0).set(builder.param_or("sum", Type::F64, sum));
    assert_eq!(compute_var(&builder.finish().unwrap()), F64((0..30_000).fold(3.5, |sum, _| sum + 0.1)));
}
