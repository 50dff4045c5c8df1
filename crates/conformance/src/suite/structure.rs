//! Whole programs: stages, renames, loops and initial values, and then random mixtures of them.

use halogrid_core::Halo;

use crate::{Check, TestCase, Tolerance, random_program};

const SEEDS_PER_CHECK: u64 = 4;
const RANDOM_CHECKS: u64 = 15;

const HEAT: &str =
    "state u: f32 boundary edge\nu = u + 0.2 * (u[x-1, y] + u[x+1, y] + u[x, y-1] + u[x, y+1] - 4 * u)";
const LIFE: &str = "state c: u8 boundary wrap = (x * 7 + y * 13) % 5 // 3
let row = c[x-1, y] + c + c[x+1, y]
let block = row[x, y-1] + row + row[x, y+1]
c = if block == 3 || (block == 4 && c == 1) { 1 } else { 0 }";
const LEAPFROG: &str = "state p: i32 boundary constant(0)\nstate old: i32 boundary wrap\ninput c: i32
let new = (p[x-2, y] + p[x, y+2] - old[x+1, y] + c) % 99\nold = p\np = new";
const ROTATION: &str =
    "state a: f32\nstate b: f32\nstate c: f32\nstate d: f32\ninput e: f32\noutput f: f32\noutput g: f32
let first = a\na = b\nb = c\nc = first\nd = a\nf = e\ng = d";
const STAGES: &str = "state u: f32 boundary symmetric\nstate v: f32 boundary(x: antisymmetric, y: edge)
fn blur(f) = (f[x-1, y] + f + f[x+1, y] + f[x, y-1] + f[x, y+1]) % 16
let deep = blur(blur(blur(floor(u * v))))\nlet old = u\nu = deep + v\nv = blur(u) - old + deep[x, y+2]";
const LOOPS: &str = "state u: i32 boundary edge\nstate p: i32 boundary constant(1)\nvar n: i32 = 0
let source = (u[x+1, y] - u[x-1, y] + u[x, y+1] - u[x, y-1]) * 3 % 11 + max_all(u)
let is_open = u[x+1, y] + u[x-1, y] > u[x, y+1] - u[x, y-1] || u > 9
repeat 5 {\n repeat 3 {\n  p = (if is_open { p[x-1, y] } else { 1 } + p[x, y+1] + source + n) % 17\n }\n n = n + 1\n}\nu = u - p[x+1, y]";
const INITIAL_VALUES: &str = "param k: i32\ninput a: i32 boundary edge\nvar m: i32 = max_all(a) + k
state u: i32 boundary constant(m) = a[x+1, y] + step
    state v: f32 = u[x-1, y] + m
    var s: f64 = sum_all(v)
    u = u + 1";

/// Formulas that are shifts of each other, and some that only look so.
const SHIFTED_FORMULAS: &str = "state u: f32 boundary(x: reflect, y: constant(1))\nstate k: i32 boundary wrap
fn even(d) = min(abs(3 * d) + d * -d, 2) * 2
fn odd(d) = max(d * 4, -3) * d * (d * d + 1) + d * (2 * d) * d
fn mixed(a, b) = min(a * b + 1, 3) + (a * a) * b
fn near(u, i, j) = floor(u[x+i, y+j] * (y + j) + (x + i) % 3 * u[x+i+1, y+j] - y)
let east = u[x+1, y] - u\nlet west = u[x-1, y] - u
k = sum(j in -2..=1, sum(i in -1..=2, abs(k[x+i, y+j] - k[x+j, y+i]))) % 9
let whole = odd(f32(k[x+1, y] - k)) - odd(f32(k[x-1, y] - k)) + even(f32(k - k[x, y+1])) * even(f32(k - k[x, y-1]))
u = floor(even(east) + even(west) + odd(east) + odd(west) + odd(-west) + whole + near(u, 0, 0) + near(u, -1, 0) - near(u, 1, 2) +
    mixed(east, u[x, y+1] - u) + mixed(west, u[x-1, y+1] - u[x-1, y]) + mixed(west, u[x-1, y] - u[x-1, y+1])) % 7";

/// Returns a program with more live rows and states than any register file holds.
fn build_spilling_source() -> String {
    let (mut states, mut terms, mut updates) = (String::new(), Vec::new(), String::new());
    for index in 0..20 {
        let (state, comparison) = (format!("s{index}"), format!("a{index} > a{}", (index + 7) % 20));
        states += &format!("state {state}: f32 boundary reflect\n");
        states += &format!("let a{index} = {state}[x-1, y+1] + {state}[x+1, y-1]\n");
        terms.push(format!("i32({comparison})"));
        updates += &format!("{state} = if {comparison} {{ a{index} + all }} else {{ {index} }} % 8\n");
    }
    format!("{states}let all = {}\n{updates}", terms.join(" + "))
}

pub(super) fn checks() -> Vec<Check> {
    let every_way = |source: &str| {
        let case = TestCase::new(source).on(&[(150, 41), (97, 23), (2, 2)]).calls(&[1, 2, 7]);
        [TestCase { halo: Halo::new(2, 1), ..case.clone() }, case]
    };
    let widths: Vec<_> = (1..=70).chain([127, 128, 129, 255, 257]).map(|nx| (nx, 3)).collect();
    let initialised = TestCase::new(INITIAL_VALUES).on(&[(71, 13), (5, 3)]).calls(&[0, 2]);
    let heat = TestCase::new(HEAT).on(&[(263, 75), (33, 130)]).calls(&[45]);
    let mut checks = vec![
        Check::of("programs/many steps", [heat.within(Tolerance::Scaled(200.0))]),
        Check::of("programs/every width", [LIFE, LEAPFROG].map(|source| TestCase::new(source).on(&widths))),
        Check::of("programs/narrow integers", every_way(LIFE)),
        Check::of("programs/renames", [LEAPFROG, ROTATION].into_iter().flat_map(every_way)),
        Check::of("programs/stages", every_way(STAGES)),
        Check::of("programs/repeated formulas", [TestCase::new(SHIFTED_FORMULAS).on(&[(150, 21), (3, 2)])]),
        Check::of("programs/loops", [TestCase::new(LOOPS).on(&[(150, 21), (9, 5)])]),
        Check::of("programs/initial values", [TestCase { first_step: 7, ..initialised }]),
        Check::of("programs/many states", [TestCase::new(build_spilling_source())]),
    ];
    checks.extend((0..RANDOM_CHECKS).map(|batch| batch * SEEDS_PER_CHECK).map(|first| {
        Check::new(format!("programs/random, from seed {first}"), move |device| {
            let case = |seed| TestCase::random(seed, device);
            super::common::run_cases(&(first..first + SEEDS_PER_CHECK).map(case).collect::<Vec<_>>(), device)
        })
        .concurrent()
    }));
    checks
}

impl TestCase {
    /// Returns the random program of a seed, on sizes and for steps that follow from the seed too.
    pub fn random(seed: u64, device: &halogrid_core::Device) -> Self {
        let mut random = fastrand::Rng::with_seed(!seed);
        let mut sizes =
            [(random.usize(60..150), random.usize(5..20)), (random.usize(1..40), random.usize(1..9))];
        random.shuffle(&mut sizes);
        let case =
            Self::new(random_program(seed, device.info().features)).on(&sizes).calls(&[random.u64(1..6), 1]);
        Self { halo: Halo::new(random.usize(0..2), 0), ..case }
    }
}
