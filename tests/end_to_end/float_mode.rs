//! The floating-point control register: results do not depend on the caller's, and only generated code flushes.

use std::arch::asm;
use std::hint::black_box;

use halogrid_core::Scalar;
use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;
use halogrid_cpu::CodePath;

use crate::cpu::tiled;
use crate::portable::find_bit_exact_opencl_device;
use crate::support::open;

/// Rounds towards zero and flushes subnormals.
const CALLER_MODE: u64 = if cfg!(target_arch = "x86_64") { 0xFFC0 } else { 0x01C0_0000 };

/// Writes MXCSR or FPCR, and returns its previous value.
fn replace_mode(mode: u64) -> u64 {
    let mut previous = 0u64;
    // SAFETY: both operands are valid. It imitates a caller in C, and the tests compute no float until it is undone.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut previous, in(reg) &raw const mode);
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) previous, in(reg) mode);
    }
    previous
}

/// Each term is folded at another stage: by the parser, as a param's default, by the compiler, and as a scalar.
const FOLDED: &str = "param third: f32 = 1 / nx
    param tenth: f32
    output u: f32
    var tiny: f32 = 0
    u = f32(0.1) + tenth + third / 7 + f32(x) / 3 + sin(f32(x - x + 1) * 0.7) + exp((x & 0) + 0.3)
    tiny = third * 1e-38";

fn compute_folded(device: &Device) -> (String, Option<Scalar>, Array2<f32>) {
    let program = Program::parse(FOLDED).unwrap();
    let compiled = Flags::scope(|flags| flags.deterministic = true, || device.compile(&program)).unwrap();
    let mut u = device.array::<f32>(Size::new(3, 2), Halo::NONE).unwrap();
    let report = compiled.call().output("u", &mut u).param("tenth", 0.1).run(1).unwrap();
    (compiled.describe(), report.var("tiny"), u.download().unwrap())
}

#[test]
fn results_do_not_depend_on_the_callers_mode() {
    for device in [open(halogrid_cpu::provider())].into_iter().chain(find_bit_exact_opencl_device()) {
        let default_mode = replace_mode(CALLER_MODE);
        let actual = black_box(compute_folded(&device));
        assert_eq!(replace_mode(default_mode), CALLER_MODE, "{device:?} changed the caller's mode");
        assert_eq!(actual, compute_folded(&device), "on {device:?}");
    }
}

#[test]
fn only_generated_code_flushes_subnormals() {
    // The call to Rust for the large angle must not leave flush-to-zero disabled.
    let source =
        "param least: f32\noutput u: f32\nvar v: f32 = 0\nv = least / 4\nu = sin(1e20 * (x + 1)) / 2 * least";
    let program = Program::parse(source).unwrap();
    for path in CodePath::ALL.into_iter().filter(|path| path.is_available()) {
        let device = tiled(path, 2, None);
        for deterministic in [false, true] {
            let compiled =
                Flags::scope(|flags| flags.deterministic = deterministic, || device.compile(&program))
                    .unwrap();
            let mut u = device.array::<f32>(Size::new(100, 5), Halo::NONE).unwrap();
            let report =
                compiled.call().output("u", &mut u).param("least", f32::MIN_POSITIVE).run(1).unwrap();
            assert_eq!(report.var("v"), Some(Scalar::F32(f32::MIN_POSITIVE / 4.0)), "on {path}");
            let flushes = path != CodePath::Portable && !deterministic;
            assert!(u.download().unwrap().iter().all(|cell| cell.is_subnormal() != flushes), "on {path}");
        }
    }
}
