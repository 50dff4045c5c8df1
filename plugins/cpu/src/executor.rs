//! The interpreter's executor for the CPU. It lowers each pass to tasks as it is enqueued, so that the planner can
//! estimate whether a longer fusion group would be faster.
//!
//! A subdomain is a window: positions and boundary rules stay those of the whole domain, and only the tiles and the
//! arrays' addresses differ.

use std::sync::Arc;
use std::time::Instant;

use halogrid_core::{Boundary, Role};
use halogrid_sdk::interpreter::{
    Executor, FusedPass, FusionGroup, Halt, IterationEnd, PassKind, SlotState, WorkUnit, interpret,
};
use halogrid_sdk::parts::conduct;
use halogrid_sdk::{ArrayId, Error, Outcome, ReductionAccumulator, Result, Run};

use crate::array_view::{ArrayView, to_stored_bits};
use crate::compiled::Compiled;
use crate::gather_copies::GatherCopies;
use crate::sweep::{
    BoundaryCondition, COLUMN_ALIGNMENT, CachedSchedule, Cost, DeferredBorders, FusionPlanner, Span,
    StageCode, TaskGraph, Tuner, subtract_area,
};
use crate::{CpuDevice, frame};

/// A shorter run gains less from bit slicing than a separate sweep for its first step costs.
const MIN_BIT_SLICED_STEPS: u64 = 16;

struct CpuExecutor<'a, 'r> {
    device: &'a CpuDevice,
    compiled: &'a Compiled,
    run: &'a mut Run<'r, CpuDevice>,
    graph: Box<TaskGraph<'a>>,
    planner: FusionPlanner<'a>,
    borders: DeferredBorders,
    gather_copies: GatherCopies,
    /// The error of an enqueued pass, which the next launch returns.
    deferred_error: Option<Error>,
    has_slow_steps: bool,
    /// Whether a rollback point has made the run lease a second copy of the states.
    has_second_copy: bool,
}

/// Runs the steps of `run` with `compiled`, and blocks until they are done.
pub(crate) fn run_steps(
    device: &CpuDevice,
    compiled: &Compiled,
    run: &mut Run<CpuDevice>,
) -> Result<Outcome> {
    let tuner = compiled
        .tuning
        .as_ref()
        .map(|(limit, tuners)| tuners.lock().get(&run.size).map_or(Tuner::new(*limit), Tuner::resume));
    let planner = FusionPlanner::new(&device.settings, tuner);
    let mut executor = CpuExecutor {
        device,
        compiled,
        graph: TaskGraph::new(run.size, compiled.deterministic),
        has_slow_steps: planner.estimate_latency(compiled.estimate_step_work(run.size)) > 1.0,
        planner,
        borders: DeferredBorders::default(),
        gather_copies: GatherCopies::default(),
        deferred_error: None,
        has_second_copy: false,
        run,
    };
    let outcome = match &executor.run.subdomain {
        Some(subdomain) => {
            executor.graph.set_subdomain(subdomain);
            conduct(&compiled.plan, &mut executor)
        }
        None => interpret(&compiled.plan, &mut executor),
    };
    if let Some(((_, tuners), tuner)) = compiled.tuning.as_ref().zip(executor.planner.tuner) {
        tuners.lock().insert(executor.run.size, tuner);
    }
    executor.graph.recycle();
    outcome
}

impl<'a> CpuExecutor<'a, '_> {
    fn get_view(&self, array: ArrayId) -> ArrayView {
        let view = ArrayView::new(self.run.arrays.get(array), self.run.arrays.is_writable(array));
        let subdomain = self.run.subdomain.as_ref().filter(|_| !self.run.arrays.is_table(array));
        subdomain.map_or(view, |subdomain| view.in_domain(subdomain))
    }

    /// Returns the view through which kernels gather from `array`.
    fn get_gather_view(&mut self, array: ArrayId) -> ArrayView {
        let source = self.get_view(array);
        let view = self.gather_copies.get_view(&self.run.arrays, array, source, self.device.settings.path);
        view.map_err(|error| self.deferred_error = Some(error)).unwrap_or(source)
    }

    /// Returns whether a state is in the application's memory, so that a result anywhere else has to be copied back.
    fn has_external_state(&self) -> bool {
        let mut grids = self.run.arrays.program().grids().iter().enumerate();
        grids.any(|(index, grid)| {
            grid.role == Role::State && self.run.arrays.get(ArrayId(index)).place.buffer.is_external()
        })
    }

    fn get_cost(&self, kind: PassKind) -> &'a Cost {
        if let PassKind::Plan(index) = kind { &self.compiled.costs[index] } else { &self.compiled.probe_cost }
    }

    /// Adds a field that reads `input` at the offset `base`, with `boundary` outside the domain.
    fn add_source(&mut self, input: SlotState, base: [i32; 2], boundary: Option<BoundaryCondition>) {
        match input {
            SlotState::Pending(result) => self.graph.add_fused_source(result, boundary),
            _ => self.graph.add_array_source(self.get_view(input.get_array()), base, boundary),
        }
    }

    /// Computes the graph on its area. With `is_interruptible`, cancellation stops it with undefined results.
    fn sweep(&mut self, is_interruptible: bool) -> Result<Vec<ReductionAccumulator>> {
        let (graph, load_balancer) = (&*self.graph, &self.device.load_balancer);
        let create_schedule = || {
            let mut tiling = self.planner.select_tiling(graph);
            tiling.balance_rows(&mut load_balancer.lock());
            CachedSchedule::new(graph, tiling)
        };
        let schedule = if self.planner.should_cache_schedule(graph) {
            // SAFETY: the graph's code and the cached schedules are the same program's.
            unsafe { self.compiled.schedules.get(graph, load_balancer, create_schedule) }?
        } else {
            Arc::new(create_schedule()?)
        };
        self.planner.reset();
        let lease = |bytes: usize| {
            self.run.arrays.scratch(bytes / 4).map(|place| place.buffer.start().wrapping_add(place.offset))
        };
        self.borders.allocate(&schedule, lease)?;
        let is_cancelled = self.run.cancellation();
        let should_stop = move || is_interruptible && is_cancelled();
        // SAFETY: the graph's arrays are the run's, and it stores to none that it gathers from.
        unsafe {
            schedule.sweep(&graph.words, &self.borders, (&self.device.workers, load_balancer), should_stop)
        }
    }

    /// Computes the graph on the subdomain's interior while the halo exchange is in flight, and then around it.
    fn sweep_subdomain(&mut self) -> Result<Vec<ReductionAccumulator>> {
        let subdomain = self.run.subdomain.as_ref().expect("the run has a subdomain");
        let area = subdomain.get_compute_area().map(Span::from);
        let mut interior = subdomain.get_interior().map(|interior| interior.map(Span::from));
        if let Some([columns, _]) = interior.as_mut().filter(|_| subdomain.is_split[0]) {
            *columns = columns.align_inward(COLUMN_ALIGNMENT);
        }
        self.graph.set_subdomain(subdomain);
        let mut accumulators = self.graph.create_accumulators();
        let mut sweep_area = |executor: &mut Self, area| {
            executor.graph.area = area;
            let partials = executor.sweep(false)?;
            accumulators
                .iter_mut()
                .zip(&partials)
                .for_each(|(accumulator, partial)| accumulator.merge(partial));
            Result::<()>::Ok(())
        };
        let interior = interior.filter(|interior| !interior.iter().any(|span| span.is_empty()));
        interior.map_or(Ok(()), |interior| sweep_area(self, interior))?;
        self.run.subdomain.iter_mut().try_for_each(|subdomain| subdomain.finish_exchange())?;
        match interior {
            Some(interior) => subtract_area(interior, area).try_for_each(|side| sweep_area(self, side))?,
            None => sweep_area(self, area)?,
        }
        self.graph.area = self.graph.own;
        Ok(accumulators)
    }
}

impl<'r> Executor for CpuExecutor<'_, 'r> {
    type Context = Run<'r, CpuDevice>;

    fn get_context(&mut self) -> &mut Self::Context {
        self.run
    }

    fn can_fuse(&self, _: &FusionGroup, fused: FusedPass, _: &[SlotState]) -> bool {
        let cost = self.get_cost(fused.kind);
        self.graph.supports(fused.wrap_modes, cost, self.run.subdomain.is_some())
            && !self.planner.is_full(&self.graph, cost)
    }

    fn enqueue(&mut self, fused: FusedPass) {
        self.graph.begin_pass(fused.wrap_modes, self.get_cost(fused.kind));
        let (mut inputs, mut scalars) = (fused.inputs.iter().copied(), fused.scalars.iter());
        let mut next_input = || inputs.next().expect("the pass has a state for each slot");
        let mut next_bits =
            || scalars.next().and_then(|value| value.get_bits()).expect("the host knows each scalar");
        if let PassKind::PointProbe(_) = fused.kind {
            self.add_source(next_input(), [0, 0], None);
            return self.graph.add_probe([next_bits() as i64, next_bits() as i64]);
        }
        for field in &fused.pass.fields {
            let Some(source) = field.source else {
                self.graph.add_computed_field(field.element);
                continue;
            };
            let boundary = (source.boundary != Boundary::NONE).then(|| BoundaryCondition {
                rules: source.boundary.map(|_| to_stored_bits(field.element, next_bits())),
                halo: source.boundary.uses_halo().then(|| self.get_view(ArrayId(source.grid))),
            });
            self.add_source(next_input(), source.base, boundary);
        }
        for stage in &fused.pass.stages {
            let (first_word, mut table_bytes) = (self.graph.words.len(), 0);
            for _ in &stage.tables {
                let ArrayView { origin, pitch, size: [width, height], .. } =
                    self.get_gather_view(next_input().get_array());
                table_bytes = table_bytes.max(pitch * height as usize);
                self.graph.words.extend([
                    frame::to_word(origin),
                    pitch as u64,
                    width as u64 - 1,
                    height as u64 - 1,
                ]);
            }
            self.graph.words.extend(stage.uniforms.iter().map(|_| next_bits()));
            let get_code = |kernel| self.compiled.get_code(kernel, table_bytes);
            let interior = stage.interior.map(|(kernel, margin)| (get_code(kernel), margin.into()));
            self.graph.add_stage(stage, StageCode { general: get_code(stage.kernel), interior }, first_word);
        }
        self.graph.end_pass(fused.pass);
    }

    fn should_flush(&mut self, group: &FusionGroup, end: IterationEnd) -> bool {
        if let Some(loop_id) = end.loop_id {
            return self.planner.should_flush(&self.graph, loop_id);
        }
        let isolates_first_step = end.step_count == 1
            && self.run.steps >= MIN_BIT_SLICED_STEPS
            && self.compiled.is_bit_sliced_after_first_step();
        // A separate sweep for the last few passes would cost more than it saved.
        isolates_first_step
            || (end.remaining_pass_count > group.len() as u64 / 2
                && self.planner.should_flush(&self.graph, 0))
    }

    fn launch(&mut self, group: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt> {
        self.deferred_error.take().map_or(Ok(()), Err)?;
        // Once there is a second copy of the states, the borders of an in-place update would only be a third.
        let in_place = (group.preserves_rollback_point || !self.has_second_copy)
            && (self.planner.should_store_in_place(&self.graph) || self.has_external_state());
        self.has_second_copy |= group.preserves_rollback_point;
        group.allocate_results(self.run, in_place)?;
        for (result, array) in group.list_stores() {
            self.gather_copies.invalidate(array);
            self.graph.add_store(result, self.get_view(array));
        }
        let accumulators = if self.run.subdomain.is_some() {
            self.sweep_subdomain()
        } else {
            self.sweep(group.is_interruptible)
        }?;
        if group.is_interruptible && self.run.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        // SAFETY: the sweep is over, and its arrays are the run's.
        unsafe { self.borders.write_back(&self.device.workers) };
        self.graph.clear();
        Ok(accumulators)
    }

    fn discard(&mut self) -> Result<()> {
        self.borders = DeferredBorders::default();
        self.graph.clear();
        self.planner.reset();
        Ok(())
    }

    fn is_slow(&self, work: WorkUnit) -> bool {
        match work {
            WorkUnit::Step => self.has_slow_steps,
            WorkUnit::Group => self.planner.exceeds_latency(&self.graph),
        }
    }

    fn is_output_pass(&self, pass: usize) -> bool {
        self.compiled.output_passes.contains(&pass)
    }

    fn add_progress(&mut self, step_count: u64) {
        self.run.advance(step_count);
        self.planner.tuner.iter_mut().for_each(|tuner| tuner.record_steps(step_count, Instant::now()));
    }
}
