//! Split domains whose parts are threads: the distributed executor, the executors under it, and the call's checks.

use halogrid_conformance::{Decomposition, Failure, TestCase, ThreadPeers};
use halogrid_core::prelude::*;
use halogrid_core::{Role, Split};
use halogrid_cpu::Settings;

use crate::cpu::paths;
use crate::support::open;

const DECOMPOSITIONS: [Decomposition; 5] = [([2, 1], 1), ([1, 2], 4), ([2, 2], 24), ([3, 3], 2), ([5, 1], 3)];
const HEAT: &str = include_str!("../../docs/examples/heat.halo");

/// Returns the CPU on each of its paths, with small tiles and with its own.
fn cpu_devices() -> Vec<Device> {
    let device = |(path, tile)| {
        let mut settings = Settings::detect(2);
        (settings.path, settings.forced_tile) = (path, tile);
        open(halogrid_cpu::provider_with(settings))
    };
    paths().flat_map(|path| [(path, None), (path, Some(Size::new(64, 5)))]).map(device).collect()
}

/// `HALOGRID_TEST_SEEDS=FIRST..END` searches further.
#[test]
fn random_programs_match_the_reference() {
    let seeds = std::env::var("HALOGRID_TEST_SEEDS").unwrap_or("0..120".into());
    let ((first, end), devices) = (seeds.split_once("..").unwrap(), cpu_devices());
    let tried = (first.parse().unwrap()..end.parse().unwrap()).filter(|&seed| {
        let sizes = [(if seed % 4 == 0 { 270 } else { 45 }, 14)];
        match TestCase::random(seed, &devices[0]).on(&sizes).check_split(&devices, &DECOMPOSITIONS) {
            Err(Failure::Wrong(what)) => panic!("seed {seed}: {what}"),
            outcome => outcome.is_ok(),
        }
    });
    assert!(tried.count() > 0);
}

#[test]
fn far_offsets_and_parts_of_one_cell_match_the_reference() {
    let far = "state u: i32 boundary wrap\nstate v: i32 boundary reflect
        u = (u[x-300, y] + v[x+520, y+1] + x) % 64\nv = (v[x+1, y] + u[x+600, y-1]) % 64";
    TestCase::new(far).on(&[(2500, 4)]).check_split(&cpu_devices(), &[([2, 2], 2), ([4, 1], 1)]).unwrap();
    let near = "state u: i32 boundary(x: wrap, y: reflect)\nu = (u[x-1, y-1] + 2 * u[x+1, y+1]) % 64";
    TestCase::new(near).on(&[(3, 2)]).check_split(&cpu_devices(), &[([3, 2], 1)]).unwrap();
}

#[test]
fn a_nan_in_one_part_ends_all_at_its_line_and_step() {
    let source = "state u: f32 boundary edge\nvar m: f32 = 0\nu = u[x+1, y]
        m = sum_all(if step == 4 && x == nx - 1 && y == 0 { u * 0 / 0 } else { u })";
    TestCase::new(source).calls(&[9]).check_split(&cpu_devices(), &DECOMPOSITIONS).unwrap();
}

/// Runs heat on two parts, and returns how many exchanges each made.
fn exchanges(halo: usize, steps: [u64; 2]) -> Vec<halogrid_core::Result<usize>> {
    let compiled = &open(halogrid_cpu::provider()).compile(&Program::parse(HEAT).unwrap()).unwrap();
    let split = Split::new(Size::new(50, 40), [1, 2], Halo::new(halo, halo)).unwrap();
    std::thread::scope(|scope| {
        let threads =
            Vec::from_iter(ThreadPeers::connect(2).into_iter().enumerate().map(|(index, mut peers)| {
                scope.spawn(move || {
                    let report = compiled.call().part(split, index, &mut peers).run(steps[index]);
                    report.map(|_| peers.exchanges)
                })
            }));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn one_exchange_serves_as_many_steps_as_the_halo_is_deep() {
    assert_eq!(exchanges(1, [20; 2]), [Ok(20), Ok(20)]);
    assert_eq!(exchanges(8, [20; 2]), [Ok(3), Ok(3)]);
}

#[test]
fn parts_that_differ_in_their_calls_or_have_no_halo_are_rejected() {
    for (results, words) in [(exchanges(1, [20, 21]), "give all the same"), (exchanges(0, [1; 2]), "wider")] {
        assert!(
            results.iter().all(|it| it.as_ref().is_err_and(|it| it.to_string().contains(words))),
            "{results:?}"
        );
    }
}

#[test]
fn a_gather_is_rejected_with_its_line_unless_it_is_a_gauge_or_on_a_table() {
    let splittable = |formula: &str| {
        let source = format!("state u: f32 boundary edge\ntable t: f32 boundary edge\n\nu = {formula}");
        Program::parse(&source).unwrap().check_splittable().map_err(|error| error.to_string())
    };
    assert_eq!(splittable("u[step, 3] + t[y, i32(u)] + u[x+1, y]"), Ok(()));
    for gather in ["u[x, 0]", "t + (u * 2)[y, x]"] {
        assert!(
            splittable(gather)
                .is_err_and(|it| it.starts_with("line 4") && it.contains("gather on state `u`"))
        );
    }
}

#[test]
fn arrays_that_an_exchange_cannot_fill_are_rejected() {
    let device = open(halogrid_cpu::provider());
    let program = Program::parse("input a: f32 boundary edge\noutput b: f32\nb = a[x+1, y]").unwrap();
    let (compiled, halo) = (device.compile(&program).unwrap(), Halo::new(1, 0));
    let (split, peers) =
        (Split::new(Size::new(9, 3), [2, 1], halo).unwrap(), &mut ThreadPeers::connect(1)[0]);
    let [fitting, mut bare] =
        [halo, Halo::NONE].map(|halo| device.array::<f32>(Size::new(4, 3), halo).unwrap());
    let shared = compiled.call().input("a", &fitting).part(split, 0, peers).run(1);
    assert!(shared.unwrap_err().to_string().contains("bind it with `.grid(...)`"));
    let narrow = compiled.call().grid(Role::Input, "a", &mut bare, false).part(split, 0, peers).run(1);
    assert!(narrow.unwrap_err().to_string().contains("part 0 is 4x3 with a halo of (1, 0)"));
    assert!(Split::new(Size::new(9, 3), [2, 1], Halo::new(5, 0)).is_err());
}
