//! Serialised programs that earlier releases wrote.

use halogrid_core::ndarray::{Array2, array};
use halogrid_core::prelude::*;
use halogrid_core::{Scalar, Stop, f16};

use crate::support::open;

/// Written by `Program::to_bytes` of the first release, with postcard 1.
const FORMAT_1: &[u8] = include_bytes!("../cases/format_1.hgir");
const FORMAT_1_SOURCE: &str = include_str!("../cases/format_1_program.halo");

/// Returns the vars and the output of a run that `until` ends.
fn run_program(program: &Program) -> (Vec<Scalar>, Array2<f16>) {
    let device = open(halogrid_cpu::provider());
    let image = device.array_from(array![[1u8, 2, 3], [4, 5, 6]].view(), Halo::NONE).unwrap();
    let padded = device.array_from(Array2::<u16>::from_elem((2, 3), 1000).view(), Halo::NONE).unwrap();
    let lookup = device.array_from(array![[-7i16, 9]].view(), Halo::NONE).unwrap();
    let mut rounded = device.array::<f16>(image.size(), Halo::NONE).unwrap();
    let compiled = device.compile(program).unwrap();
    let call = compiled.call().input("image", &image).input("padded", &padded).table("lookup", &lookup);
    let report = call.output("rounded", &mut rounded).run(10).unwrap();
    assert_eq!((report.steps, report.stop), (3, Stop::Until));
    (report.vars().map(|(_, value)| value).collect(), rounded.download().unwrap())
}

#[test]
fn a_program_in_format_1_decodes_and_runs() {
    let program = Program::from_bytes(FORMAT_1).unwrap();
    let (vars, rounded) = run_program(&program);
    assert_eq!(vars[1], Scalar::U32((0..3).fold(0xFFFF_FFF0, |hash, step| (hash << 3) ^ step)));
    assert_eq!((vars, rounded), run_program(&Program::parse(FORMAT_1_SOURCE).unwrap()));
    // Plugins that were built for format 1 decode what this host encodes.
    assert_eq!(program.to_bytes(), FORMAT_1);
}
