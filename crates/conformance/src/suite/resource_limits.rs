//! Programs that exceed a resource limit of one GPU kernel: shared memory, arguments or accumulators.

use halogrid_core::Halo;

use super::common::concatenate_sources;
use crate::{Check, TestCase};

/// No shared memory holds a tile with these margins.
const WIDE_MARGINS: &str = "state u: i32 boundary(x: symmetric, y: constant(3))
let a = (u[x-120, y+1] + 2 * u[x+90, y-70] + u[x, y+100]) % 50
u = (a * a % 7 + (a * a % 7)[x+3, y-2] + (a * a % 7)[x-1, y]) % 50";

fn repeat_source(count: usize, part: impl Fn(usize) -> String) -> String {
    concatenate_sources((0..count).map(part))
}

pub(super) fn checks() -> Vec<Check> {
    // Whatever is queued after `until` has held must leave every array as it is.
    let arrays = repeat_source(36, |index| {
        let (element, read) =
            [("i32", "s$"), ("u8", "s$"), ("i16", "s$"), ("f32 boundary halo", "s$[x+1, y]")]
                [if index == 35 { 3 } else { index % 3 }];
        format!("state s$: {element}\ns$ = {read} + $ - 9")
    });
    let arrays = arrays + "until max_all(s0 - s0 + x * step) >= 2 * (nx - 1)";
    let scalars = "param k: i32\noutput u: i32\nu = sum(i in 1..600, x ^ (k + i))";
    // The first program's sums exceed shared memory, and the second's exceed the registers.
    let sums = [(9, &["f64"][..]), (18, &["i32", "f32", "f64"])].map(|(count, types)| {
        let declare_sum = |index: usize| {
            let ty = types[index % types.len()];
            format!("var n$: f64 = 0\nn$ = f64(sum_all({ty}((u & (3 * $ + 7)) - 2)))")
        };
        format!("input u: i32\n{}", repeat_source(count, declare_sum))
    });
    let small = |source: String| TestCase::new(source).on(&[(37, 5)]);
    vec![
        Check::of("crowds/wide margins", [TestCase::new(WIDE_MARGINS).on(&[(301, 9), (3, 2)]).calls(&[2])]),
        Check::of("crowds/arrays", [TestCase { halo: Halo::new(1, 0), ..small(arrays).calls(&[6]) }]),
        Check::of("crowds/scalars", [small(scalars.into()).calls(&[1])]),
        Check::of("crowds/sums", sums.map(|source| small(source).calls(&[1]))),
    ]
}
