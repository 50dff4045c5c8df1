//! The SDK's executor for GPUs, through the opencl plugin: its cache, its tuner, its waits and its sums.

use std::process::{Command, Output};

use serde_json::Value;

use super::{STRIPS, find_bit_exact_opencl_device, on};
use crate::support::{Outcome, Scratch};

const TUNING: &str = STRIPS.0;

/// Returns a scratch directory, where the plugin has a `bit_exact` device with `f64`.
fn scratch() -> Option<Scratch> {
    find_bit_exact_opencl_device().map(|_| Scratch::new())
}

/// Returns a run with a cache of its own.
fn run_on(provider: &str, scratch: &Scratch, arguments: &str) -> Command {
    let mut command = scratch.halogrid(&format!("run {arguments} --json"));
    on(provider, scratch, &mut command).env("HALOGRID_CACHE_DIR", scratch.path("cache"));
    command
}

fn run(scratch: &Scratch, arguments: &str) -> Command {
    run_on("opencl", scratch, arguments)
}

/// Returns how many of a run's events hold some words, and its summary.
fn events(command: &mut Command, words: &str) -> (usize, Value) {
    let Output { status, stdout, stderr } = command.env("HALOGRID_LOG", "debug").output().unwrap();
    let log = String::from_utf8_lossy(&stderr);
    assert!(status.success(), "{log}");
    (log.matches(words).count(), serde_json::from_slice(&stdout).unwrap())
}

#[test]
fn a_kernel_is_compiled_once_and_never_served_stale_or_corrupt() {
    let Some(scratch) = scratch() else { return };
    let compiles = |value: u32, options: &str| {
        scratch.write("p.halo", format!("output u: u32\nu = x + {value}"));
        let (count, _) =
            events(&mut run(&scratch, &format!("p.halo --size 1x1 --out u=u.npy {options}")), "compiled `");
        assert_eq!(scratch.read_npy::<u32>("u.npy")[[0, 0]], value);
        count
    };
    assert_eq!(
        [compiles(5, ""), compiles(5, ""), compiles(6, ""), compiles(5, "--deterministic")],
        [1, 0, 1, 1]
    );
    for entry in scratch
        .path("cache/kernels-1")
        .read_dir()
        .unwrap()
        .flat_map(|shard| shard.unwrap().path().read_dir().unwrap())
    {
        let file = std::fs::File::options().write(true).open(entry.unwrap().path()).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }
    assert_eq!([compiles(5, ""), compiles(5, "")], [1, 0]);
}

#[test]
fn tuning_is_asked_for_changes_no_result_and_is_not_repeated_at_a_new_size() {
    let Some(scratch) = scratch() else { return };
    scratch.write("p.halo", "state u: i32 boundary edge = x * y\nu = (u[x-1, y] + u[x, y+1]) & 1023");
    let timed = |options: &str| {
        let mut command = run(&scratch, &format!("p.halo --steps 2 --out u=u.npy {options}"));
        (events(command.env(TUNING, "passes=2;passes=1"), "timed ").0, scratch.read("u.npy"))
    };
    let (plain, tuned) = (timed("--size 40x30"), timed("--size 40x30 --benchmark"));
    assert_eq!((plain.0, tuned.0, timed("--size 33x35 --benchmark").0), (0, 2, 0));
    assert!(plain.1 == tuned.1, "tuning changed the state");
    run(&scratch, "p.halo --size 9x9").env(TUNING, "columns=3").assert_fails(1, &[TUNING, "power of two"]);
}

#[test]
fn a_time_step_and_until_need_no_wait_for_each_step() {
    let Some(scratch) = scratch() else { return };
    let program = "state u: f32 = x\nvar t: f64 = 0\nlet dt = 1 / max_all(u)\nu = min(u + dt, 8)\nt = t + dt\nuntil t >= 125";
    scratch.write("p.halo", program);
    let (waits, summary) = events(&mut run(&scratch, "p.halo --size 9x2"), "waited for the device");
    assert_eq!((&summary["steps"], &summary["stopped"]), (&1000.into(), &"until".into()));
    assert_eq!(summary["vars"]["t"], 125.0);
    // A batch is truncated only when the device is slow, which no machine is for every other step.
    assert!((1..500).contains(&waits), "it waited {waits} times");
}

#[test]
fn deterministic_sums_of_any_magnitudes_have_the_bits_of_cpu() {
    let Some(scratch) = scratch() else { return };
    let program =
        "input a: f32\ninput b: f64\nvar s: f32 = 0\nvar t: f64 = 0\ns = sum_all(a)\nt = sum_all(b)";
    scratch.write("p.halo", program);
    let mut random = fastrand::Rng::with_seed(5);
    // The least exponent and the spread of each type: subnormal, ordinary, everything, and near overflow.
    let exponents = [(0, 2, 0, 2), (100, 50, 1000, 50), (0, 240, 0, 2030), (253, 2, 2045, 2)];
    for ((low, spread, wide_low, wide_spread), cancels) in
        exponents.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let mut a: Vec<_> = (0..6000)
            .map(|_| f32::from_bits(random.u32(..) & !(0xFF << 23) | random.u32(low..low + spread) << 23))
            .collect();
        let mut b: Vec<_> = (0..6000)
            .map(|_| {
                f64::from_bits(
                    random.u64(..) & !(0x7FF << 52) | random.u64(wide_low..wide_low + wide_spread) << 52,
                )
            })
            .collect();
        for cell in (0..2999).filter(|_| cancels) {
            (a[5999 - cell], b[5999 - cell]) = (-a[cell], -b[cell]);
        }
        scratch.write_npy("a.npy", &[40, 150], a);
        scratch.write_npy("b.npy", &[40, 150], b);
        let [ours, cpu] = ["opencl", "cpu:0"].map(|provider| {
            let mut command = run_on(provider, &scratch, "p.halo --in a=a.npy --in b=b.npy --deterministic");
            command.envs([STRIPS]).json()["vars"].to_string()
        });
        assert_eq!(ours, cpu, "from 2^{low}, cancelling: {cancels}");
    }
}

#[test]
fn sums_past_those_in_registers_share_their_code_and_are_exact() {
    let Some(scratch) = scratch() else { return };
    let write_program = |count: usize| {
        let sum = "sum_all(f32(if (x + y) % 5 == k % 5 { x * k - 9 * y } else { 0 }))";
        scratch.write(
            "p.halo",
            format!("output u: f32\nu = x\nvar total: f64 = 0\ntotal = sum(k in 0..{count}, f64({sum}))"),
        );
    };
    write_program(20);
    let terms = (0..20i32).flat_map(|k| (0..150 * 40).map(move |cell| (k, cell % 150, cell / 150)));
    let expected: i32 = terms.filter(|(k, x, y)| (x + y) % 5 == k % 5).map(|(k, x, y)| x * k - 9 * y).sum();
    for (tuning, flag) in [("", ""), (STRIPS.1, "--deterministic")] {
        let mut command = run_on("opencl", &scratch, &format!("p.halo --size 150x40 {flag}"));
        assert_eq!(command.env(TUNING, tuning).json()["vars"]["total"], f64::from(expected), "{tuning}");
    }
    let [few, many] = [20, 24].map(|count| {
        write_program(count);
        on("opencl", &scratch, &mut scratch.halogrid("emit p.halo"))
            .stdout_text()
            .matches("atomicAdd(")
            .count()
    });
    assert_eq!(few, many);
}
