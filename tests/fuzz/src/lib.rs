//! What must hold for any text and any bytes. The fuzz targets and the seeded tests both use it, and a
//! property that does not hold is a panic.

use halogrid_compiler::{Options, plan};
use halogrid_core::{Error, Program};

/// A larger program takes the planner so long that little else would be tried.
const MAX_PLANNED_NODES: usize = 2000;

/// A text is rejected with a place that is in it, or is a sound program, which is returned.
pub fn parse(source: &str) -> Option<Program> {
    match Program::parse(source) {
        Ok(program) => Some(sound(program)),
        Err(Error::Program(diagnostic)) => {
            let (line, column) = diagnostic.position().unwrap_or_else(|| panic!("no place: {diagnostic}"));
            let source = source.replace("\r\n", "\n");
            let width = source.split(['\n', '\r']).nth(line - 1).map(|text| text.chars().count());
            assert!(width.is_some_and(|width| column <= width + 1), "not in the text: {diagnostic}");
            assert!(diagnostic.to_string().contains("\nhelp: ") && !diagnostic.help().is_empty());
            None
        }
        Err(other) => panic!("no diagnostic: {other}"),
    }
}

/// Bytes are rejected, or are a sound program, which is returned.
pub fn decode(bytes: &[u8]) -> Option<Program> {
    Program::from_bytes(bytes).ok().map(sound)
}

/// Checks that a program crosses the ABI unchanged, and can be planned for every back end.
fn sound(program: Program) -> Program {
    let crossed = Program::from_bytes(&program.to_bytes()).expect("what was written can be read");
    assert_eq!(crossed.module(), program.module());
    if program.module().nodes.len() <= MAX_PLANNED_NODES {
        for options in list_back_end_options() {
            plan(&program, options);
        }
    }
    program
}

/// Returns the compiler options that the back ends use.
fn list_back_end_options() -> [Options; 7] {
    // Every field is named, so that a new option does not compile until it is fuzzed.
    let avx512 = Options {
        contract: true,
        divide_as_floats: true,
        scales: true,
        narrow_states: true,
        narrow_reductions: true,
        unroll_and_jam_rows: 4,
        fields_in_registers: false,
        hoist_invariant_stages: true,
        sliding_window: 4,
        recompute_products: false,
        defer_outputs: false,
        recompute: false,
    };
    let avx2 = Options { scales: false, recompute_products: true, defer_outputs: true, ..avx512 };
    let portable =
        Options { contract: false, scales: false, sliding_window: 0, unroll_and_jam_rows: 1, ..avx512 };
    let gpu = Options { contract: true, fields_in_registers: true, ..Options::default() };
    [avx512, avx2, portable, gpu, avx512.common(), gpu.common(), Options::default()]
}
