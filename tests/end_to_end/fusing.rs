//! Steps that the CPU fuses, or does only in part, give what they give one at a time.

use halogrid_conformance::TestCase;
use halogrid_conformance::reference::{Ending, State};
use halogrid_core::prelude::*;
use halogrid_core::{Control, Stop};
use halogrid_cpu::CodePath;

use crate::cancelling::cancelled_midway;
use crate::cpu::{open_with_caches, paths, seeds, tiled, under_each_rule};
use crate::support::open;

/// Tiles of the planner's choice, with arrays that it overwrites too, and tiles of every order.
pub fn devices() -> Vec<Device> {
    let each = paths().flat_map(|path| {
        let forced =
            [None, Some(Size::new(64, 9)), Some(Size::new(640, 500))].map(|tile| tiled(path, 2, tile));
        forced.into_iter().chain([open_with_caches(path, 3, [2 << 10, 64 << 10, 1])])
    });
    each.collect()
}

fn check_against_single_steps(case: TestCase, steps: u64, device: &Device) {
    let case = TestCase { deterministic: true, ..case };
    let single =
        case.clone().calls(&vec![1; steps as usize]).results(&tiled(CodePath::Portable, 1, None)).unwrap();
    let fused = case.clone().calls(&[steps]).results(device).unwrap();
    // As text, a NaN equals itself. A run that fails leaves no particular cells.
    let text = |results: &[(_, Ending)]| {
        let ended = |(state, ending): &(State, Ending)| match ending {
            Ending::NotANumber(_) => format!("{ending:?} at {}", state.step),
            _ => format!("{ending:?} {state:?}"),
        };
        Vec::from_iter(results.iter().map(ended))
    };
    assert!(text(&fused) == text(&single), "on {device:?}:\n{}", case.source);
}

#[test]
fn a_wrapped_grid_fuses_with_one_that_is_not() {
    let programs = [
        "state u: i32 boundary wrap\nstate v: i32 boundary RULE\nvar all: f64 = 0
        let new = u[x-1, y-1] + u[x+2, y+1] + v[x+1, y-2]\nv = v[x-1, y+1] - u[x, y-1]\nu = new
        all = all + sum_all(u) + v[3, 0]",
        "state u: f32 boundary wrap\nstate v: f32 boundary RULE
        v = 0.5 * (v[x-1, y-1] + v[x+1, y+1]) + u[x+1, y+1] / 9\nu = 0.5 * (u[x-1, y+1] + u[x+1, y]) - v[x, y-1] / 9",
        "state u: u8 boundary wrap\nstate v: u8 boundary RULE
        let new = (u[x-1, y-1] ^ u[x+1, y+1] ^ v[x+1, y-1]) & 1\nv = (v[x-1, y+1] ^ u[x, y+1]) & 1\nu = new",
        "state u: i32 boundary wrap\ninput k: i32 boundary RULE
        let c = (k * x + y * y) % 7\nu = c[x+1, y+1] * u[x, y+1] + c[x-1, y-1] * u[x-1, y-2]",
    ];
    let devices = devices();
    let sources = under_each_rule(&programs).flat_map(|source| [source.clone(), source.clone(), source]);
    for ((source, device), steps) in
        sources.zip(devices.iter().cycle()).zip([7, 18, 23, 6, 2].into_iter().cycle())
    {
        check_against_single_steps(TestCase::new(source).on(&[(600, 150), (3, 17)]), steps, device);
    }
}

#[test]
fn random_programs_fuse_on_a_high_domain() {
    for (seed, device) in seeds(300..360).zip(devices().iter().cycle()) {
        check_against_single_steps(TestCase::random(seed, device).on(&[(67, 131)]), 5 + seed % 16, device);
    }
}

const WITH_OUTPUT: &str =
    "state u: i32 boundary edge = 0\noutput image: i32\nu = u[x-1, y] + 1\nimage = 3 * u";

#[test]
fn only_the_last_step_computes_outputs_and_it_always_does() {
    let programs = [
        WITH_OUTPUT.into(),
        format!("{WITH_OUTPUT}\nuntil min_all(u) == 21"),
        format!(
            "{WITH_OUTPUT}\noutput old: i32\nvar n: i32 = 0\nold = u[x, y+1] + n\nn = n + 1\nrepeat 2 {{\nu = u + n\n}}"
        ),
        format!("{WITH_OUTPUT}\nu = u + image % 2"),
    ];
    for (source, device) in programs.iter().flat_map(|source| [source; 3]).zip(devices().iter().cycle()) {
        TestCase { first_step: 500, ..TestCase::new(source).calls(&[1, 19, 30]) }.check(device).unwrap();
    }
    let plan =
        open(halogrid_cpu::provider()).compile(&Program::parse(WITH_OUTPUT).unwrap()).unwrap().describe();
    assert!(plan.contains("pass 1"), "{plan}");
}

/// The larger domain has sweeps that are abandoned on cancellation.
#[test]
fn a_cancelled_run_has_the_outputs_of_its_last_step() {
    let device = tiled(CodePath::Portable, 1, None);
    let compiled = device.compile(&Program::parse(WITH_OUTPUT).unwrap()).unwrap();
    for side in [50, 5000] {
        let [mut u, mut image] =
            [(); 2].map(|()| device.array::<i32>(Size::new(side, side), Halo::NONE).unwrap());
        let control = Control::new();
        let call = compiled.call().state("u", &mut u).output("image", &mut image).control(&control);
        let report = cancelled_midway(&control, || call.run(u64::MAX).unwrap());
        assert_eq!(report.stop, Stop::Cancelled);
        assert!(image.download().unwrap().iter().all(|&cell| cell == 3 * report.steps as i32));
    }
}
