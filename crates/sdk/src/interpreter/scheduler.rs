//! The state of a run, and when its work is launched: passes are enqueued, and scalar operations deferred, until
//! something needs their results or the executor asks for a launch.

use std::iter::once;

use halogrid_compiler::plan::{PassResult, Register, Slot};
use halogrid_compiler::{Plan, Primitive};
use halogrid_core::Type;

use super::executor::{Executor, IterationEnd, WorkUnit};
use super::fusion_group::{FusedPass, FusionGroup, PassKind, SlotState};
use super::halt::Halt;
use super::rollback::{RollbackLog, RollbackPoint};
use super::scalars::{DeferredOp, ScalarStore, ScalarValue};
use crate::{ArrayId, Result};

/// Running totals, whose differences describe one iteration of a loop.
#[derive(Clone, Copy, Default)]
pub(super) struct Counters {
    pub pass_count: usize,
    flush_count: usize,
}

/// What happens at the end of an iteration.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Barrier {
    None,
    Flush,
    Synchronize,
}

pub(super) struct Scheduler<'a, E> {
    pub plan: &'a Plan,
    pub executor: &'a mut E,
    /// The first `grid_count` slots are the grids, and the first `var_count` registers the vars.
    pub slots: Vec<SlotState>,
    pub grid_count: usize,
    pub scalars: ScalarStore<'a>,
    var_count: usize,
    pub group: FusionGroup<'a>,
    pub counters: Counters,
    pub rollback: RollbackLog,
    /// The steps that are enqueued or complete, and those that are reported as complete.
    pub step_count: u64,
    reported_step_count: u64,
    /// Whether the host has seen the outcome of every launch, and whether the device has evaluated any scalar.
    is_synchronized: bool,
    has_device_scalars: bool,
}

impl<'a, E: Executor> Scheduler<'a, E> {
    #[inline]
    pub fn new(plan: &'a Plan, executor: &'a mut E, grid_count: usize, vars: &[u64]) -> Self {
        // A parallel move uses the spare capacity for its temporaries.
        let mut slots = Vec::with_capacity(2 * plan.slots.len());
        slots.extend((0..grid_count).map(|grid| SlotState::Array(ArrayId(grid))));
        slots.resize(plan.slots.len(), SlotState::Empty);
        Self {
            plan,
            executor,
            slots,
            grid_count,
            scalars: ScalarStore::new(&plan.registers, vars),
            var_count: vars.len(),
            group: FusionGroup::new(plan),
            counters: Counters::default(),
            rollback: RollbackLog::default(),
            step_count: 0,
            reported_step_count: 0,
            is_synchronized: true,
            has_device_scalars: false,
        }
    }

    /// Assigns `primitive` to `result`. A device without `f64` leaves operations on that type to the host.
    pub fn compute(&mut self, result: Register, primitive: Primitive<Register>) -> Result<(), Halt> {
        let is_f64 = |register: Register| self.plan.registers[register.0] == Type::F64;
        if self.executor.as_async().is_some_and(|device| !device.supports_f64())
            && primitive.operands().any(|operand| self.scalars.get_bits(operand).is_none())
            && primitive.operands().chain([result]).any(is_f64)
        {
            self.synchronize()?;
        }
        self.scalars.compute(result, primitive);
        Ok(())
    }

    /// Assigns the cell at `index` in `slot` to `result`. A probe of a pending result joins the group if it can.
    pub fn probe(&mut self, result: Register, slot: Slot, index: [Register; 2]) -> Result<(), Halt> {
        let is_known = index.iter().all(|&register| self.scalars.get_bits(register).is_some());
        let (is_pending, is_async) = (self.slots[slot.0].is_pending(), self.executor.as_async().is_some());
        if is_pending && is_known && self.try_enqueue(PassKind::PointProbe(slot), once(slot), index) {
            self.scalars.defer(Some(result), DeferredOp::Reduction);
            return Ok(());
        }
        if is_pending || !(is_known || is_async) {
            self.flush()?;
        }
        let (array, element) = (self.slots[slot.0].get_array(), self.plan.slots[slot.0].element);
        let index = index.map(|register| self.scalars.get(register));
        if is_async {
            self.scalars.defer(Some(result), DeferredOp::Load(array, element, index));
        } else {
            let index = index.map(|value| value.get_bits().expect("the flush evaluated the index") as i64);
            self.scalars.set(result, self.executor.read_cell(array, index)?);
        }
        Ok(())
    }

    /// Ends the run with the program's check at the index `check` if the register `failed` is true.
    pub fn check(&mut self, failed: Register, check: u32) -> Result<(), Halt> {
        match self.scalars.get(failed) {
            ScalarValue::Known(0) => {}
            ScalarValue::Known(_) => {
                // An earlier deferred check or `until` takes precedence.
                self.synchronize()?;
                return Err(Halt::Check(self.step_count, check));
            }
            failed => self.scalars.defer(None, DeferredOp::Check(failed, self.step_count, check)),
        }
        Ok(())
    }

    /// Has the run roll back to its base if the unknown `condition` of the step that has just ended holds.
    pub fn speculate(&mut self, condition: ScalarValue) {
        if self.rollback.speculated_step_count == 0 {
            self.rollback.targets.push(self.rollback.base.clone());
        }
        self.rollback.speculated_step_count += 1;
        self.scalars.defer(None, DeferredOp::Until(condition, self.step_count, Vec::new()));
    }

    /// Has the device stop after the step that has just ended if its unknown `condition` holds.
    pub fn stop_device_if(&mut self, condition: ScalarValue) {
        let values = (0..self.var_count).map(|var| self.scalars.get_typed(Register(var))).collect();
        self.scalars.defer(None, DeferredOp::Until(condition, self.step_count, values));
        let vars = (0..self.var_count).map(ScalarValue::Device).collect();
        let grids = self.slots[..self.grid_count].into();
        self.rollback.targets.push(RollbackPoint { step_count: self.step_count, grids, vars });
        self.rollback.is_group_closed = true;
    }

    /// Adds the plan's pass with this `index` to the group, after a flush if it cannot join it.
    pub fn enqueue_pass(&mut self, index: usize) -> Result<(), Halt> {
        let pass = &self.plan.passes[index];
        if self.rollback.is_group_closed && !pass.results.is_empty() {
            self.flush()?;
        }
        // A flush leaves nothing for the pass to wait for, so this loops at most once.
        while !self.try_enqueue(PassKind::Plan(index), pass.reads(), pass.scalars()) {
            self.flush()?;
        }
        for &(field, slot) in &pass.results {
            self.slots[slot.0] = SlotState::Pending(PassResult { position: self.group.len() - 1, field });
        }
        pass.reductions.iter().for_each(|it| self.scalars.defer(Some(it.result), DeferredOp::Reduction));
        Ok(())
    }

    /// Adds the pass `kind`, which reads `slots` and `registers`, to the group, and returns whether it could.
    fn try_enqueue(
        &mut self,
        kind: PassKind,
        slots: impl Iterator<Item = Slot>,
        registers: impl IntoIterator<Item = Register>,
    ) -> bool {
        let inputs = slots.map(|slot| self.slots[slot.0]);
        let scalars = registers.into_iter().map(|register| self.scalars.get(register));
        let can_fuse =
            |group: &FusionGroup, pass: FusedPass| self.executor.can_fuse(group, pass, &self.slots);
        let pass = self.group.try_append(kind, inputs, scalars, can_fuse);
        self.counters.pass_count += usize::from(pass.is_some());
        pass.map(|pass| self.executor.enqueue(pass)).is_some()
    }

    /// Chooses what follows the iteration of `loop_id` that began at `start`, when `remaining_count` more are to come.
    pub fn choose_barrier(
        &mut self,
        loop_id: Option<usize>,
        start: Counters,
        remaining_count: u64,
        must_flush: bool,
    ) -> Result<Barrier> {
        let pass_count = self.counters.pass_count - start.pass_count;
        let remaining_pass_count = remaining_count.saturating_mul(pass_count as u64);
        let end = IterationEnd { loop_id, step_count: self.step_count, pass_count, remaining_pass_count };
        let should_flush = must_flush
            || self.scalars.get_ops().len() >= E::MAX_DEFERRED_OPS / 4
            || (!self.group.is_empty() && self.executor.should_flush(&self.group, end));
        // A synchronization waits for an iteration that launches anyway, so that it adds no new shape of group.
        let has_launch =
            should_flush || self.group.is_empty() || self.counters.flush_count > start.flush_count;
        let is_batch_full = self.executor.as_async().map_or(Ok(false), |device| device.is_batch_full())?;
        Ok(match should_flush {
            _ if is_batch_full && has_launch => Barrier::Synchronize,
            true => Barrier::Flush,
            false => Barrier::None,
        })
    }

    pub fn run_barrier(&mut self, barrier: Barrier) -> Result<(), Halt> {
        match barrier {
            Barrier::None => Ok(()),
            Barrier::Flush => self.flush(),
            Barrier::Synchronize => self.synchronize(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.group.is_empty() && self.scalars.get_ops().is_empty()
    }

    /// Launches the group, then evaluates or launches the deferred scalar operations.
    pub fn flush(&mut self) -> Result<(), Halt> {
        if self.is_idle() {
            return Ok(());
        }
        let mut accumulators = Vec::new();
        if !self.group.is_empty() {
            self.retain_live_states();
            accumulators = self.executor.launch(&mut self.group)?;
            let states = self.slots.iter_mut().chain(self.rollback.list_retained_grids().flatten());
            states.for_each(|state| self.group.resolve(state));
            self.group.clear();
        }
        self.rollback.record_launch();
        self.counters.flush_count += 1;
        let has_ops = !self.scalars.get_ops().is_empty();
        match self.executor.as_async() {
            Some(device) if has_ops => {
                device.launch_scalar_ops(&self.scalars)?;
                self.scalars.move_to_device();
                (self.is_synchronized, self.has_device_scalars) = (false, true);
            }
            Some(_) => self.is_synchronized = false,
            None => self.scalars.evaluate_ops(&accumulators).map(|()| self.commit())?,
        }
        Ok(())
    }

    /// Tells the group which of its results, and which arrays, are read after its launch.
    fn retain_live_states(&mut self) {
        let (group, rollback) = (&mut self.group, &mut self.rollback);
        rollback.is_base_pinned |= rollback.is_base_current && self.executor.is_slow(WorkUnit::Group);
        group.is_interruptible = rollback.is_base_pinned;
        group.preserves_rollback_point = rollback.is_base_pinned || rollback.speculated_step_count > 0;
        for states in once(&mut self.slots[..]).chain(rollback.list_retained_grids()) {
            states.iter().enumerate().for_each(|(slot, &state)| group.retain(Slot(slot), state));
        }
        for op in self.scalars.get_ops() {
            if let DeferredOp::Load(array, ..) = *op {
                group.retain_array(SlotState::Array(array));
            }
        }
    }

    /// Flushes, and blocks until the host knows every scalar and whether the run has stopped.
    pub fn synchronize(&mut self) -> Result<(), Halt> {
        self.flush()?;
        let Some(device) = self.executor.as_async() else { return Ok(()) };
        let (registers, halt) = device.synchronize(self.step_count)?;
        self.is_synchronized = true;
        if let Some(Halt::Until(step_count)) = halt {
            self.rollback.find_target(step_count).vars.iter_mut().for_each(|value| value.resolve(&registers));
        }
        halt.map_or(Ok(()), Err)?;
        self.scalars.registers.iter_mut().for_each(|value| value.resolve(&registers));
        self.commit();
        Ok(())
    }

    /// Flushes, and synchronizes if the device may hold a var or may have stopped.
    pub fn finish(&mut self) -> Result<(), Halt> {
        self.flush()?;
        if self.has_device_scalars && !self.is_synchronized { self.synchronize() } else { Ok(()) }
    }

    /// Records that no launch so far has stopped the run.
    fn commit(&mut self) {
        self.rollback.commit();
        if !self.rollback.is_base_pinned {
            self.report_progress(self.step_count);
        }
    }

    /// Reports the run's first `step_count` steps as complete.
    pub fn report_progress(&mut self, step_count: u64) {
        if step_count > self.reported_step_count {
            self.executor.add_progress(step_count - self.reported_step_count);
            self.reported_step_count = step_count;
        }
    }

    /// Makes the current step boundary the base, and pins it if steps are slow.
    pub fn capture_base(&mut self) -> Result<(), Halt> {
        // Launches within a step overwrite the device's registers, so a pinned base holds its vars on the host.
        let is_slow = self.executor.is_slow(WorkUnit::Step);
        if is_slow && !self.is_synchronized {
            self.synchronize()?;
        }
        let base = &mut self.rollback.base;
        base.step_count = self.step_count;
        base.grids = self.slots[..self.grid_count].into();
        base.vars = self.scalars.registers[..self.var_count].into();
        (self.rollback.is_base_current, self.rollback.is_base_pinned) = (true, is_slow);
        if self.is_synchronized {
            self.report_progress(self.step_count);
        }
        Ok(())
    }

    /// Returns whether a cancellation would wait too long, or lose too much, unless a new base is captured now.
    pub fn is_base_stale(&self) -> bool {
        let is_slow = || self.executor.is_slow(WorkUnit::Step) || self.executor.is_slow(WorkUnit::Group);
        !self.rollback.is_base_current && (self.rollback.is_base_pinned || is_slow())
    }

    /// Makes `point` the current state, and drops whatever has been enqueued or computed since.
    pub fn roll_back(&mut self, point: &RollbackPoint) -> Result<()> {
        self.slots.fill(SlotState::Empty);
        self.slots[..self.grid_count].copy_from_slice(&point.grids);
        self.scalars.roll_back(&point.vars);
        self.group.clear();
        (self.rollback, self.step_count, self.is_synchronized) =
            (RollbackLog::default(), point.step_count, true);
        self.executor.discard()
    }
}
