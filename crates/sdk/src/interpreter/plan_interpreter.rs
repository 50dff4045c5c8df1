//! Control flow: the walk over a plan's actions, the loop over steps, and speculation past `until`. Outside the
//! compiler, no other file matches on the actions.

use halogrid_compiler::Plan;
use halogrid_compiler::plan::{Action, Formula, Register};
use smallvec::SmallVec;

use super::context::RunContext;
use super::executor::{Executor, SpeculationPolicy, WorkUnit};
use super::fusion_group::SlotState;
use super::halt::Halt;
use super::scheduler::{Barrier, Counters, Scheduler};
use crate::{Device, Outcome, Result, Run};

/// With [`SpeculationPolicy::Proportional`], the steps so far divided by the most steps of a group.
const SPECULATION_DIVISOR: u64 = 4;
/// With [`SpeculationPolicy::AllOrNothing`], the first step that is speculated past. A run that stops sooner would
/// gain less than a wasted group and its replay cost.
const FIRST_SPECULATIVE_STEP: u64 = 32;

/// Runs `plan` on `executor` for the steps of its run, and delivers the grids and the vars. The device may still be
/// working when it returns.
pub fn interpret<'r, D: Device, E>(plan: &Plan, executor: &mut E) -> Result<Outcome>
where
    E: Executor<Context: AsMut<Run<'r, D>>>,
{
    let run = executor.get_context().as_mut();
    let (grid_count, vars) = (run.arrays.grids(), &SmallVec::<u64, 16>::from(&*run.vars));
    let request = RunRequest { grid_count, vars, first_step: run.first_step, max_step_count: run.steps };
    let mut interpreter = PlanInterpreter::new(plan, executor, request);
    let outcome = interpreter.run()?;
    if !matches!(outcome, Outcome::Check(..)) {
        let Scheduler { executor, slots, scalars, .. } = &mut interpreter.scheduler;
        let run = executor.get_context().as_mut();
        for (var, bits) in run.vars.iter_mut().enumerate() {
            *bits = scalars.get_bits(Register(var)).expect("every var is known at the end of a run");
        }
        let mut grids = SmallVec::<_, 16>::from_iter(slots[..grid_count].iter().map(|it| it.get_array()));
        // SAFETY: all the executor's work on the arrays is done, or is in the run's stream.
        unsafe { run.arrays.deliver(&mut grids) }?;
    }
    Ok(outcome)
}

/// The arguments of a run that control flow depends on.
pub(crate) struct RunRequest<'a> {
    pub grid_count: usize,
    /// The initial bits of each var.
    pub vars: &'a [u64],
    pub first_step: i64,
    pub max_step_count: u64,
}

/// One run of a plan on an executor.
pub(crate) struct PlanInterpreter<'a, E> {
    scheduler: Scheduler<'a, E>,
    request: RunRequest<'a>,
    /// The condition of the `until` that the current step has passed.
    until_condition: Option<Register>,
    /// Whether the current step has skipped its output pass, speculating that its condition does not hold.
    has_skipped_outputs: bool,
    /// After a failed speculation, the step count at which the condition held.
    replay_end: Option<u64>,
    has_until_held: bool,
    is_cancelled: bool,
}

impl<'a, E: Executor> PlanInterpreter<'a, E> {
    #[inline]
    pub fn new(plan: &'a Plan, executor: &'a mut E, request: RunRequest<'a>) -> Self {
        Self {
            scheduler: Scheduler::new(plan, executor, request.grid_count, request.vars),
            request,
            until_condition: None,
            has_skipped_outputs: false,
            replay_end: None,
            has_until_held: false,
            is_cancelled: false,
        }
    }

    /// Runs the setup and the steps, and rolls back as often as needed.
    pub fn run(&mut self) -> Result<Outcome> {
        let mut result = self.run_actions(&self.scheduler.plan.setup).and_then(|()| self.run_steps());
        while let Err(halt) = result {
            let point = match halt {
                Halt::Failed(error) => return Err(error),
                Halt::Check(step_count, check) => {
                    self.scheduler.report_progress(step_count);
                    return Ok(Outcome::Check(step_count, check));
                }
                Halt::Until(step_count) => {
                    let point = std::mem::take(self.scheduler.rollback.find_target(step_count));
                    tracing::debug!(step_count, replayed = step_count - point.step_count, "`until` held");
                    (self.has_until_held, self.replay_end) =
                        (point.step_count == step_count, Some(step_count));
                    point
                }
                Halt::Cancelled => {
                    (self.has_until_held, self.is_cancelled) = (false, true);
                    std::mem::take(&mut self.scheduler.rollback.base)
                }
            };
            (self.until_condition, self.has_skipped_outputs) = (None, false);
            self.scheduler.roll_back(&point)?;
            result = self.run_steps();
        }
        self.scheduler.report_progress(self.scheduler.step_count);
        Ok(Outcome::after(self.scheduler.step_count, self.request.max_step_count, self.has_until_held))
    }

    fn run_steps(&mut self) -> Result<(), Halt> {
        while self.scheduler.step_count < self.request.max_step_count && !self.has_until_held {
            let scheduler = &mut self.scheduler;
            // A cancelled run whose last step skipped the outputs takes one more step for them.
            self.is_cancelled = self.is_cancelled || scheduler.executor.poll_cancellation()?;
            if self.is_cancelled && !scheduler.slots[..scheduler.grid_count].contains(&SlotState::Empty) {
                break;
            }
            if scheduler.is_idle() {
                scheduler.capture_base()?;
            }
            let Scheduler { plan, counters: start, step_count, .. } = *scheduler;
            self.run_actions(plan.first_step.as_ref().filter(|_| step_count == 0).unwrap_or(&plan.step))?;
            self.end_step(start)?;
        }
        self.scheduler.finish()
    }

    fn run_actions(&mut self, actions: &[Action]) -> Result<(), Halt> {
        for action in actions {
            match *action {
                Action::Compute(result, Formula::Given(given)) => {
                    let Scheduler { executor, scalars, step_count, .. } = &mut self.scheduler;
                    scalars.set(result, executor.get_context().get_given(given, *step_count));
                }
                Action::Compute(result, Formula::Primitive(op)) => self.scheduler.compute(result, op)?,
                Action::Compute(result, Formula::Gauge(slot, at)) => {
                    self.scheduler.probe(result, slot, at)?
                }
                Action::Pass(pass)
                    if self.scheduler.executor.is_output_pass(pass) && !self.needs_outputs()? => {}
                Action::Pass(pass) => self.scheduler.enqueue_pass(pass)?,
                Action::Move(ref moves) => {
                    moves.apply(&mut self.scheduler.slots, &mut self.scheduler.scalars.registers)
                }
                Action::Release(slot) => self.scheduler.slots[slot.0] = SlotState::Empty,
                Action::Repeat(count, ref body) => self.run_loop(count.into(), body)?,
                Action::Until(condition) => self.until_condition = Some(condition),
                Action::Check(failed, check) => self.scheduler.check(failed, check)?,
            }
            if self.scheduler.scalars.get_ops().len() >= E::MAX_DEFERRED_OPS {
                self.scheduler.flush()?;
            }
        }
        Ok(())
    }

    fn run_loop(&mut self, iteration_count: u64, body: &[Action]) -> Result<(), Halt> {
        for remaining_count in (0..iteration_count).rev() {
            let start = self.scheduler.counters;
            self.run_actions(body)?;
            let (scheduler, loop_id) = (&mut self.scheduler, Some(body.as_ptr().addr()));
            if scheduler.rollback.is_base_pinned && scheduler.executor.get_context().is_cancelled() {
                return Err(Halt::Cancelled);
            }
            if remaining_count > 0 {
                let barrier = scheduler.choose_barrier(loop_id, start, remaining_count, false)?;
                scheduler.run_barrier(barrier)?;
            }
        }
        Ok(())
    }

    /// Returns whether the current step's `until` condition holds, unless that is still unknown.
    fn get_until_value(&self) -> Option<bool> {
        self.until_condition.map_or(Some(false), |it| Some(self.scheduler.scalars.get_bits(it)? != 0))
    }

    /// Returns whether the current step has to run its output pass, because it may be the last.
    fn needs_outputs(&mut self) -> Result<bool, Halt> {
        // A slow step is too long to add after a cancellation.
        let (step_count, is_slow) =
            (self.scheduler.step_count + 1, self.scheduler.executor.is_slow(WorkUnit::Step));
        if step_count == self.request.max_step_count || self.is_cancelled || is_slow {
            return Ok(true);
        }
        if self.get_until_value().is_none() {
            self.has_skipped_outputs =
                self.scheduler.rollback.is_base_current && self.replay_end != Some(step_count);
            if !self.has_skipped_outputs {
                self.scheduler.synchronize()?;
            }
        }
        Ok(self.get_until_value() == Some(true))
    }

    /// Returns whether the step after the one that has just ended may join its group, before its condition is known.
    fn can_speculate(&self) -> bool {
        let Scheduler { ref rollback, step_count, .. } = self.scheduler;
        let step = step_count.saturating_add_signed(self.request.first_step);
        let is_allowed = match E::SPECULATION {
            SpeculationPolicy::Proportional => {
                rollback.speculated_step_count + 2 <= step / SPECULATION_DIVISOR
            }
            SpeculationPolicy::AllOrNothing => {
                step >= FIRST_SPECULATIVE_STEP && self.replay_end < Some(step_count)
            }
        };
        is_allowed && rollback.is_base_current
    }

    /// Ends the step that began at `start`: decides its `until`, or defers that.
    fn end_step(&mut self, start: Counters) -> Result<(), Halt> {
        self.scheduler.step_count += 1;
        let undecided = self.until_condition.filter(|_| self.get_until_value().is_none());
        let (can_speculate, scheduler) = (self.can_speculate(), &mut self.scheduler);
        let is_async = scheduler.executor.as_async().is_some();
        // A device decides `until` itself. Where launches split each step anyway, the next step's first reduction can
        // then join this step's last launch.
        let is_split = scheduler.counters.pass_count - start.pass_count > scheduler.group.len();
        let must_flush = !scheduler.plan.carries_grids
            || (undecided.is_some() && !can_speculate && !(is_async && is_split))
            || scheduler.is_base_stale();
        let barrier = match self.request.max_step_count - scheduler.step_count {
            _ if self.replay_end == Some(scheduler.step_count) => Barrier::Synchronize,
            0 => Barrier::Flush,
            remaining_count => scheduler.choose_barrier(None, start, remaining_count, must_flush)?,
        };
        if let Some(condition) = undecided.map(|register| scheduler.scalars.get(register)) {
            if std::mem::take(&mut self.has_skipped_outputs) || (barrier == Barrier::None && !is_split) {
                scheduler.speculate(condition);
            } else if is_async {
                scheduler.stop_device_if(condition);
            }
        }
        scheduler.run_barrier(barrier)?;
        (self.has_until_held, self.until_condition) = (self.get_until_value() == Some(true), None);
        Ok(())
    }
}
