//! A compiled program: its plan, and code for each of its kernels.

use std::fmt;
use std::sync::OnceLock;

use halogrid_compiler::{Options, Plan};
use halogrid_sdk::{Flags, Program, Result, Size};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::code::KernelCode;
use crate::sweep::{Cost, ScheduleCache, Tuner};
use crate::target::CodeTarget;
use crate::{CodePath, plans, variants};

/// A program in the CPU's own code.
pub struct Compiled {
    pub(crate) plan: Plan,
    pub(crate) deterministic: bool,
    pub(crate) costs: Vec<Cost>,
    pub(crate) probe_cost: Cost,
    /// The passes that only a run's last step needs.
    pub(crate) output_passes: Vec<usize>,
    /// The work of a step for each cell, and its fixed work.
    step_work: [f64; 2],
    /// With the `benchmark` flag: its limit, and the search for each size so far.
    pub(crate) tuning: Option<(u32, Mutex<FxHashMap<Size, Tuner>>)>,
    pub(crate) schedules: ScheduleCache,
    kernels: Vec<KernelCode>,
    compile_arguments: (Flags, CodePath, Options),
    common: OnceLock<Box<Result<Self>>>,
}

impl Compiled {
    /// Compiles `program` with `flags` for `path`, with the fastest plan unless its `options` are given.
    pub(crate) fn new(
        program: &Program,
        flags: Flags,
        path: CodePath,
        options: Option<Options>,
    ) -> Result<Self> {
        let (plan, options) = match options {
            Some(options) => (plans::create(program, options, path), options),
            None => plans::select_fastest(program, flags, path),
        };
        tracing::debug!(passes = plan.passes.len(), kernels = plan.kernels.len(), %path, "planned");
        let target = CodeTarget { path, may_flush_subnormals: !flags.deterministic };
        let (kernels, costs) = variants::create_kernels(program, &plan, options, target);
        // Plain variants are compiled now, so that a system that forbids generated code fails before a run starts.
        kernels.iter().try_for_each(|code| code.compile().map(drop))?;
        Ok(Self {
            step_work: Cost::estimate_step(&plan, &costs),
            deterministic: flags.deterministic,
            tuning: flags.benchmark.then(|| (flags.benchmark_limit, Mutex::default())),
            costs,
            probe_cost: Cost::of_point_probe(),
            output_passes: plan.find_output_passes(program),
            schedules: ScheduleCache::default(),
            kernels,
            compile_arguments: (flags, path, options),
            common: OnceLock::new(),
            plan,
        })
    }

    /// Compiles `program` again with the plan that all back ends have in common, for a distributed run.
    pub(crate) fn common(&self, program: &Program) -> Result<&Self> {
        let (flags, path, options) = self.compile_arguments;
        let compile = || Box::new(Self::new(program, flags, path, Some(options.common())));
        Result::as_ref(self.common.get_or_init(compile)).map_err(Clone::clone)
    }

    /// Returns whether the first step would keep later ones from being bit-sliced, if they shared its fusion group.
    pub(crate) fn is_bit_sliced_after_first_step(&self) -> bool {
        self.plan.first_step.is_some() && self.costs.iter().any(|cost| cost.to_bit_sliced().is_some())
    }

    pub(crate) fn estimate_step_work(&self, size: Size) -> f64 {
        self.step_work[0] * size.cells() as f64 + self.step_work[1]
    }

    /// Returns the code of `kernel` for tables of up to `table_bytes`. Vector gathers take 32-bit offsets.
    pub(crate) fn get_code(&self, kernel: usize, table_bytes: usize) -> &KernelCode {
        let code = &self.kernels[kernel];
        code.interpreted.as_deref().filter(|_| table_bytes > i32::MAX as usize).unwrap_or(code)
    }
}

impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.plan)?;
        let kernels = || self.kernels.iter().zip(0..);
        kernels().try_for_each(|(code, index)| code.describe(f, index, ""))?;
        let mut transposed = kernels().filter_map(|(code, index)| Some((code.transposed.as_ref()?, index)));
        transposed.try_for_each(|(code, index)| code.describe(f, index, " of transposed rows"))?;
        let mut bit_sliced = kernels().filter_map(|(code, index)| Some((code.bit_sliced.as_ref()?, index)));
        bit_sliced.try_for_each(|(code, index)| code.describe(f, index, " of bit planes"))
    }
}
