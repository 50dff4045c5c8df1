//! `sin`, `cos` and `tan` of angles that need the exact argument reduction.

use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;
use halogrid_core::{Element, Features};
use halogrid_cpu::CodePath;

use crate::cpu::tiled;
use crate::portable::{device, find_bit_exact_opencl_device};

/// The other terms keep many registers, masks and pointers live across the call to Rust.
const PROGRAM: &str = "input a: TYPE boundary edge
    output sine: TYPE
    output cosine: TYPE
    output tangent: TYPE
    output mixed: f32
    sine = sin(a)
    cosine = cos(a)
    tangent = tan(a)
    fn term(f, i) = if f[x + i % 3, y + i] > 0 { f32(x + i) } else { f32(y - i) }
    mixed = sum(i in -7..7, term(a, i)) + sin(f32(x) * 1e9) + sum(i in -7..7, term(a, i) * i)";

/// Ordinary angles, angles of every exponent, and the float that is nearest to a multiple of π/2.
fn make_angles<T: Element>(max_exponent: i32, worst_case: f64) -> Array2<T> {
    let mut random = fastrand::Rng::with_seed(5);
    let mut angles = Array2::from_shape_fn((30, 75), |(y, _)| {
        let exponent = if random.usize(..30) < y { random.i32(14..max_exponent) } else { 4 };
        T::from_f64((2.0 * random.f64() - 1.0) * 2f64.powi(exponent))
    });
    angles[[0, 40]] = T::from_f64(worst_case);
    angles
}

/// Returns the three functions of `angles`, and then `mixed`.
fn compute_functions<T: Element>(device: &Device, angles: &Array2<T>) -> [Array2<f64>; 4] {
    let program = Program::parse(&PROGRAM.replace("TYPE", &T::TYPE.to_string())).unwrap();
    let is_bit_exact = device.info().features.contains(Features::BIT_EXACT);
    let compiled =
        Flags::scope(|flags| flags.deterministic = is_bit_exact, || device.compile(&program)).unwrap();
    let a = device.array_from(angles.view(), Halo::NONE).unwrap();
    let [mut sine, mut cosine, mut tangent] =
        [(); 3].map(|()| device.array::<T>(a.size(), Halo::NONE).unwrap());
    let mut mixed = device.array::<f32>(a.size(), Halo::NONE).unwrap();
    let call = compiled.call().input("a", &a).output("sine", &mut sine).output("cosine", &mut cosine);
    call.output("tangent", &mut tangent).output("mixed", &mut mixed).run(1).unwrap();
    let [sine, cosine, tangent] =
        [sine, cosine, tangent].map(|array| array.download().unwrap().mapv(T::to_f64));
    [sine, cosine, tangent, mixed.download().unwrap().mapv(f64::from)]
}

/// Checks each result for an angle beyond `min_angle` against `tolerance`, a function of the expected value.
fn check_accuracy(
    angles: &Array2<f64>,
    results: &[Array2<f64>],
    min_angle: f64,
    tolerance: impl Fn(f64) -> f64,
) {
    for (function, results) in [f64::sin, f64::cos, f64::tan].into_iter().zip(results) {
        for (&angle, actual) in angles.iter().zip(results).filter(|(angle, _)| angle.abs() > min_angle) {
            let expected = function(angle);
            assert!(
                (actual - expected).abs() <= tolerance(expected),
                "{actual:e} for {angle:e}, expected {expected:e}"
            );
        }
    }
}

fn check_devices<T: Element>(angles: &Array2<T>, epsilon: f64) {
    let expected = compute_functions(&tiled(CodePath::Portable, 2, None), angles);
    // glibc is 8 ulp off for the worst `f64`. The compiler's tests have its true cosine.
    let get_ulp_count = |value: f64| if (1e-17..1e17).contains(&value.abs()) { 4.0 } else { 16.0 };
    check_accuracy(&angles.mapv(T::to_f64), &expected, 0.0, |value| {
        get_ulp_count(value) * epsilon * value.abs()
    });
    let paths = CodePath::ALL.into_iter().filter(|&path| path.is_available() && path != CodePath::Portable);
    for device in paths.map(|path| tiled(path, 2, None)).chain(find_bit_exact_opencl_device()) {
        assert!(
            compute_functions(&device, angles) == expected,
            "{device:?} differs from the portable evaluator"
        );
    }
    let has_type = |device: &Device| T::TYPE.bytes() == 4 || device.info().features.contains(Features::F64);
    if let Some(device) = device("wgpu").filter(has_type) {
        // The derivative of each function is at most `1 + value^2`.
        let tolerance = |value: f64| (1e-8 + 8.0 * epsilon) * (1.0 + value * value);
        check_accuracy(&angles.mapv(T::to_f64), &compute_functions(&device, angles), 1e9, tolerance);
    }
}

#[test]
fn f32_angles_are_accurate_and_bit_exact_devices_agree() {
    check_devices(&make_angles::<f32>(f32::MAX_EXP, 16_367_173.0 * 2f64.powi(72)), f32::EPSILON.into());
}

#[test]
fn f64_angles_are_accurate_and_bit_exact_devices_agree() {
    check_devices(&make_angles::<f64>(f64::MAX_EXP, 6_381_956_970_095_103.0 * 2f64.powi(797)), f64::EPSILON);
}
