//! Lower precision is never the default. The emulated compilers reject every option that asks for it, and
//! this looks at what the real NVRTC makes.

use std::path::Path;

use super::{CUDA, Emulated};
use crate::support::{Outcome, Scratch};

/// Returns every file under a directory, as text.
fn contents(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into(),
    }
}

#[test]
fn every_instruction_that_nvrtc_makes_rounds_correctly() {
    let Some(scratch) = Scratch::with_runtimes(&["nvrtc"]) else { return };
    // For a GPU that it does not know it makes PTX, in which each instruction names its precision.
    let emulated = Emulated { architecture: "sm_990", ..CUDA };
    scratch.write(
        "all.halo",
        "state u: f32 boundary edge\nu = sqrt(u) / u[x+1, y] * exp(u[x, y+1]) + sin(u) * u[x-1, y]",
    );
    Emulated::emulate(&scratch, emulated.driver());
    let mut emit = scratch.halogrid("emit all.halo");
    emulated.point(&scratch, &mut emit);
    emit.stdout_text();
    let ptx = contents(&scratch.path("cache"));
    for exact in ["sqrt.rn.f32", "div.rn.f32", "mul.rn.f32"] {
        assert!(ptx.contains(exact), "there is no {exact}");
    }
    // These two only start the refinements that the conformance suite checks.
    let ptx = ptx.replace("rcp.approx.ftz.f32", "").replace("rsqrt.approx.ftz.f32", "");
    // The assembler may fuse a multiply that names no rounding.
    for rough in [".approx", ".full", ".ftz", ".tf32", ".f16", "mul.f32"] {
        assert!(!ptx.contains(rough), "there is {rough}");
    }
}
