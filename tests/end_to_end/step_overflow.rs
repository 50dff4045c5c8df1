//! `step` is an `i32`, so a program that reads it must not run past step 2^31 - 1.

use halogrid_core::Scalar::{F64, I32};
use halogrid_core::prelude::*;
use halogrid_core::{Control, Error, Report, Result, Stop};

use crate::support::{Outcome, Scratch, open};

const LAST_STEP: i64 = i32::MAX as i64;
const OVERFLOW: Error = Error::StepOverflow { step: LAST_STEP + 1 };
const READS_STEP: &str = "var last: i32 = 0\nlast = step";

fn run_steps(source: &str, first_step: i64, step_count: u64) -> Result<Report> {
    let compiled = open(halogrid_cpu::provider()).compile(&Program::parse(source)?)?;
    compiled.call().size(Size::new(4, 3)).first_step(first_step).run(step_count)
}

#[test]
fn the_last_valid_step_runs_and_the_next_is_an_error() {
    assert_eq!(run_steps(READS_STEP, LAST_STEP - 2, 3).unwrap().var("last"), Some(I32(i32::MAX)));
    let sources = [
        READS_STEP,
        "state u: f32 = 0\nrepeat 2 {\nu = u + step\n}",
        "state u: f32 boundary constant(step) = 0\nu = u[x-1, y]",
        "until step < 0",
    ];
    for source in sources {
        assert_eq!(run_steps(source, LAST_STEP - 2, 4).unwrap_err(), OVERFLOW, "{source}");
    }
    for step in [i64::from(i32::MIN) - 1, 1 << 32, i64::MAX] {
        assert_eq!(run_steps(READS_STEP, step, 1).unwrap_err(), Error::StepOverflow { step });
    }
    assert_eq!(run_steps(READS_STEP, 0, u64::MAX).unwrap_err(), OVERFLOW);
}

#[test]
fn only_a_read_of_an_overflowed_step_is_an_error() {
    let counter = "let unused = step\nvar count: f64 = step\ncount = count + 1";
    let report = run_steps(counter, LAST_STEP, 5).unwrap();
    assert_eq!((report.next_step(), report.var("count")), (LAST_STEP + 5, Some(F64(LAST_STEP as f64 + 5.0))));
    assert_eq!(run_steps(counter, LAST_STEP + 1, 5).unwrap_err(), OVERFLOW);

    let report = run_steps("until step == 2147483647", LAST_STEP - 2, u64::MAX).unwrap();
    assert_eq!((report.steps, report.stop), (3, Stop::Until));
}

#[test]
fn a_run_that_can_be_cancelled_fails_only_at_the_overflow() {
    let compiled = open(halogrid_cpu::provider()).compile(&Program::parse(READS_STEP).unwrap()).unwrap();
    let control = Control::new();
    let run = || compiled.call().size(Size::new(4, 3)).first_step(LAST_STEP - 2).control(&control).run(100);
    assert_eq!((run().unwrap_err(), control.steps_done()), (OVERFLOW, 3));
    control.cancel();
    assert_eq!(run().unwrap().stop, Stop::Cancelled);
}

#[test]
fn the_command_line_reports_the_overflow_in_new_and_resumed_runs() {
    let scratch = Scratch::new();
    scratch.write("p.halo", READS_STEP);
    let causes = ["`step` would overflow", "step 2147483648"];
    scratch.halogrid("run p.halo --size 4x3 --first-step 2147483645 --steps 4").assert_fails(1, &causes);
    scratch.halogrid("run p.halo --size 4x3 --steps 3000000000").assert_fails(1, &causes);
    let summary = scratch
        .halogrid("run p.halo --size 4x3 --first-step 2147483645 --steps 3 --checkpoint c.ckpt --json")
        .json();
    assert_eq!(summary["vars"]["last"], i32::MAX);
    let checkpoint = scratch.read("c.ckpt");
    scratch.halogrid("run p.halo --resume c.ckpt --steps 10 --checkpoint c.ckpt").assert_fails(1, &causes);
    assert_eq!(scratch.read("c.ckpt"), checkpoint);
}
