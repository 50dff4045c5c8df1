//! What a back end implements to run plans.
//!
//! The interpreter owns the slots, the registers and the current fusion group. The executor owns its kernels, and borrows
//! the run. All calls come from the thread that called [`Programs::run`](crate::Programs::run), in this order for each
//! group: `enqueue` for its first pass, `can_fuse` and `enqueue` for each further one, and then `launch` or `discard`.

use super::context::RunContext;
use super::fusion_group::{FusedPass, FusionGroup, SlotState};
use super::halt::Halt;
use super::scalars::ScalarStore;
use crate::reduction::ReductionAccumulator;
use crate::{ArrayId, Result};

/// The end of one iteration of a loop, where a fusion group is best ended: the same groups then recur.
#[derive(Debug, Clone, Copy)]
pub struct IterationEnd {
    /// Identifies a `repeat`. It is `None` for the loop over steps.
    pub loop_id: Option<usize>,
    /// The steps that are enqueued or complete.
    pub step_count: u64,
    /// The passes of this iteration. If the group has fewer, a launch has split the iteration.
    pub pass_count: usize,
    /// An estimate of the loop's remaining passes.
    pub remaining_pass_count: u64,
}

/// How many steps one fusion group may span while their `until` conditions are unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpeculationPolicy {
    /// A fraction of the steps so far, which bounds the work that a rollback loses.
    Proportional,
    /// One in a run's first steps and in a replay, and otherwise any number. It is for executors that compile a
    /// kernel for each distinct group.
    AllOrNothing,
}

/// An amount of work whose duration the interpreter asks about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkUnit {
    /// One step of the plan.
    Step,
    /// The passes that are enqueued.
    Group,
}

/// Computes fusion groups. Only the first two methods are required: with the defaults, each group is one pass.
pub trait Executor {
    /// The caller's side of the run; usually [`Run`](crate::Run).
    type Context: RunContext;

    /// How far the interpreter speculates past `until`.
    const SPECULATION: SpeculationPolicy = SpeculationPolicy::Proportional;

    /// The number of deferred scalar operations at which a group is launched.
    const MAX_DEFERRED_OPS: usize = 1 << 14;

    /// Returns the context that the executor borrows.
    fn get_context(&mut self) -> &mut Self::Context;

    /// Computes `group`, which is not empty. Calls [`FusionGroup::allocate_results`], stores what
    /// [`FusionGroup::list_stores`] lists, and writes no other array.
    ///
    /// A synchronous executor blocks until the group's reductions are complete, and returns their accumulators in the
    /// order of the passes. An [asynchronous](Self::as_async) one returns none.
    fn launch(&mut self, group: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt>;

    /// Returns whether `pass` may join `group`, which is not empty. The interpreter has checked its dependences, but
    /// not that the executor supports its [`FusedPass::wrap_modes`]. `live_states` are the values that are read later.
    fn can_fuse(&self, _group: &FusionGroup, _pass: FusedPass, _live_states: &[SlotState]) -> bool {
        false
    }

    /// Notes that `pass` has joined the group, for an executor that lowers groups incrementally. Does not block.
    fn enqueue(&mut self, _pass: FusedPass) {}

    /// Returns whether to launch `group`, which is not empty, at this `end` of an iteration.
    fn should_flush(&mut self, _group: &FusionGroup, _end: IterationEnd) -> bool {
        true
    }

    /// Forgets the enqueued passes and any stop that the device has recorded, as the run is rolled back.
    fn discard(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns whether `work` takes longer than a cancelled run should wait. If so, the interpreter preserves a
    /// rollback point, which costs a second copy of the states, and makes groups [interruptible](FusionGroup::is_interruptible).
    fn is_slow(&self, _work: WorkUnit) -> bool {
        false
    }

    /// Returns whether only a run's last step needs the plan's pass with the index `pass`, as
    /// [`Plan::find_output_passes`](halogrid_compiler::Plan::find_output_passes) reports.
    fn is_output_pass(&self, _pass: usize) -> bool {
        false
    }

    /// Returns the bits of the cell at `index` in `array`. Blocks.
    fn read_cell(&mut self, array: ArrayId, index: [i64; 2]) -> Result<u64> {
        self.get_context().read_cell(array, index)
    }

    /// Returns whether to stop before the next step. It is called once for each step, and may block.
    fn poll_cancellation(&mut self) -> Result<bool> {
        Ok(self.get_context().is_cancelled())
    }

    /// Reports `step_count` more completed steps.
    fn add_progress(&mut self, step_count: u64) {
        self.get_context().add_progress(step_count);
    }

    /// Returns itself if it keeps scalars on its device, so that the interpreter can run ahead of it. The answer must
    /// not change during a run.
    fn as_async(&mut self) -> Option<&mut dyn AsyncExecutor> {
        None
    }
}

/// An executor whose device evaluates the deferred scalar operations. Once one of them stops the run, the device must
/// skip all later launches, so that every array stays as it was.
pub trait AsyncExecutor {
    /// Returns whether the device can evaluate `f64` operations. If not, each costs a synchronization.
    fn supports_f64(&self) -> bool;

    /// Launches the deferred operations of `scalars`, then its writebacks, after the last group. Does not block.
    fn launch_scalar_ops(&mut self, scalars: &ScalarStore) -> Result<()>;

    /// Counts an iteration of a loop, and returns whether enough work is in flight to synchronize.
    fn is_batch_full(&mut self) -> Result<bool>;

    /// Blocks until the device is idle, after `step_count` steps were enqueued. Returns its registers, and the reason
    /// for which it has stopped, if it has.
    fn synchronize(&mut self, step_count: u64) -> Result<(Vec<u64>, Option<Halt>)>;
}
