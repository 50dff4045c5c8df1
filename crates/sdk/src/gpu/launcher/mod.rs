//! Launches what the executor lowers, and bounds how far the host runs ahead of the device.

mod dispatch;
mod packing;
mod subdomain;
mod throttle;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use halogrid_compiler::gpu::{
    ArrayAccess, Buffer, DeferredScalarOps, DeviceAccumulator, FusionGroup, MAX_ACCESS_BYTES, StripKernel,
    StripShape, TileKernel,
};
use halogrid_compiler::plan::{Given, SlotInfo};
use throttle::Throttle;

use super::executor::{Arguments, GpuExecutor, LaunchQueue};
use super::group_kernels::LaunchGrid;
use super::heuristics::AspectRatio;
use super::tuning::Tuning;
use super::{Compiled, Gpu};
use crate::interpreter::{PlanInterpreter, RunContext, RunRequest, interpret};
use crate::parts::{Subdomain, conduct, plans_agree};
use crate::{ArrayId, Outcome, Place, ReductionAccumulator, Result, Run, Shape, Size};

/// A temporary buffer's kind and whether it is written, its capacity in words, and its location.
type Temporary<'r, B> = ((Buffer, bool), usize, Place<'r, B>);

struct Launcher<'a, 'r, G: Gpu> {
    device: &'a G,
    compiled: &'a Compiled<G>,
    tuning: Tuning,
    run: &'a mut Run<'r, G>,
    /// The buffers besides the run's arrays. Each is allocated when a kernel first binds it.
    scalar_buffer: Option<Place<'r, G::Buffer>>,
    accumulator_buffer: Option<Place<'r, G::Buffer>>,
    temporaries: Vec<Temporary<'r, G::Buffer>>,
    throttle: Throttle,
    compile_time: Duration,
    /// The time limit, if this run is an autotuning benchmark.
    benchmark_duration: Option<Duration>,
    completed_step_count: u64,
}

/// Executes `run` with `tuning`. The device may still be busy when this returns.
pub(super) fn execute_run<G: Gpu>(
    device: &G,
    compiled: &Compiled<G>,
    tuning: Tuning,
    run: &mut Run<G>,
) -> Result<Outcome> {
    let is_split = run.subdomain.as_ref().map(|subdomain| subdomain.is_split);
    let plans_agree = plans_agree(&compiled.interpreted_plan, run)?;
    let windowed = is_split.map(|is_split| compiled.get_windowed(is_split, plans_agree));
    let compiled = windowed.as_deref().unwrap_or(compiled);
    let mut launcher = Launcher::new(device, compiled, tuning, run, None);
    let (plan, executor) =
        (&compiled.interpreted_plan, &mut GpuExecutor::new(compiled, device.target(), tuning, &mut launcher));
    let outcome = if is_split.is_some() { conduct(plan, executor) } else { interpret(plan, executor) };
    launcher.run.report_compiling(launcher.compile_time);
    outcome
}

/// Measures the steps per second of `tuning` for about `duration`. Reads the data of `run`, and writes only scratch arrays.
pub(super) fn measure_step_rate<G: Gpu>(
    device: &G,
    compiled: &Compiled<G>,
    tuning: Tuning,
    run: &mut Run<G>,
    duration: Duration,
) -> Result<f64> {
    let vars = run.vars.to_vec();
    let request = RunRequest {
        grid_count: run.arrays.grids(),
        vars: &vars,
        first_step: run.first_step,
        max_step_count: u64::MAX,
    };
    let mut launcher = Launcher::new(device, compiled, tuning, run, Some(duration));
    let mut executor = GpuExecutor::new(compiled, device.target(), tuning, &mut launcher);
    PlanInterpreter::new(&compiled.interpreted_plan, &mut executor, request).run()?;
    launcher.synchronize()?;
    Ok(launcher.completed_step_count as f64 / launcher.throttle.elapsed.as_secs_f64())
}

/// Returns the shape of `word_count` contiguous words.
fn to_linear_shape(word_count: usize) -> Shape {
    Shape { row_bytes: 4 * word_count, rows: 1 }
}

impl<'a, 'r, G: Gpu> Launcher<'a, 'r, G> {
    fn new(
        device: &'a G,
        compiled: &'a Compiled<G>,
        tuning: Tuning,
        run: &'a mut Run<'r, G>,
        benchmark_duration: Option<Duration>,
    ) -> Self {
        Self {
            device,
            compiled,
            tuning,
            run,
            scalar_buffer: None,
            accumulator_buffer: None,
            temporaries: Vec::new(),
            throttle: Throttle::new(Instant::now(), device.is_processor()),
            compile_time: Duration::ZERO,
            benchmark_duration,
            completed_step_count: 0,
        }
    }

    /// Calls `compile` while the device is idle, so that compile time is separate from execution time.
    fn time_compilation(&mut self, compile: impl FnOnce() -> Result<()>) -> Result<()> {
        self.device.synchronise(self.run.stream)?;
        let start = Instant::now();
        compile()?;
        self.compile_time += start.elapsed();
        self.throttle.exclude_idle_time(start.elapsed());
        Ok(())
    }

    /// Returns whether `arguments` are aligned for the vector accesses of strips of this `shape`.
    fn is_aligned(&self, group: &FusionGroup, arguments: &Arguments, shape: StripShape) -> bool {
        let arrays = group.arrays.iter().zip(&arguments.arrays);
        arrays.filter(|(parameter, _)| parameter.access != ArrayAccess::Table).all(|(parameter, &array)| {
            let place = self.run.arrays.get(array).place;
            let alignment =
                if group.is_bit_sliced { MAX_ACCESS_BYTES } else { shape.access_bytes(parameter.element) };
            (self.get_origin(parameter, place) | place.pitch).is_multiple_of(alignment)
                && self.device.is_aligned(place.buffer)
        })
    }

    /// Blocks until the device is idle, and returns the first `word_count` words of `source`, if there is one.
    fn download_words(&self, source: Option<Place<G::Buffer>>, word_count: usize) -> Result<Vec<u32>> {
        let (mut words, shape) = (vec![0u32; source.map_or(0, |_| word_count)], to_linear_shape(word_count));
        // SAFETY: `words` and `source` both hold `shape`, and the stream is synchronized even after an error.
        let queued = source.map_or(Ok(()), |source| unsafe {
            self.device.download(self.run.stream, words.as_mut_ptr().cast(), shape.row_bytes, source, shape)
        });
        queued.and(self.device.synchronise(self.run.stream)).map(|()| words)
    }
}

impl<'r, G: Gpu> AsMut<Run<'r, G>> for Launcher<'_, 'r, G> {
    fn as_mut(&mut self) -> &mut Run<'r, G> {
        self.run
    }
}

impl<G: Gpu> RunContext for Launcher<'_, '_, G> {
    fn get_given(&self, given: Given, step_count: u64) -> u64 {
        self.run.given(given, step_count)
    }

    fn allocate_array(&mut self, slot: SlotInfo, is_live: impl Fn(ArrayId) -> bool) -> Result<ArrayId> {
        // A benchmark writes none of the caller's arrays, and a kernel cannot read a buffer's halo while it writes the interior.
        let (grids, is_benchmark) = (self.compiled.program.grids(), self.benchmark_duration.is_some());
        let is_read_only =
            |id: ArrayId| grids.get(id.0).is_some_and(|grid| is_benchmark || grid.boundary.uses_halo());
        self.run.arrays.allocate(slot, |id| is_read_only(id) || is_live(id))
    }

    fn read_cell(&self, array: ArrayId, index: [i64; 2]) -> Result<u64> {
        self.run.read_cell(array, index)
    }

    fn is_cancelled(&self) -> bool {
        self.run.is_cancelled() || self.benchmark_duration.is_some_and(|limit| self.throttle.elapsed >= limit)
    }

    fn add_progress(&mut self, step_count: u64) {
        self.completed_step_count += step_count;
        if self.benchmark_duration.is_none() {
            self.run.advance(step_count);
        }
    }
}

impl<G: Gpu> LaunchQueue for Launcher<'_, '_, G> {
    fn get_size(&self) -> Size {
        let ([left, right, top, bottom], Size { nx, ny }) = (self.get_halo_widths(), self.run.size);
        Size::new(nx.strict_add_signed(left + right), ny.strict_add_signed(top + bottom))
    }

    fn is_slow(&self, cost: u64) -> bool {
        self.benchmark_duration.is_none()
            && self.throttle.estimate_slice_count(cost as f64 * self.get_size().cells() as f64) > 1.0
    }

    fn launch_group(
        &mut self,
        group: &FusionGroup,
        arguments: &Arguments,
        is_interruptible: bool,
    ) -> Result<ControlFlow<()>> {
        let (device, Compiled { plan, flags, .. }, size) = (self.device, self.compiled, self.get_size());
        let (target, is_exact) = (device.target(), flags.deterministic);
        let kernels = self.compiled.get_group_kernels(target, self.tuning, group);
        let tiles = kernels.get_tiles(plan, group, target, AspectRatio::classify(size));
        let interior = kernels.find_interior(target, tiles, size, self.get_pending_halo_widths());
        let tile_grid = tiles.compute_grid(size, interior.as_ref());
        let strips = interior.as_ref().and(kernels.strips.as_ref()).map(|strips| {
            let shape =
                StripShape { aligned: self.is_aligned(group, arguments, strips.shape), ..strips.shape };
            (&strips.kernels[usize::from(shape.aligned)], shape)
        });

        let needs_tiles = tile_grid.group_count > 0 && tiles.kernel.get().is_none();
        let missing_strips = strips.filter(|(kernel, _)| kernel.get().is_none());
        if needs_tiles || missing_strips.is_some() {
            self.time_compilation(|| {
                std::thread::scope(|scope| {
                    let strip_thread = missing_strips.map(|(kernel, shape)| {
                        let generate =
                            move || StripKernel::new(plan, group).generate(target, shape, is_exact);
                        scope.spawn(move || kernel.load(device, *flags, generate).map(drop))
                    });
                    if needs_tiles {
                        let generate =
                            || TileKernel::new(plan, group).generate(target, tiles.shape, is_exact);
                        tiles.kernel.load(device, *flags, generate)?;
                    }
                    strip_thread.map_or(Ok(()), |thread| {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    })
                })
            })?;
        }

        let cell_cost = group.passes.iter().map(|fused| self.compiled.costs[fused.pass]).sum::<u64>() as f64;
        let interior_cells =
            interior.as_ref().map_or(0, |interior| tiles.count_cells(interior).min(size.cells()));
        if let Some((interior, kernel)) = interior.zip(strips.and_then(|(kernel, _)| kernel.get())) {
            let grid = kernels.compute_strip_grid(target, tiles, &interior, size, kernel.resources);
            let cost = cell_cost * interior_cells as f64;
            if self.dispatch(kernel, &grid, &group.arrays, arguments, cost, is_interruptible)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.run.subdomain.iter_mut().try_for_each(Subdomain::finish_exchange)?;
        self.throttle.record_launch();
        let cost = cell_cost * (size.cells() - interior_cells) as f64;
        match tiles.kernel.get().filter(|_| tile_grid.group_count > 0) {
            Some(kernel) => {
                self.dispatch(kernel, &tile_grid, &group.arrays, arguments, cost, is_interruptible)
            }
            None => Ok(ControlFlow::Continue(())),
        }
    }

    fn launch_scalar_ops(&mut self, ops: &DeferredScalarOps, arguments: &Arguments) -> Result<()> {
        let (device, flags, kernel) =
            (self.device, self.compiled.flags, self.compiled.get_scalar_kernel(ops));
        if kernel.get().is_none() {
            self.time_compilation(|| kernel.load(device, flags, || ops.generate(device.target())).map(drop))?;
        }
        self.throttle.record_launch();
        let kernel = kernel.get().expect("the scalar kernel is loaded");
        self.dispatch(kernel, &LaunchGrid::SINGLE_GROUP, &ops.arrays, arguments, 0.0, false).map(drop)
    }

    fn is_batch_full(&mut self) -> Result<bool> {
        Ok(self.throttle.record_iteration())
    }

    fn synchronize(&mut self) -> Result<Vec<u32>> {
        let words = self.download_words(self.scalar_buffer, self.compiled.count_scalar_words())?;
        tracing::debug!("waited for the device");
        self.throttle.finish_batch(Instant::now());
        Ok(words)
    }

    fn clear_scalars(&mut self) -> Result<()> {
        let shape = to_linear_shape(self.compiled.count_scalar_words());
        // SAFETY: the run owns the buffer, which holds `shape`.
        self.scalar_buffer.map_or(Ok(()), |place| unsafe { self.device.zero(self.run.stream, place, shape) })
    }

    fn get_subdomain(&self) -> Option<&Subdomain> {
        self.run.subdomain.as_ref()
    }

    fn take_accumulators(&mut self, accumulators: &[DeviceAccumulator]) -> Result<Vec<ReductionAccumulator>> {
        self.download_accumulators(accumulators)
    }
}
