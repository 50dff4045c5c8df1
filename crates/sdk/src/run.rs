//! The arguments and the outcome of a run.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::time::Duration;

use halogrid_compiler::plan::Given;
use halogrid_core::abi;
use halogrid_core::ir::Axis;

use crate::parts::Subdomain;
use crate::table::borrow;
use crate::{ArrayId, Arrays, Device, Program, Size};

/// What a run was asked to do.
#[non_exhaustive]
pub struct Run<'a, D: Device> {
    /// The stream whose earlier work the run follows.
    pub stream: &'a D::Stream,
    /// The cells that its arrays hold: the domain, or those of the subdomain.
    pub size: Size,
    /// The subdomain, in a distributed run. That happens only on a device with
    /// [`Features::PARTS`](crate::Features::PARTS), which then hands it to [`conduct`](crate::parts::conduct).
    pub subdomain: Option<Subdomain>,
    /// The grids' arrays, and the spare arrays for their later versions.
    pub arrays: Arrays<'a, D>,
    /// The bits of each param.
    pub params: &'a [u64],
    /// The bits of each var, to update.
    pub vars: &'a mut [u64],
    /// The value of `step` in the first step.
    pub first_step: i64,
    /// The maximum number of steps; at least 1.
    pub steps: u64,
    cancel: &'a AtomicU8,
    progress: &'a AtomicU64,
    pub(crate) compiling: Cell<Duration>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It did all its steps.
    Steps,
    /// `until` held after this many steps.
    Until(u64),
    /// It was cancelled after this many steps.
    Cancelled(u64),
    /// After this many steps, the check with this index failed.
    Check(u64, u32),
}

impl<'a, D: Device> Run<'a, D> {
    /// # Safety
    /// `run` must be what a host passed for `program` on `device`.
    pub(crate) unsafe fn from_abi(device: &'a D, program: &'a Program, run: &'a abi::Run) -> Self {
        // SAFETY: the host gives one binding for each grid and one word for each scalar, for the whole call.
        unsafe {
            let vars = if run.vars.is_null() {
                &mut []
            } else {
                std::slice::from_raw_parts_mut(run.vars, program.vars().len())
            };
            let arrays = Arrays::new(device, program, run);
            Self {
                stream: borrow(run.stream),
                size: Size::new(run.cells[0], run.cells[1]),
                subdomain: (!run.part.is_null())
                    .then(|| Subdomain::new(abi::read(run.part), run.cells, arrays.min_halo)),
                arrays,
                params: abi::slice(run.params, program.params().len()),
                vars,
                first_step: run.first_step,
                steps: run.steps,
                cancel: AtomicU8::from_ptr(run.cancel.cast_mut()),
                progress: AtomicU64::from_ptr(run.progress),
                compiling: Cell::default(),
            }
        }
    }

    /// Returns the bits of the scalar `given` after `steps` steps.
    pub fn given(&self, given: Given, steps: u64) -> u64 {
        let along = |size: Size, axis: Axis| [size.nx, size.ny][axis as usize] as u64;
        let domain = self.subdomain.as_ref().map_or(self.size, |subdomain| subdomain.domain);
        match given {
            Given::Param(param) => self.params[param],
            Given::DomainSize(axis) => along(domain, axis),
            Given::GridSize(grid, axis) if self.arrays.is_table(ArrayId(grid)) => {
                along(self.arrays.get(ArrayId(grid)).size, axis)
            }
            Given::GridSize(_, axis) => along(domain, axis),
            Given::Step => (self.first_step.wrapping_add_unsigned(steps) as u32).into(),
        }
    }

    /// Returns whether the run should stop after a whole step.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation()()
    }

    /// Returns [`Self::is_cancelled`] as a function that any thread can call.
    pub fn cancellation(&self) -> impl Fn() -> bool + Sync + use<'a, D> {
        let cancel = self.cancel;
        move || cancel.load(Ordering::Relaxed) != 0
    }

    /// Adds `steps` completed steps to the progress that the caller sees.
    pub fn advance(&self, steps: u64) {
        self.progress.fetch_add(steps, Ordering::Relaxed);
    }

    /// Adds `time` to the wall time that the run spent compiling and tuning, which callers leave out of their timings.
    pub fn report_compiling(&self, time: Duration) {
        self.compiling.update(|total| total + time);
    }
}

impl Outcome {
    /// Returns the outcome of a run that did `done` of the steps it was `asked` for, with no check failing.
    pub fn after(done: u64, asked: u64, until_held: bool) -> Self {
        match done {
            _ if until_held => Self::Until(done),
            _ if done < asked => Self::Cancelled(done),
            _ => Self::Steps,
        }
    }

    pub(crate) fn store(self, run: &mut abi::Run) {
        (run.steps_done, run.stop, run.failed_check) = match self {
            Self::Steps => (run.steps, abi::STOP_STEPS, 0),
            Self::Until(steps) => (steps, abi::STOP_UNTIL, 0),
            Self::Cancelled(steps) => (steps, abi::STOP_CANCELLED, 0),
            Self::Check(steps, check) => (steps, abi::STOP_CHECK, check),
        };
    }
}
