//! Bit-sliced strips on every GPU back end, against the CPU provider.

use std::process::Command;

use super::{PROVIDERS, STRIPS, device, on};
use crate::support::{Outcome, Scratch};

const LIFE: &str = include_str!("../../../docs/examples/life.halo");
/// Two states of several planes, a renamed one, a wide stencil, and a constant that changes with the step.
const MIXED: &str =
    "state a: u8 boundary(x0: constant(step & 1), x1: constant(2), y: wrap) = (x * x + 3 * y) % 251
state b: u8 boundary(x: constant(1), y: wrap) = (x + y * y) % 241
let next = (a[x-9, y+1] + 2 * b[x+1, y-1] + i32(a[x+5, y-2] > b)) & 3
b = a & 1
a = next";

/// Runs `source` at each size on the device that `configure` selects, and on `cpu`.
fn assert_matches_cpu(source: &str, state: &str, configure: impl Fn(&Scratch, &mut Command)) {
    let scratch = Scratch::new();
    scratch.write("p.halo", source);
    let create_command = |arguments: &str| {
        let mut command = scratch.halogrid(arguments);
        configure(&scratch, &mut command);
        command.env(STRIPS.0, format!("{},passes=3,unroll=1", STRIPS.1));
        command
    };
    assert!(create_command("emit p.halo").stdout_text().contains("words of bit planes"));
    // Several strips with a partial last word, whole vectors, and a domain that is smaller than the footprint.
    for size in ["2085x23", "144x9", "5x2"] {
        let run = format!("run p.halo --size {size} --steps 7 --out {state}=");
        create_command(&format!("{run}actual.npy")).stdout_text();
        scratch.halogrid(&format!("{run}expected.npy --device cpu:0")).stdout_text();
        assert!(scratch.read("actual.npy") == scratch.read("expected.npy"), "the cells differ at {size}");
    }
}

/// Checks life and [`MIXED`].
pub fn assert_automata_match_cpu(configure: impl Fn(&Scratch, &mut Command)) {
    assert_matches_cpu(LIFE, "cell", &configure);
    assert_matches_cpu(MIXED, "a", &configure);
}

#[test]
fn automata_match_cpu_on_software_drivers() {
    for provider in PROVIDERS.into_iter().filter(|provider| device(provider).is_some()) {
        assert_automata_match_cpu(|scratch, command| _ = on(provider, scratch, command));
    }
}
