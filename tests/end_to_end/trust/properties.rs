//! The fuzzers' properties, on seeded changes to valid programs. What is accepted is also compiled, and given
//! its initial values.

#[path = "../../fuzz/src/lib.rs"]
mod fuzz;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use halogrid_conformance::random_program;
use halogrid_core::prelude::*;
use halogrid_core::{Error, Features};

use crate::support::{example, open};

const SEEDS: u64 = 4000;
const EXAMPLES: [&str; 8] =
    ["gray_scott", "harris", "heat", "life", "poisson", "shallow_water", "warp", "wave"];

fn original(seed: u64) -> String {
    match EXAMPLES.get(seed as usize % (2 * EXAMPLES.len())) {
        Some(name) => std::fs::read_to_string(example(name)).unwrap(),
        None => random_program(seed, Features::all()),
    }
}

/// Removes, repeats or replaces one or two of the parts.
fn change<T: Copy>(random: &mut Rng, mut parts: Vec<T>, novel: impl Fn(&mut Rng) -> T) -> Vec<T> {
    for _ in 0..random.u8(1..=2) {
        let (at, other) = (random.usize(..parts.len()), parts[random.usize(..parts.len())]);
        match random.u8(..4) {
            0 => drop(parts.remove(at)),
            1 => parts.insert(at, other),
            2 => parts[at] = other,
            _ => parts[at] = novel(random),
        }
    }
    parts
}

fn starts(device: &Device, program: &Program) {
    let started = device.compile(program).unwrap().call().size(Size::new(5, 3)).run(0).map(drop);
    assert!(!matches!(started, Err(Error::Provider(_))), "{started:?}");
}

/// Tries every seed, of which some must be accepted and some rejected.
fn holds(attempt: impl Fn(&mut Rng, &str) -> Option<Program>) {
    let device = open(halogrid_cpu::provider());
    let is_accepted = |&seed: &u64| {
        let check = || attempt(&mut Rng::with_seed(seed), &original(seed)).inspect(|it| starts(&device, it));
        catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| panic!("with the seed {seed}")).is_some()
    };
    let accepted = (0..SEEDS).filter(is_accepted).count() as u64;
    assert!((SEEDS / 50..SEEDS * 9 / 10).contains(&accepted), "{accepted} were accepted");
}

#[test]
fn a_changed_text_is_rejected_with_its_location_or_is_valid() {
    let words = Vec::from_iter(include_str!("../../fuzz/words.txt").split('"').skip(1).step_by(2));
    holds(|random, source| {
        let tokens = source.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect();
        fuzz::parse(&change(random, tokens, |random| words[random.usize(..words.len())]).concat())
    });
}

#[test]
fn changed_bytes_are_rejected_or_are_valid() {
    holds(|random, source| {
        let bytes = Program::parse(source).unwrap().to_bytes();
        fuzz::decode(&change(random, bytes, |random| random.u8(..)))
    });
}

#[test]
fn layout_and_comments_change_nothing() {
    for seed in 0..200 {
        let source = original(seed);
        let untidy = format!("\u{feff}{}", source.replace(' ', " \t").replace('\n', "\t# é ) \"\r\n"));
        let [clean, untidy] = [source, untidy].map(|source| Program::parse(&source).unwrap().to_bytes());
        assert!(clean == untidy, "with the seed {seed}");
    }
}
