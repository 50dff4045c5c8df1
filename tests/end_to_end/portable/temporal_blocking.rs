//! Steps fuse past `until`, point probes and mixed boundaries, on GPUs and on subdomains.

use halogrid_conformance::{TestCase, ThreadPeers};
use halogrid_core::Split;
use halogrid_core::prelude::*;

use super::{device, find_bit_exact_opencl_device, on};
use crate::support::{Scratch, open};

/// Heat, which converges to this tolerance in a few hundred steps on a small domain.
const CONVERGING_HEAT: &str = "state u: f32 boundary edge = 0.5 + 0.5 * sin(0.37 * x) * cos(0.23 * y)
    var change: f32 = 0
    let next = u + 0.2 * (u[x-1, y] + u[x+1, y] + u[x, y-1] + u[x, y+1] - 4 * u)
    change = max_all(abs(next - u))\nu = next\nuntil change < 2e-3";
const PROBED: &str = "state u: i32 boundary edge = x * y\nvar seen: i32 = 0
    u = (u[x-1, y] + u[x+1, y-1] + 1) % 99\nseen = 3 * seen + u[5, 3] + u[7 * step - 9, step - 2]";
/// The second pair of rules keeps `x` periodic, and the position is read at an offset.
const MIXED: [&str; 2] = [
    "state u: i32 boundary wrap = x\nstate v: i32 boundary(x: reflect, y0: constant(7), y1: antisymmetric) = y
    let next = (u[x-1, y-1] + u[x+1, y+1] + v[x+1, y-1]) % 64\nv = (v[x-1, y+1] + u[x, y-1]) % 64\nu = next",
    "state u: i32 boundary wrap = x\ninput k: i32 boundary(x: wrap, y: edge)
    let c = (k * k + y * y) % 7 * u[x+1, y]\nu = (c[x+1, y+1] + c[x-1, y-1] + u[x, y-2]) % 64",
];

/// Returns a program that stops in the step `last_step`. Later steps would change every grid and var, and then fail.
fn create_stopping_program(last_step: i64) -> TestCase {
    let source = format!(
        "state u: i32 boundary wrap\nstate old: i32\nvar total: f32 = 0
        old = u\nu = (u[x-1, y] + u[x, y+1] + 1) % 99
        until max_all(0 * u + x + step) >= nx + {last_step} - 1
        total = total + sum_all(f32(u)) + if step > {last_step} {{ total * 0 / 0 }} else {{ 0 }}"
    );
    TestCase { first_step: 1000, ..TestCase::new(source).on(&[(50, 31)]).calls(&[100]) }
}

#[test]
fn emit_shows_several_steps_in_one_launch() {
    let Some(_present) = device("opencl") else { return };
    for source in [CONVERGING_HEAT, PROBED, MIXED[0]] {
        let scratch = Scratch::new();
        scratch.write("p.halo", source);
        let output = on("opencl", &scratch, &mut scratch.halogrid("emit p.halo")).output().unwrap();
        let listing = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{listing}");
        // Each step runs pass 0 once.
        let passes = listing.split("tiles of passes [").skip(1).map(|rest| rest.split(']').next().unwrap());
        let step_counts =
            Vec::from_iter(passes.map(|passes| passes.split(", ").filter(|&pass| pass == "0").count()));
        assert!(
            matches!(step_counts[..], [count] if count >= 4),
            "{step_counts:?} steps in each kernel for\n{source}"
        );
    }
}

#[test]
fn fused_steps_have_the_bits_of_cpu() {
    let Some(gpu) = find_bit_exact_opencl_device() else { return };
    let cases = [(CONVERGING_HEAT, 1000), (PROBED, 14), (MIXED[0], 15), (MIXED[1], 6)];
    for (source, step_count) in cases {
        let case =
            TestCase { deterministic: true, ..TestCase::new(source).on(&[(300, 70)]).calls(&[step_count]) };
        let [actual, expected] =
            [&gpu, &open(halogrid_cpu::provider())].map(|device| case.results(device).unwrap());
        assert!(format!("{actual:?}") == format!("{expected:?}"), "{source}");
    }
}

/// lavapipe has tiles of many threads, and strips. The smallest domain is narrower than a full group reads.
#[test]
fn mixed_boundaries_match_the_reference_in_tiles_of_many_threads() {
    let Some(gpu) = device("wgpu") else { return };
    TestCase::new(MIXED[0]).on(&[(45, 19), (3, 2)]).calls(&[4]).check(&gpu).unwrap();
}

#[test]
fn a_gpu_stops_at_any_step_of_a_launch() {
    let Some(gpu) = device("opencl") else { return };
    for last_step in [1000, 1003, 1007, 1011] {
        create_stopping_program(last_step).check(&gpu).unwrap();
    }
}

#[test]
fn subdomains_match_the_reference() {
    let Some(gpu) = device("opencl") else { return };
    let cpu = open(halogrid_cpu::provider());
    let cases = [PROBED, MIXED[0], MIXED[1]].map(|source| TestCase::new(source).on(&[(50, 31)]).calls(&[3]));
    for case in cases.into_iter().chain([1004, 1005].map(create_stopping_program)) {
        case.check_split(std::slice::from_ref(&cpu), &[([2, 1], 24), ([3, 3], 2), ([1, 2], 5)]).unwrap();
        case.check_split(&[gpu.clone(), cpu.clone(), cpu.clone()], &[([2, 2], 3)]).unwrap();
    }
}

#[test]
fn one_halo_exchange_serves_several_steps() {
    let split = Split::new(Size::new(50, 40), [1, 2], Halo::new(8, 8)).unwrap();
    for source in [CONVERGING_HEAT, PROBED, MIXED[0]] {
        let compiled = &open(halogrid_cpu::provider()).compile(&Program::parse(source).unwrap()).unwrap();
        std::thread::scope(|scope| {
            for (index, mut peers) in ThreadPeers::connect(2).into_iter().enumerate() {
                scope.spawn(move || {
                    let report =
                        compiled.call().part(split, index, &mut peers).first_step(100).run(24).unwrap();
                    assert_eq!((report.steps, peers.exchanges), (24, 3), "{source}");
                });
            }
        });
    }
}
