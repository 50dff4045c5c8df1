//! What programs mean, against values that were worked out from the language's rules. The reference
//! evaluator shares the parser and the builder, so it cannot guarantee them.

use halogrid_conformance::TestCase;
use halogrid_core::Scalar::{F32, F64, I32, U32};
use halogrid_core::prelude::*;
use halogrid_core::{Boundary, Builder, ElementType, Error, Rule, Scalar, Side, Type};

use crate::support::open;

/// Returns the var `r` after one step on a 4x3 domain.
fn result(program: &Program) -> Scalar {
    open(halogrid_cpu::provider())
        .compile(program)
        .unwrap()
        .call()
        .size(Size::new(4, 3))
        .run(1)
        .unwrap()
        .var("r")
        .unwrap()
}

fn check(prelude: &str, cases: &[(&str, Scalar)]) {
    for &(formula, expected) in cases {
        let source = format!("{prelude}\nvar r: {} = 0\nr = {formula}", expected.ty());
        assert_eq!(
            result(&Program::parse(&source).unwrap_or_else(|error| panic!("{error}"))),
            expected,
            "{formula}"
        );
    }
}

#[test]
fn literals_fold_in_64_bits_and_operators_bind_as_in_rust() {
    check(
        "const W = [[1, 2], [3, 4]]\nconst HALF = 1 / 2",
        &[
            ("0xFF + 1_000 + .5 + 1. + 1e-1", F64(1256.6)),
            ("(1 << 40) // (1 << 38)", I32(4)),
            ("7 / 2", F64(3.5)),
            ("-7 // 2 * 10 + -7 % 2", I32(-39)),
            ("7 // 0 + 7 % 0", I32(0)),
            ("7.5 % -2", F64(-0.5)),
            ("1 + 2 << 3 & 12 ^ 1 | 2", I32(11)),
            ("i32(3 & 1 == 1)", I32(1)),
            ("i32(true || false && false)", I32(1)),
            ("W[1][0] * HALF", F64(1.5)),
            ("round(2.5) + round(3.5)", F64(6.0)),
            ("min(3, 1, 2) + max(3, 9, 2)", I32(10)),
            ("sum(i in -2..=2, i * i) + max(i in 0..3, i)", I32(12)),
            ("sum(i in 0..3, if i < 2 { W[i][0] } else { 100 })", I32(104)),
            ("cos(pi)", F64(-1.0)),
            ("u32(-1)", U32(u32::MAX)),
            ("i32(1e20)", I32(i32::MAX)),
            ("2.5", I32(2)),
            ("-3.5", U32(0)),
        ],
    );
}

#[test]
fn values_take_the_type_of_what_they_meet() {
    let params = "param i: i32 = 7
        param n: u32 = 4000000000
        param s: f32 = 0.1
        param d: f64 = 0.1
        param twice: f64 = 2 * d + nx";
    check(
        params,
        &[
            ("i / 3", F64(7.0 / 3.0)),
            ("i * 0.1", F32(7f32 * 0.1)),
            ("s + d", F64(f64::from(0.1f32) + 0.1)),
            ("d * if i > 0 { 0.1 } else { 2 }", F64(0.1 * 0.1)),
            ("(if i > 0 { 1 } else { 2 }) / 3 + d", F64(1.0 / 3.0 + 0.1)),
            ("n + 1000000000", U32(705_032_704)),
            ("n", I32(i32::MAX)),
            ("i32(n)", I32(-294_967_296)),
            ("-i", U32(0)),
            ("i << 33", I32(14)),
            ("n >> i", U32(31_250_000)),
            ("s * 25", I32(2)),
            ("twice", F64(4.2)),
            ("sqrt(i)", F32(7f32.sqrt())),
        ],
    );
    check("param i: i32 = 7\nlet third = i / 3\nstate later: f64 = 0", &[("third", F64(7.0 / 3.0))]);
}

/// By way of `f32`, this would become a tie, and then 1.
#[test]
fn a_double_is_rounded_once_to_a_half() {
    let source = "state u: f64 = 0\noutput h: f16\nu = 1 + 1 / 2048 + 1 / (1 << 40) + 0 * x\nh = u";
    check(source, &[("h[1, 1]", F32(1.0 + 1.0 / 1024.0))]);
    TestCase::new(source).check(&open(halogrid_cpu::provider())).unwrap();
}

#[test]
fn boundary_rules_are_those_of_numpy_pad() {
    // Row 0 holds 1 2 3 4, and the result's digits are the three cells to its left, plus 5.
    let rules = [
        ("edge", 666),
        ("wrap", 789),
        ("symmetric", 876),
        ("antisymmetric", 234),
        ("antisymmetric(2)", 678),
        ("reflect", 987),
        ("constant(2.5)", 777),
    ];
    for (rule, digits) in rules {
        let prelude = format!(
            "state u: u8 boundary {rule} = x + 1 + 10 * y
                let left = 100 * u[x-3, y] + 10 * u[x-2, y] + u[x-1, y] + 555"
        );
        check(
            &prelude,
            &[("left[0, 0]", I32(digits)), ("sum_all(if x + y == 0 { left } else { 0 })", I32(digits))],
        );
    }
    check("state u: i32 boundary(x: constant(5), y: antisymmetric) = 1", &[("u[-1, -1]", I32(-5))]);
}

#[test]
fn a_gauge_needs_no_rule_while_it_lies_inside() {
    check("state u: i32 = x + 10 * y", &[("u[3, 2]", I32(23))]);
    let outside = Program::parse("state u: i32 = 0\nvar r: i32 = 0\nr = u[3, 3]").unwrap();
    let outcome =
        open(halogrid_cpu::provider()).compile(&outside).unwrap().call().size(Size::new(4, 3)).run(1);
    assert!(matches!(outcome, Err(Error::Argument(message)) if message.contains("past its side y1")));
}

#[test]
fn names_mean_what_they_held_at_their_line() {
    let prelude = "state u: i32 boundary constant(9) = x\nvar n: i32 = 0\nlet old = u\nlet formula = 2 * x\nu = u + 10
        repeat 3 {\n let more = n + 1\n n = more\n}
        fn pair(u) {\n let n = u[x+1, y]\n [n, [u]]\n}\nlet chosen = if n > 2 { pair(u) }\n else { pair(old) }";
    check(
        prelude,
        &[
            ("old[2, 0] * 100 + u[2, 0]", I32(212)),
            ("formula[-5, 0] * 100 + u[-5, 0]", I32(-991)),
            ("n", I32(3)),
            ("chosen[0][3, 0] * 100 + chosen[1][0][3, 0]", I32(913)),
            ("sum_all(y) + nx * ny", I32(24)),
        ],
    );
}

#[test]
fn the_builder_makes_what_the_parser_makes() {
    let text = "param k: f32 = 2\nstate u: f32 boundary(x: wrap, y0: constant(k)) = x * y\nvar r: f64 = 0
        repeat 2 {
            u = if u > 1 && !(u == 4) { u[x+1, y-1] // 2 } else { 3 - hypot(u, k) % 2 }
            }
            r = sum_all(u) + u[1, 0]";
    let b = Builder::new();
    let k = b.param_or("k", Type::F32, 2);
    let rules = Boundary::axes(Rule::Wrap, Rule::Edge).with(Side::Y0, Rule::Constant(k));
    let (u, r) = (
        b.state("u", ElementType::F32, rules).starting_at(b.x() * b.y()),
        b.var("r", Type::F64).starting_at(0),
    );
    b.repeat(2, || {
        u.set(
            (u.get().gt(1) & !u.get().eq(4))
                .select(u.get().offset(1, -1).floor_div(2), 3 - u.get().hypot(k) % 2),
        )
    });
    r.set(u.get().sum_all() + u.get().at(1, 0));
    assert_eq!(result(&b.finish().unwrap()), result(&Program::parse(text).unwrap()));
}

#[test]
fn the_builder_reports_its_first_error_with_the_callers_line() {
    let message = |build: fn(&Builder)| {
        let b = Builder::new();
        build(&b);
        let Err(Error::Program(diagnostic)) = b.finish() else { panic!("it was accepted") };
        diagnostic.message().to_owned()
    };
    assert!(
        message(|b| b.var("v", Type::F32).set(b.x()))
            .contains("needs a scalar, and this value depends on position (at tests/end_to_end/language.rs:")
    );
    assert!(message(|b| _ = b.x() + Builder::new().x()).contains("another builder"));
    let escaping = |b: &Builder| {
        let (v, mut inside) = (b.var("v", Type::I32), b.literal(0));
        b.repeat(2, || inside = v.get());
        v.set(inside);
    };
    assert!(message(escaping).contains("inside a `repeat` is used outside it"));
}

#[test]
fn programs_at_the_limits_run() {
    let long = format!("state u: i32 = 1\nvar r: i32 = 0\nr = max_all(u{})", " + u".repeat(150_000));
    let deep = format!("var r: i32 = 0\nr = {}nx{}", "(1 + ".repeat(255), ")".repeat(255));
    let wide = "state u: i32 boundary wrap = 1
        var r: i32 = 0
        r = max_all(sum(i in -90..=90, sum(j in -90..=90, u[x+i, y+j])))";
    let passes = format!(
        "state u: i32 boundary wrap = 0\nvar r: i32 = 0\n{}r = max_all(u)",
        "u = u[x+1, y] + 1\n".repeat(20_000)
    );
    let gathered = (1..30_000)
        .fold("state u: i32 boundary edge = 1\nvar r: i32 = 0\nlet a0 = u\n".to_owned(), |text, n| {
            text + &format!("let a{n} = a{} + u\n", n - 1)
        });
    for (source, expected) in [
        (&*long, 150_001),
        (&deep, 259),
        (wide, 181 * 181),
        (&passes, 20_000),
        (&(gathered + "r = a29999[1, 2]"), 30_000),
    ] {
        assert_eq!(result(&Program::parse(source).unwrap()), I32(expected));
    }
}
