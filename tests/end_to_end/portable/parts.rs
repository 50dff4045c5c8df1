//! Split domains whose parts are on the CPU and on a GPU's executor at once.

use halogrid_conformance::{Failure, TestCase};

use super::{PROVIDERS, device};
use crate::support::open;

/// Runs a test case with the provider's device and the CPU in turn, if that device is there.
fn mixed(provider: &str, case: impl Fn(&halogrid_core::Device) -> TestCase) -> bool {
    let Some(gpu) = device(provider) else { return true };
    match case(&gpu).check_split(&[gpu, open(halogrid_cpu::provider())], &[([3, 2], 2)]) {
        Err(Failure::Wrong(what)) => panic!("{provider}: {what}"),
        outcome => outcome.is_ok(),
    }
}

/// The CPU plans later steps with narrower integers, and keeps other values between passes.
#[test]
fn back_ends_whose_plans_differ_agree_on_a_common_one() {
    let source = "state c: u8 boundary wrap\ninput a: i32
        repeat 2 {\nc = (c[x-1, y] + c[x, y+1] + 999) // (a * a + x + 1) % 3\n}";
    assert!(PROVIDERS.into_iter().all(|provider| mixed(provider, |_| TestCase::new(source))));
}

#[test]
fn totals_of_every_kind_are_merged_exactly() {
    let source = "input u: f32\nlet wide = f64(u) * if y % 2 == 0 { 1e300 } else { 1e-310 }\nlet n = u32(u + 4) * 500000000
        var a: f64 = 0\nvar b: f64 = 0\nvar c: f64 = 0\nvar d: f32 = 0\nvar e: f64 = 0\nvar f: u32 = 0\nvar g: i32 = 0\nvar h: f32 = 0
        a = sum_all(f64(u) * 1024)\nb = min_all(wide)\nc = max_all(-1 - abs(wide))\nd = sum_all(if x == 3 { 1 / (u - u) } else { u })
        e = sum_all(n)\nf = min_all(n + u32(x))\ng = min_all(i32(u) - x) + i32(is_nan(max_all(sqrt(x - 1))))\nh = sum_all(u)";
    assert!(mixed("opencl", |_| TestCase { deterministic: true, ..TestCase::new(source).calls(&[1]) }));
}

/// `HALOGRID_TEST_SEEDS=FIRST..END` searches further.
#[test]
fn random_programs_match_the_reference() {
    let seeds = std::env::var("HALOGRID_TEST_SEEDS").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let tried = (first.parse().unwrap()..end.parse().unwrap()).filter(|&seed| {
        mixed(PROVIDERS[seed as usize % 2], |gpu| TestCase::random(seed, gpu).on(&[(70, 22)]).calls(&[2]))
    });
    assert!(tried.count() > 0);
}
