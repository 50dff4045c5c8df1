//! Formats the output of `halogrid emit`: the plan, and the steady-state kernels of a long run on a large domain.
//! A dry run of the plan finds those kernels.

use std::ops::ControlFlow;

use halogrid_compiler::gpu::{
    ArrayAccess, CELLS_PER_WORD, DeferredScalarOps, FusionGroup, KernelSource, StripKernel, Target,
    TileKernel,
};
use halogrid_compiler::plan::{Given, SlotInfo};
use halogrid_core::Scalar;
use indexmap::IndexMap;

use super::executor::{Arguments, GpuExecutor, LaunchQueue};
use super::heuristics::AspectRatio;
use super::lazy_kernel::LazyKernel;
use super::tuning::Tuning;
use super::{Compiled, Gpu};
use crate::interpreter::{PlanInterpreter, RunContext, RunRequest};
use crate::{ArrayId, Error, Flags, Result, Size};

/// The width and height of the dry run's domain.
const DOMAIN_EXTENT: usize = 4096;
/// The dry run is cancelled after this many loop iterations.
const MAX_ITERATIONS: u32 = 2000;

/// A launch queue that only counts the launches of each kernel.
#[derive(Default)]
struct DryRun {
    params: Vec<u64>,
    scalar_word_count: usize,
    grid_count: usize,
    iteration_count: u32,
    step_count: u64,
    groups: IndexMap<FusionGroup, u64>,
    scalar_ops: IndexMap<DeferredScalarOps, u64>,
}

/// Lists the entries of `counts` above 1, or all if there is none. The others are the run's prologue and epilogue.
fn list_recurring<T>(counts: &IndexMap<T, u64>) -> impl Iterator<Item = (&T, &u64)> {
    let has_recurring = counts.values().any(|&count| count > 1);
    counts.iter().filter(move |&(_, &count)| count > 1 || !has_recurring)
}

impl RunContext for DryRun {
    fn get_given(&self, given: Given, step_count: u64) -> u64 {
        match given {
            Given::Param(param) => self.params[param],
            Given::DomainSize(_) | Given::GridSize(..) => DOMAIN_EXTENT as u64,
            Given::Step => step_count,
        }
    }

    fn allocate_array(&mut self, _: SlotInfo, is_live: impl Fn(ArrayId) -> bool) -> Result<ArrayId> {
        Ok((self.grid_count..).map(ArrayId).find(|&array| !is_live(array)).expect("few arrays are live"))
    }

    fn read_cell(&self, _: ArrayId, _: [i64; 2]) -> Result<u64> {
        Ok(0)
    }

    fn is_cancelled(&self) -> bool {
        self.iteration_count >= MAX_ITERATIONS
    }

    fn add_progress(&mut self, step_count: u64) {
        self.step_count += step_count;
    }
}

impl LaunchQueue for DryRun {
    fn get_size(&self) -> Size {
        Size::new(DOMAIN_EXTENT, DOMAIN_EXTENT)
    }

    fn is_slow(&self, _: u64) -> bool {
        false
    }

    fn launch_group(&mut self, group: &FusionGroup, _: &Arguments, _: bool) -> Result<ControlFlow<()>> {
        *self.groups.entry(group.clone()).or_default() += 1;
        Ok(ControlFlow::Continue(()))
    }

    fn launch_scalar_ops(&mut self, ops: &DeferredScalarOps, _: &Arguments) -> Result<()> {
        *self.scalar_ops.entry(ops.clone()).or_default() += 1;
        Ok(())
    }

    fn is_batch_full(&mut self) -> Result<bool> {
        self.iteration_count += 1;
        if self.iteration_count < 100 * MAX_ITERATIONS {
            Ok(false)
        } else {
            Err(Error::Unsupported("a step is too long".into()))
        }
    }

    fn synchronize(&mut self) -> Result<Vec<u32>> {
        Ok(vec![0; self.scalar_word_count])
    }
}

/// Compiles `source` as `kernel`, and formats it under a `title` with its resource usage.
fn format_kernel<G: Gpu>(
    device: &G,
    flags: Flags,
    kernel: &LazyKernel<G>,
    title: &str,
    source: KernelSource,
) -> String {
    let status = match kernel.load(device, flags, || source.clone()).map(|loaded| loaded.resources) {
        Ok(Some(it)) => format!("{} registers, {} bytes of local memory", it.registers, it.local_bytes),
        Ok(None) => "compiled".into(),
        // `halogrid emit` fails if it finds these words.
        Err(error) => format!("failed to compile: {error}"),
    };
    format!("\n{title}, {} threads: {status}\n{}", source.threads, source.text)
}

/// Interprets `compiled` without a device, and returns the launch counts.
fn count_launches<G: Gpu>(compiled: &Compiled<G>, target: &Target, tuning: Tuning) -> DryRun {
    let program = &compiled.program;
    let mut dry_run = DryRun {
        params: program.params().iter().map(|param| Scalar::from_f64(param.ty, 1.0).bits()).collect(),
        scalar_word_count: compiled.count_scalar_words(),
        grid_count: program.grids().len(),
        ..DryRun::default()
    };
    // It starts late in a run, where the interpreter speculates past `until`.
    let vars = &vec![0; program.vars().len()];
    let request =
        RunRequest { grid_count: dry_run.grid_count, vars, first_step: i64::MAX, max_step_count: u64::MAX };
    let mut executor = GpuExecutor::new(compiled, target, tuning, &mut dry_run);
    // The launches so far are valid even after an error.
    let _ = PlanInterpreter::new(&compiled.interpreted_plan, &mut executor, request).run();
    dry_run
}

/// Formats the plan of `compiled`, its memory traffic, and its steady-state kernels for `device`.
pub(super) fn format_program<G: Gpu>(device: &G, compiled: &Compiled<G>) -> String {
    let compiled = compiled.select_variant(device, Size::new(DOMAIN_EXTENT, DOMAIN_EXTENT));
    let (plan, flags, target) = (&compiled.plan, compiled.flags, device.target());
    let tuning = compiled.get_default_tuning(device);
    let DryRun { groups, scalar_ops, step_count, .. } = count_launches(compiled, target, tuning);
    let mut text = compiled.interpreted_plan.to_string();
    if step_count > 0 {
        let byte_count: u64 =
            groups.iter().map(|(group, count)| count * count_transferred_bytes(group)).sum();
        let traffic = byte_count as f64 / step_count as f64;
        text += &format!("\n{traffic:.2} bytes moved per cell-step, margins and tables aside\n");
    }
    for (group, launch_count) in list_recurring(&groups) {
        let kernels = compiled.get_group_kernels(target, tuning, group);
        let passes = Vec::from_iter(group.passes.iter().map(|fused| fused.pass));
        if let Some(strips) = &kernels.strips {
            let shape = strips.shape;
            let (column_name, column_cells) =
                if strips.is_bit_sliced { ("words of bit planes", CELLS_PER_WORD) } else { ("columns", 1) };
            let title = format!(
                "strips of passes {passes:?}, storing {} of {} {column_name}, {} cells per thread and iteration, \
                 {:.4} launches per step",
                strips.stored_width,
                shape.lanes * shape.columns,
                shape.unroll * shape.columns * column_cells,
                *launch_count as f64 / step_count.max(1) as f64
            );
            let source = StripKernel::new(plan, group).generate(target, shape, flags.deterministic);
            text += &format_kernel(device, flags, &strips.kernels[1], &title, source);
            if strips.is_bit_sliced {
                continue;
            }
        }
        let tiles = kernels.get_tiles(plan, group, target, AspectRatio::Regular);
        let [width, height] = tiles.shape.cells;
        let title = format!("tiles of passes {passes:?}, {width}x{height} cells");
        let source = TileKernel::new(plan, group).generate(target, tiles.shape, flags.deterministic);
        text += &format_kernel(device, flags, &tiles.kernel, &title, source);
    }
    for (ops, _) in list_recurring(&scalar_ops) {
        text +=
            &format_kernel(device, flags, &compiled.get_scalar_kernel(ops), "scalars", ops.generate(target));
    }
    text
}

/// Counts the bytes per cell that one launch of `group` loads and stores, without ghost zones and tables.
fn count_transferred_bytes(group: &FusionGroup) -> u64 {
    let arrays =
        group.arrays.iter().filter(|array| matches!(array.access, ArrayAccess::Source | ArrayAccess::Result));
    arrays.map(|array| array.element.bytes() as u64).sum()
}
