//! Reductions, and the vars and `until` that they feed.

use fastrand::Rng;
use halogrid_core::ElementType::{self, F32, F64, I32, U32};

use super::common::{TYPE_FAMILIES, concatenate_sources};
use crate::{Check, TestCase, Tolerance};

const SIZES: [(usize, usize); 4] = [(1031, 37), (67, 11), (1, 1), (1, 70)];

fn generate_positive(random: &mut Rng, _: usize, _: ElementType, _: usize) -> f64 {
    0.1 + random.f64()
}

fn generate_any_integer(random: &mut Rng, _: usize, element: ElementType, _: usize) -> f64 {
    element.range().map_or(0.0, |(low, high)| random.i64(low..=high) as f64)
}

pub(super) fn checks() -> Vec<Check> {
    let all = |elements: &[ElementType]| {
        let part = |element| {
            let vars = "var total$: f64 = 0\nvar least$: f64 = 0\nvar most$: f64 = 0";
            format!(
                "input u$: {element}\n{vars}\ntotal$ = sum_all(u$)\nleast$ = min_all(u$)\nmost$ = max_all(u$ + u$)"
            )
        };
        TestCase::new(concatenate_sources(elements.iter().map(part))).on(&SIZES).calls(&[1])
    };
    let sum = |element: ElementType, epsilons| {
        let source = format!("input u: {element}\nvar total: {element} = 0\ntotal = sum_all(u)");
        let case = TestCase::new(source).on(&[(1500, 301)]).calls(&[1]);
        case.with_data(generate_positive).within(Tolerance::Scaled(epsilons))
    };
    let nan = ["sum_all", "min_all", "max_all"].map(|reduce| {
        let cell = "if x == nx - 1 && y == ny // 2 { u$ * 0 / 0 } else { u$ }";
        format!("input u$: f32\nvar found$: i32 = 0\nfound$ = i32(is_nan({reduce}({cell})))")
    });
    let feedback = "state u: i32 boundary wrap
        var peak: i32 = 0
        peak = max_all(u)
        u = (u[x-1, y] + peak + i32(sum_all(u) % 5)) % 50";
    let reported = "state u: i32 boundary edge
        var total: f64 = 0
        u = (u[x-1, y] + u[x, y+1]) % 50
        total = total * 0.5 + sum_all(u * x)";
    let converges = "state u: i32 boundary constant(0)
        var left: i32 = 0
        repeat 3 {
        u = u[x+1, y]
        }
        left = max_all(abs(u))
        until left == 0
        u = u * 1";
    let timed = "state u: f32 boundary wrap\nvar t: f64 = 0\nuntil t >= 1.7\nt = t + 0.25\nu = u[x-1, y+1]";
    let var_fails = "state u: f32 boundary edge
        var m: f32 = 0
        u = u[x+1, y]

        m = max_all(if step == 4 { u * 0 / 0 } else { u })";
    let until_fails = "state u: f32\nuntil min_all(if step == 2 { u * 0 / 0 } else { u }) > 99";
    let guarded =
        "state u: f32\nlet m = min_all(if step == 2 { u * 0 / 0 } else { u })\nuntil is_nan(m) || m > 99";
    let long = |source| TestCase::new(source).on(&[(71, 13), (40, 3)]).calls(&[2, 40]);
    let nan = TestCase::new(concatenate_sources(nan)).on(&SIZES).calls(&[1]);
    let short = |source| TestCase::new(source).on(&SIZES[1..]).calls(&[9]);
    let with_nan = [var_fails, until_fails, guarded];
    vec![
        Check::of("reductions/every type", TYPE_FAMILIES.map(all)),
        Check::of("reductions/integer sums are exact", [all(&[I32, U32]).with_data(generate_any_integer)]),
        // These are 1e-6 and 1e-14.
        Check::of("reductions/float sums are accurate", [sum(F32, 8.3), sum(F64, 45.0)]),
        Check::of("reductions/a NaN cell gives NaN", [nan]),
        Check::of("reductions/fed back and only reported", [feedback, reported].map(short)),
        Check::of("reductions/until", [converges, timed].map(long)),
        Check::of("reductions/NaN ends a run at its line and step", with_nan.map(long)),
    ]
}
