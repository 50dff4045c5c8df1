//! Programs on small integers, which the CPU provider computes as logic on bit planes.

use fastrand::Rng;
use halogrid_conformance::TestCase;
use halogrid_core::prelude::*;

use crate::cpu::{paths, tiled};
use crate::support::Scratch;

const LIFE: &str = include_str!("../../docs/examples/life.halo");

fn is_sliced(device: &Device, source: &str) -> bool {
    device.compile(&Program::parse(source).unwrap()).unwrap().describe().contains("of bit planes")
}

/// Generates an expression of `depth` in the states `a` and `b` and the input `k`. Its values have a few bits and a sign.
fn generate_expression(random: &mut Rng, depth: u32) -> String {
    let choice = if depth == 0 { random.usize(..3) } else { random.usize(1..12) };
    let (number, offset) = (random.i32(-3..6), [random.i32(-2..=2), random.i32(-1..=1)]);
    let mut any = |choices: &[&'static str]| *random.choice(choices).unwrap();
    let (grid, op) = (any(&["a", "b", "(k >> 6)"]), any(&["+", "-", "&", "|", "^", "+", "*"]));
    let (test, logic) = (any(&["==", "!=", "<", "<=", ">", ">="]), any(&["&&", "||", "!="]));
    let (extreme, shift) = (any(&["min", "max"]), any(&["<<", ">>"]));
    let mut part = || generate_expression(random, depth - 1);
    match choice {
        0 => format!("({number})"),
        1 | 2 => format!("{grid}[x + {}, y + {}]", offset[0], offset[1]),
        3..=5 => format!("({} {op} {})", part(), part()),
        6 => format!("{extreme}({}, {})", part(), part()),
        7 => format!("abs({})", part()),
        8 => format!("({} {shift} ({} & 3))", part(), part()),
        9 => format!("i32(u32({}) {test} u32({}))", part(), part()),
        10 => format!("i32(({} {test} {}) {logic} !(a == 1))", part(), part()),
        _ => format!("(if {} {test} {} {{ {} }} else {{ {} }})", part(), part(), part(), part()),
    }
}

fn generate_automaton(random: &mut Rng) -> String {
    let rules =
        ["edge", "wrap", "reflect", "constant(1)", "constant(0)", "constant(4)", "(x: wrap, y: edge)"];
    let [a, b, k] = [(); 3].map(|()| *random.choice(&rules).unwrap());
    let element = random.choice(["u8", "u8", "i16", "i32"]).unwrap();
    let count = random.choice(["", "", "alive = f32(sum_all(a))"]).unwrap();
    let [first, second] = [(); 2].map(|()| generate_expression(random, 3));
    format!(
        "state a: u8 boundary {a}\nstate b: {element} boundary {b}\ninput k: u8 boundary {k}\nvar alive: f32 = 0
         let next = (a[x-1, y] + b[x, y+1] + {first}) & 1
         b = (a[x+1, y-1] + b + {second}) & 3\na = next\n{count}"
    )
}

#[test]
fn random_automata_match_the_reference() {
    let tiles = [Size::new(64, 7), Size::new(640, 3), Size::new(128, 50)];
    let devices: Vec<_> =
        tiles.iter().flat_map(|&tile| paths().map(move |path| tiled(path, 2, Some(tile)))).collect();
    let sliced = (0..150).zip(devices.iter().cycle()).filter(|&(seed, device)| {
        let case =
            TestCase::new(generate_automaton(&mut Rng::with_seed(seed))).on(&[(291, 8), (3, 5)]).calls(&[16]);
        if let Err(error) = case.check(device) {
            panic!("seed {seed} on {device:?}: {error}");
        }
        is_sliced(device, &case.source)
    });
    assert!(sliced.count() > 75);
}

/// The grid is wide enough for the cost model to choose bit slicing.
#[test]
fn life_matches_the_reference_whole_and_in_subdomains() {
    for rule in ["wrap", "reflect", "constant(1)"] {
        let case = TestCase::new(LIFE.replace("wrap", rule)).on(&[(2113, 12)]).calls(&[40]);
        let devices: Vec<_> = paths().map(|path| tiled(path, 2, None)).collect();
        for device in &devices {
            assert!(is_sliced(device, &case.source));
            case.check(device).unwrap();
        }
        case.check_split(&devices, &[([2, 1], 24), ([1, 2], 5)]).unwrap();
    }
}

#[test]
fn the_bit_sliced_variant_is_compiled_on_first_use() {
    let scratch = Scratch::new();
    scratch.write("life.halo", LIFE);
    let count_compilations = |arguments: &str| {
        let mut command = scratch.halogrid(&format!("run life.halo --device cpu {arguments}"));
        let output = command.env("HALOGRID_LOG", "trace").output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{log}");
        (log.matches("compiling a kernel").count(), log.contains("BitSliced"))
    };
    let (eager_count, is_sliced) = count_compilations("--size 16x16 --steps 1");
    assert!(!is_sliced);
    assert_eq!(count_compilations("--size 2113x12 --steps 40"), (eager_count + 1, true));
}
