//! A cancelled run abandons a long step, on each of the three executors.

use std::time::Duration;

use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;
use halogrid_core::{Control, Scalar, Stop};

use crate::portable::device;

fn gives_up_a_long_step(provider: &str) {
    let Some(device) = device(provider) else { return };
    let source =
        "state u: i32 boundary edge\nvar n: i32\nn = n + 1\nrepeat 2000000000 {\nu = u[x-1, y] + 1\n}";
    let (endless, control) = (device.compile(&Program::parse(source).unwrap()).unwrap(), Control::new());
    let first = Array2::from_shape_fn((700, 900), |(y, x)| (x * y) as i32);
    let mut u = device.array_from(first.view(), Halo::NONE).unwrap();
    let report = std::thread::scope(|scope| {
        scope.spawn(|| {
            // By then even a slow driver has compiled its kernels, and is well into the step.
            std::thread::sleep(Duration::from_secs(if provider == "cpu" { 1 } else { 3 }));
            control.cancel();
        });
        endless.call().state("u", &mut u).var("n", 5).control(&control).run(3).unwrap()
    });
    assert_eq!((report.steps, report.stop, control.steps_done()), (0, Stop::Cancelled, 0));
    assert_eq!(report.var("n"), Some(Scalar::I32(5)));
    assert!(u.download().unwrap() == first);
}

/// Cancels a run a little after its first steps are done.
pub fn cancelled_midway<T>(control: &Control, run: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while control.steps_done() == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_millis(20));
            control.cancel();
        });
        run()
    })
}

/// The step has no loop, and the run is cancelled while it computes the one pass of its second step.
fn gives_up_a_long_pass(provider: &str, size: Size) {
    let Some(device) = device(provider) else { return };
    let body = "var n: i32\nn = n + 1\nu = u + 1 + 0 * sum(k in 1..=8, sin(k * u[x-1, y]))";
    let slow = Program::parse(&format!("state u: f32 boundary edge\n{body}")).unwrap();
    let (slow, control) = (device.compile(&slow).unwrap(), Control::new());
    let mut u = device.array::<f32>(size, Halo::NONE).unwrap();
    let call = slow.call().state("u", &mut u).var("n", 0).control(&control);
    let report = cancelled_midway(&control, || call.run(u64::MAX).unwrap());
    assert_eq!((report.stop, report.steps), (Stop::Cancelled, control.steps_done()));
    assert_eq!(report.var("n"), Some(Scalar::I32(report.steps as i32)));
    assert!(u.download().unwrap().iter().all(|&cell| cell == report.steps as f32));
}

#[test]
fn a_pass_that_is_cancelled_leaves_the_cells_and_vars_of_a_whole_step() {
    for provider in ["wgpu", "opencl", "openvino"] {
        gives_up_a_long_pass(provider, Size::new(4096, 3000));
    }
}

#[test]
fn the_cpu_cancels_a_long_step() {
    gives_up_a_long_step("cpu");
}

#[test]
fn the_executor_for_gpus_cancels_a_long_step() {
    gives_up_a_long_step("wgpu");
}

#[test]
fn openvino_cancels_a_long_step() {
    gives_up_a_long_step("openvino");
}
