//! The CPU provider on each code path, with tiles so small that every grid has several.

use std::ops::Range;

use halogrid_conformance::{Failure, TestCase, run_all, suite};
use halogrid_core::prelude::*;
use halogrid_core::{Control, ElementType, Scalar, Stop};
use halogrid_cpu::{CodePath, Settings};

use crate::cancelling::cancelled_midway;
use crate::support::{open, skipped};

/// Lists the code paths that this CPU supports.
pub fn paths() -> impl Iterator<Item = CodePath> {
    CodePath::ALL.into_iter().filter(|path| path.is_available())
}

pub fn tiled(path: CodePath, threads: usize, tile: Option<Size>) -> Device {
    let mut settings = Settings::detect(threads);
    (settings.path, settings.forced_tile) = (path, tile);
    open(halogrid_cpu::provider_with(settings))
}

/// Opens `path` with `threads` threads, and with `caches` as its cache sizes.
pub fn open_with_caches(path: CodePath, threads: usize, caches: [usize; 3]) -> Device {
    let mut settings = Settings::detect(threads);
    (settings.path, settings.caches) = (path, caches);
    open(halogrid_cpu::provider_with(settings))
}

fn check_conformance(path: CodePath) {
    if !path.is_available() {
        return skipped(&format!("this CPU has no {path}"));
    }
    let device = tiled(path, 3, Some(Size::new(64, 9)));
    let outcome = run_all(&suite(), &device, 2.try_into().unwrap(), |check, verdict| match verdict {
        Ok(()) => Ok(()),
        Err(Failure::Declined(_)) if check.name().starts_with("native/") => Ok(()),
        other => Err(format!("{}: {other:?}", check.name())),
    });
    outcome.unwrap();
}

#[test]
fn avx512_passes_the_suite() {
    check_conformance(CodePath::Avx512);
}

#[test]
fn avx2_passes_the_suite() {
    check_conformance(CodePath::Avx2);
}

#[test]
fn neon_passes_the_suite() {
    check_conformance(CodePath::Neon);
}

#[test]
fn the_portable_path_passes_the_suite() {
    check_conformance(CodePath::Portable);
}

/// Returns the seeds of `HALOGRID_TEST_SEEDS=FIRST..END`, or else `default`.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("HALOGRID_TEST_SEEDS").map_or(default, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn more_random_programs_match_the_reference() {
    let tiles = [None, Some(Size::new(64, 1)), Some(Size::new(1000, 5)), Some(Size::new(64, 1000))];
    let devices: Vec<_> = paths().flat_map(|path| tiles.map(|tile| tiled(path, 2, tile))).collect();
    for (seed, device) in seeds(60..300).zip(devices.iter().cycle()) {
        if let Err(error) = TestCase::random(seed, device).check(device) {
            panic!("seed {seed} on {device:?}: {error}");
        }
    }
}

#[test]
fn deterministic_functions_and_sums_have_the_same_bits_for_every_tiling() {
    for ty in ["f32", "f64"] {
        let source = format!(
            "state u: {ty} boundary antisymmetric(0.1)
                var total: {ty} = 0
                let a = u[x-1, y] * 1.7 + 0.3 * u[x, y+1]\n\
             u = sin(a * 1e7) + tan(a) / 9 + tanh(a) + log(1 + abs(a)) - atan2(a, u) + pow(hypot(a, u), 0.3) * exp(-a * a) + sin(total)\n\
             total = sum_all(u * exp(x % 30))"
        );
        let case = TestCase { deterministic: true, ..TestCase::new(source).on(&[(1100, 23)]).calls(&[4]) };
        let first = case.results(&tiled(CodePath::Portable, 1, None)).unwrap();
        for (path, tile) in paths().flat_map(|path| [None, Some(Size::new(64, 5))].map(|tile| (path, tile))) {
            assert!(
                case.results(&tiled(path, 3, tile)).unwrap() == first,
                "{ty} on {path} with tiles of {tile:?}"
            );
        }
    }
}

/// Lists each of `programs` with each kind of boundary substituted for `RULE`.
pub fn under_each_rule(programs: &[&str]) -> impl Iterator<Item = String> {
    let rules = ["edge", "wrap", "reflect", "antisymmetric(1)", "constant(2)", "(x: wrap, y: symmetric)"];
    programs.iter().flat_map(move |program| rules.map(|rule| program.replace("RULE", rule)))
}

/// With caches this small, the planner treats these grids as large ones: it updates in place, defers borders, puts
/// ghost cells in padding, peels edge tiles, and streams outputs.
#[test]
fn every_memory_access_strategy_gives_the_same_cells() {
    let caches = [[48 << 10, 1 << 20, 1 << 30], [2 << 10, 16 << 10, 1], [2 << 10, 128 << 10, 1]];
    let devices: Vec<_> = paths()
        .flat_map(|path| {
            [1, 3, 7]
                .into_iter()
                .zip(caches)
                .map(move |(threads, caches)| open_with_caches(path, threads, caches))
        })
        .collect();
    let programs = [
        "state u: i32 boundary RULE\nu = u[x-1, y] + 3 * u[x+2, y-1] - u[x, y+1]",
        "state u: i32 boundary RULE\nu = u[x+1, y+2] + step",
        "state u: i32 boundary RULE\nstate old: i32\nlet new = u[x-3, y-2] - old + u[x+9, y]\nold = u\nu = new",
        "state u: i32 boundary RULE\nstate v: i32 boundary RULE\nv = v + u[x, y-1]\nu = u + v[x+1, y+1] + i32(max_all(u))",
        "input u: i32 boundary RULE\noutput v: i32\noutput w: u8\nv = u[x-2, y+1] + u[x+1, y]\nw = v & 127",
    ];
    let sources = under_each_rule(&programs);
    for (source, device) in
        sources.flat_map(|source| [source.clone(), source.clone(), source]).zip(devices.iter().cycle())
    {
        let case = TestCase::new(source).on(&[(1153, 71), (200, 333)]).calls(&[1, 9]);
        let expected = case.results(&open_with_caches(CodePath::Portable, 1, [1 << 30; 3])).unwrap();
        assert!(case.results(device).unwrap() == expected, "on {device:?}:\n{}", case.source);
    }
}

/// AVX2 transposes these fusion groups: by force in the small tiles, and by its cost model on the wide grid.
#[test]
fn transposed_rows_give_the_same_cells() {
    if !CodePath::Avx2.is_available() {
        return skipped("this CPU has no avx2");
    }
    let devices =
        [None, Some(Size::new(64, 7)), Some(Size::new(640, 50))].map(|tile| tiled(CodePath::Avx2, 3, tile));
    let programs = [
        "state u: f32 boundary RULE\nu = 0.25 * (u[x-1, y] + u[x+1, y] + u[x, y-1] + u[x, y+1])",
        "state u: f64 boundary RULE\nstate v: f32\nv = f32(u[x-3, y]) - v / 2\nu = u[x+2, y-1] / 2 + v / 4",
        "state u: u8 boundary RULE\nu = ((u[x-1, y] >> 2) + ((u[x+1, y+1] & 15) << 3)) ^ (u >> 1)",
        "state u: u16 boundary RULE\nstate v: u8\nv = u[x+1, y] & 255\nu = (u[x-2, y+1] >> 1) + v",
        "state u: i32 boundary RULE\nvar top: i32\nu = u[x-21, y] + u[x+1, y-1] + x\ntop = max_all(u)",
        "state u: i32 boundary RULE\nstate old: i32\nlet new = if x > 0 { u[x-1, y] - old } else { u[x+4, y] }\nold = u\nu = new",
    ];
    for source in under_each_rule(&programs) {
        let case = TestCase::new(source).on(&[(1031, 40), (256, 9), (5, 33)]).calls(&[2, 44]);
        let case = TestCase { deterministic: true, ..case };
        let expected = case.results(&tiled(CodePath::Portable, 1, None)).unwrap();
        for device in &devices {
            assert!(case.results(device).unwrap() == expected, "on {device:?}:\n{}", case.source);
        }
    }
}

/// Each call after the first few finds its schedule cached, with other uniforms or another boundary value.
#[test]
fn repeated_short_sweeps_match_the_reference() {
    let programs = [
        "state u: i32 boundary RULE\nu = (u[x-1, y] + u[x+2, y+1] + u[x, y-2] + step * x) % 97",
        "state u: i32 boundary RULE\nstate v: i32 boundary constant(step // 4)\nvar top: i32
         v = (v[x, y-1] + u[x+1, y] + top) % 89\nu = (u[x, y+1] + v[x-1, y-1]) % 83\ntop = max_all(u + v)",
    ];
    let tiles = [None, Some(Size::new(64, 20)), Some(Size::new(1000, 13))];
    let devices: Vec<_> =
        tiles.iter().flat_map(|&tile| paths().map(move |path| tiled(path, 2, tile))).collect();
    for (source, device) in under_each_rule(&programs).zip(devices.iter().cycle()) {
        let case =
            TestCase::new(source).on(&[(127, 26), (127, 25)]).calls(&[1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 1, 1]);
        case.check(device).unwrap();
    }
}

#[test]
fn avx2_keeps_a_structure_tensor_as_its_two_factors() {
    if !CodePath::Avx2.is_available() {
        return skipped("this CPU has no avx2");
    }
    let harris = Program::parse(include_str!("../../docs/examples/harris.halo")).unwrap();
    let plan = tiled(CodePath::Avx2, 1, None).compile(&harris).unwrap().describe();
    assert!(plan.contains("kernel1(f1[-1..=1, -1..=1], f2[-1..=1, -1..=1])"), "{plan}");
}

#[test]
fn a_large_state_is_updated_with_no_second_copy() {
    let device = open(halogrid_cpu::provider_with(Settings::detect(2)));
    let heat =
        device.compile(&Program::parse(include_str!("../../docs/examples/heat.halo")).unwrap()).unwrap();
    let mut u = device.array::<f32>(Size::new(2048, 4096), Halo::NONE).unwrap();
    heat.call().state("u", &mut u).run(3).unwrap();
    let usage = device.memory_usage();
    assert!(usage.reserved < usage.used + usage.used / 4, "{usage:?}");
}

/// Each step is slow enough to be rolled back, and takes several sweeps.
#[test]
fn a_cancelled_run_rolls_back_to_its_last_complete_step() {
    let source =
        "state u: i32 boundary edge = 0\nvar n: i32 = 0\nn = n + 1\nrepeat 1000 {\nu = u[x-1, y] + 1\n}";
    let device = tiled(CodePath::Portable, 1, None);
    let (slow, control) = (device.compile(&Program::parse(source).unwrap()).unwrap(), Control::new());
    let mut u = device.array::<i32>(Size::new(800, 600), Halo::NONE).unwrap();
    let report = cancelled_midway(&control, || {
        slow.call().state("u", &mut u).control(&control).run(u64::MAX).unwrap()
    });
    assert_eq!((report.stop, control.steps_done()), (Stop::Cancelled, report.steps));
    assert_eq!(report.var("n"), Some(Scalar::I32(report.steps as i32)));
    assert!(u.download().unwrap().iter().all(|&cell| cell == 1000 * report.steps as i32));
}

#[test]
fn tuning_changes_no_result_and_a_program_keeps_its_flags() {
    let (device, program) = (
        open(halogrid_cpu::provider()),
        Program::parse(include_str!("../../docs/examples/heat.halo")).unwrap(),
    );
    let [expected, tuned] = [false, true].map(|benchmark| {
        let compiled = Flags::scope(
            |flags| (flags.benchmark, flags.deterministic) = (benchmark, true),
            || device.compile(&program),
        )
        .unwrap();
        assert_eq!((compiled.flags().benchmark, compiled.reach()), (benchmark, Halo::new(1, 1)));
        let mut u = device.array::<f32>(Size::new(2100, 300), Halo::NONE).unwrap();
        compiled.call().fresh_state("u", &mut u).run(1000).unwrap();
        u.download().unwrap()
    });
    assert!(expected == tuned);
}

#[test]
fn a_rename_copies_nothing() {
    let device = open(halogrid_cpu::provider_with(Settings::detect(1)));
    let swap = device
        .compile(&Program::parse("state a: i32\nstate b: i32\nlet old = a\na = b\nb = old").unwrap())
        .unwrap();
    let [mut a, mut b] = [1, 2].map(|value| {
        device.array_from(ndarray::Array2::from_elem((300, 500), value).view(), Halo::NONE).unwrap()
    });
    let before = device.memory_usage();
    swap.call().state("a", &mut a).state("b", &mut b).run(3).unwrap();
    // Without a third array, two can swap only by trading their buffers.
    assert_eq!(
        (device.memory_usage(), a.download().unwrap()[[9, 9]], b.download().unwrap()[[9, 9]]),
        (before, 2, 1)
    );
}

#[test]
fn position_tests_are_folded_in_interior_tiles() {
    let program = Program::parse(
        "state u: f32 boundary edge\nlet g = if x < 0 { sin(y + step) } else { u }\nu = g[x-1, y]",
    )
    .unwrap();
    let plan = open(halogrid_cpu::provider()).compile(&program).unwrap().describe();
    assert!(
        plan.contains("or kernel1 from 2 cells inside")
            && plan.contains("kernel1\n  v0: f32 = input0[-1, 0]\n  output0: f32 = v0\n"),
        "{plan}"
    );
}

/// Each type has its own funnel shift, and so has a narrow value in wide lanes.
#[test]
fn sliding_windows_work_in_lanes_of_every_width() {
    let values = [
        ("u8", "u8", "(u & 3) + (u[x, y+1] & 1) + (u[x, y-1] & 4)"),
        ("u8", "u16", "u * 17 + u[x, y+1] * 3 + (u[x, y-1] & 9)"),
        ("i16", "i32", "u * u + u[x, y+1] * 3 + (u[x, y-1] & 9)"),
        ("f32", "f32", "u * u + u[x, y+1] * 3 + u[x, y-1]"),
        ("f32", "f64", "u * u + u[x, y+1] * 3 + u[x, y-1]"),
        ("f64", "f64", "u * u + u[x, y+1] * 3 + u[x, y-1]"),
    ];
    for (stored, result, value) in values {
        let near = |value: &str| if result == "f64" { format!("f64({value})") } else { value.to_owned() };
        let sum = ["a[x-1, y]", "a", "a[x+3, y]", "a[x+1, y]", "a[x+2, y]"].map(near).join(" + ");
        let source =
            format!("input u: {stored} boundary reflect\noutput v: {result}\nlet a = {value}\nv = {sum}");
        for path in paths() {
            let device = tiled(path, 1, None);
            TestCase::new(&source).on(&[(333, 7), (67, 5), (3, 2)]).calls(&[1]).check(&device).unwrap();
            let plan = device.compile(&Program::parse(&source).unwrap()).unwrap().describe();
            let has_lanes = path != CodePath::Portable && (path, result) != (CodePath::Neon, "f64");
            assert_eq!(plan.contains("[-4, 0]"), has_lanes, "{plan}");
        }
    }
}

#[test]
fn unsigned_words_keep_their_top_bit() {
    for value in
        ["(u * 200 + u[x+1, y] * 57) >> 8", "min(u * 250, 40000) >> 9", "if u * 256 < 30000 { 1 } else { 2 }"]
    {
        let source = format!("input u: u8 boundary edge\noutput v: u8\nv = {value}");
        paths().for_each(|path| TestCase::new(&source).check(&tiled(path, 1, None)).unwrap());
    }
}

#[test]
fn a_formula_that_is_written_for_both_faces_is_computed_once() {
    let source = "state u: f32 boundary edge
        fn flow(d) = d / sqrt(1 + d * d)
        u = u + 0.1 * (flow(u[x+1, y] - u) + flow(u[x-1, y] - u) + flow(u[x, y+1] - u) - flow(u - u[x, y-1]))";
    let plan =
        tiled(CodePath::Portable, 1, None).compile(&Program::parse(source).unwrap()).unwrap().describe();
    assert_eq!(plan.matches("sqrt(").count(), 2, "{plan}");
}

#[test]
fn a_scalar_divides_integers_of_every_size_exactly() {
    fn create_edge_value(random: &mut fastrand::Rng, _: usize, element: ElementType, _: usize) -> f64 {
        let (low, high) = element.range().unwrap();
        let near_multiple = random.i64(low..=high) / 1000 * 1000 + random.i64(-1..=1);
        [low, high, 0, near_multiple, random.i64(low..=high)][random.usize(..5)].clamp(low, high) as f64
    }
    let divisors =
        ["3", "7", "1000", "641", "0x7FFFFFFF", "0x40000001", "TY(nx)", "TY(ny)", "TY(max(step, 0))"];
    for (ty, large) in [("i32", "0x7FFFFFFE"), ("u32", "0xFFFFFFFF"), ("u32", "0x80000001")] {
        let each = divisors.iter().chain([&large]).enumerate().map(|(index, by)| {
            format!("output q{index}: TY\noutput r{index}: TY\nq{index} = a // {by}\nr{index} = a % {by}\n")
        });
        let source = format!("input a: TY\n{}", String::from_iter(each)).replace("TY", ty);
        let case = TestCase { data: create_edge_value, ..TestCase::new(source).on(&[(1000, 1), (64, 37)]) };
        for (path, steps) in paths().flat_map(|path| [1, 2, 4].map(|steps| (path, steps))) {
            case.clone().calls(&[steps]).check(&tiled(path, 1, None)).unwrap();
        }
    }
}

#[test]
fn fused_steps_share_loop_invariant_stages() {
    for (rule, wall) in [("wrap", "wrap"), ("reflect", "constant(7)"), ("edge", "constant(step)")] {
        let source = format!(
            "param p: i32\ninput k: i32 boundary {wall}\nstate u: i32 boundary {rule}\n\
             let c = (k[x-1, y+1] * k + p) % 7 + x * y % 5\nlet late = (x * step + y) % 3\n\
             u = (c * u[x+1, y] + u[x, y-1] + late) % 1000"
        );
        for device in paths().map(|path| tiled(path, 2, Some(Size::new(64, 9)))) {
            TestCase::new(&source).on(&[(150, 31)]).calls(&[7]).check(&device).unwrap();
        }
        let plan =
            open(halogrid_cpu::provider()).compile(&Program::parse(&source).unwrap()).unwrap().describe();
        assert_eq!(plan.matches("invariant kernel").count(), 1, "{plan}");
    }
}

/// Other tests load OpenVINO, which has such pages.
#[cfg(target_os = "linux")]
#[test]
fn no_page_is_both_writable_and_executable() {
    use crate::support::{Outcome, Scratch};
    if std::env::var_os("IS_ALONE").is_none() {
        return assert!(Scratch::new().same_test().env("IS_ALONE", "1").stdout_text().contains(" 1 passed"));
    }
    let _compiled =
        open(halogrid_cpu::provider()).compile(&Program::parse("state u: f32\nu = u + 1").unwrap()).unwrap();
    assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains(" rwx"));
}
