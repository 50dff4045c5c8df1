//! Every boundary rule, through offsets and through gathers, on grids both wider and narrower than
//! the stencil.
//!
//! A gather ends a fused run of steps, and so does wrapping one grid but not another. So states
//! share a program only where that takes no fusion away.

use halogrid_core::ElementType::{self, F16, F32, F64, I32, U8};
use halogrid_core::Halo;

use super::common::{COMMON_TYPES, TYPE_FAMILIES, concatenate_sources};
use crate::{Check, TestCase};

const SIZES: [(usize, usize); 7] = [(131, 9), (67, 11), (1, 1), (2, 3), (1, 7), (5, 1), (3, 2)];
const RULES: [&str; 6] =
    ["edge", "symmetric", "antisymmetric", "antisymmetric(k + step)", "reflect", "constant(7 - step)"];

/// A stencil that tells every direction from the others, and keeps its values small.
const STENCIL: &str =
    "(u$[x-3, y] + 2 * u$[x+2, y-1] + 3 * u$[x, y+4] + 5 * u$[x-1, y-2] + 7 * u$[x+1, y+1] + 100) % 64";
const GATHER: &str = "(u$[3 * x - 20, 9 - 2 * y] + u$[y - 2, x - 1] + 100) % 64";

/// Returns a state for each type with each boundary.
fn program(elements: &[ElementType], boundaries: &[impl AsRef<str>], formula: &str) -> TestCase {
    let states = boundaries.iter().map(AsRef::as_ref).flat_map(|boundary| {
        let boundary = if boundary.contains(':') { format!("({boundary})") } else { format!(" {boundary}") };
        elements.iter().map(move |element| format!("state u$: {element} boundary{boundary}\nu$ = {formula}"))
    });
    TestCase::new(format!("param k: i32\n{}", concatenate_sources(states))).on(&SIZES)
}

pub(super) fn checks() -> Vec<Check> {
    let (mut checks, with_wrap) = (Vec::new(), [&RULES[..], &["wrap"]].concat());
    for rule in &with_wrap {
        let cases = [STENCIL, GATHER].map(|formula| program(COMMON_TYPES, &[rule], formula));
        checks.push(Check::of(format!("boundaries/{rule}"), cases));
    }
    for element in [F64, F16] {
        let cases = [(&RULES[..], STENCIL), (&["wrap"], STENCIL), (&with_wrap, GATHER)]
            .map(|(rules, formula)| program(&[element], rules, formula));
        checks.push(Check::of(format!("boundaries/every rule on {element}"), cases));
    }
    for low in RULES {
        let mixed = RULES.map(|high| format!("x0: {low}, x1: {high}, y0: {high}, y1: {low}"));
        let cases = [STENCIL, GATHER].map(|formula| program(&[F32], &mixed, formula));
        checks.push(Check::of(format!("boundaries/{low} beside every other rule"), cases));
    }
    let wrapped = [("x", "y"), ("y", "x")].map(|(wraps, other)| {
        program(&[I32], &RULES.map(|rule| format!("{wraps}: wrap, {other}: {rule}")), STENCIL)
    });
    checks.push(Check::of("boundaries/wrap beside every other rule", wrapped));
    let halos = [
        &["halo", "x: halo, y: antisymmetric", "x0: halo, x1: reflect, y0: constant(2), y1: halo"][..],
        &["x: wrap, y: halo"],
        &["x: halo, y: wrap"],
    ];
    let halos = halos.map(|boundaries| program(&[F32, U8], boundaries, STENCIL).calls(&[1, 3]));
    checks.push(Check::of("boundaries/halo", halos.map(|case| TestCase { halo: Halo::new(3, 4), ..case })));
    let far_stencil = "(u$[x-4096, y+300] + u$[x+700, y-4096] + u$[x+257, y] + (x + u$)[x-600, y]) % 64";
    let far = program(&[I32], &["edge", "wrap", "reflect", "antisymmetric(1)"], far_stencil);
    checks.push(Check::of("boundaries/far offsets", [far.on(&[(701, 5), (3, 2)])]));
    let outside = "state u: f32 boundary edge
        let g = if x < 0 { y } else if y >= ny { x } else { u }
        let a = g + x
        u = (a[x-1, y] + a[x+1, y+1]) % 32";
    let outside = TestCase::new(outside).on(&[(200, 70), (2, 2)]);
    checks.push(Check::of("boundaries/a let is its formula outside the domain", [outside]));
    let table = |element| {
        format!(
            "table t$: {element} boundary(x: reflect, y: constant(3))
            output r$: f32
            r$ = f32(t$) + f32(t$[x // 3 - 2, y - 1]) + width(t$) * height(t$)"
        )
    };
    let tables =
        TYPE_FAMILIES.map(|family| TestCase::new(concatenate_sources(family.iter().map(table))).on(&SIZES));
    checks.push(Check::of("boundaries/tables", tables));
    let wild = "table t: i32 boundary(x: wrap, y0: edge, y1: constant(5))
        output r: i32
        r = t[(x - 3) * 715827883, 2147483647 - y * 1073741824]";
    checks.push(Check::of("boundaries/a gather is never out of bounds", [TestCase::new(wild)]));
    checks
}
