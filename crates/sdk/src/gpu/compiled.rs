//! Holds a program's plan for a GPU, and caches the kernels that its runs generate.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use halogrid_compiler::gpu::{
    BitSlicedCost, CELLS_PER_WORD, DeferredScalarOps, DeviceAccumulator, FusionGroup, ScalarBuffer, Target,
    rewrite_for_window,
};
use halogrid_compiler::plan::Slot;
use halogrid_compiler::{Options, Plan};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::group_kernels::GroupKernels;
use super::heuristics::{self, GROUP_CAPACITY};
use super::lazy_kernel::LazyKernel;
use super::tuning::Tuning;
use super::{Gpu, bit_slicing};
use crate::{Flags, Program, Result, Size};

/// How many passes' reductions can be in progress at once, as long as they fit in this many words.
const MAX_REDUCING_PASSES: usize = 16;
const SHARED_ACCUMULATOR_WORDS: usize = 1 << 18;
/// A fused point probe costs a few operations for every cell, so a full group has this many.
const MAX_FUSED_PROBES: u32 = 48;
pub(super) const PROBE_WEIGHT: u32 = GROUP_CAPACITY / MAX_FUSED_PROBES;
/// A step of more passes than this is slow on any domain. Any other action counts for a fraction of a pass.
const LONG_STEP_PASSES: f64 = 256.0;
const PASSES_PER_ACTION: f64 = 1.0 / 64.0;

/// A program that is compiled for a GPU.
pub struct Compiled<G: Gpu> {
    /// The plan that the interpreter runs.
    pub(super) interpreted_plan: Plan,
    /// The plan that kernels are generated from. It also has the `probe_passes`, and may be rewritten for a window.
    pub(super) plan: Plan,
    pub(super) program: Program,
    pub(super) flags: Flags,
    /// Each pass's share of [`GROUP_CAPACITY`].
    pub(super) weights: Vec<u32>,
    /// Whether each pass is bit-sliced.
    pub(super) is_bit_sliced: Vec<bool>,
    /// The same program with bit-sliced steps, where it has such a variant.
    bit_sliced: Option<Box<Self>>,
    /// The cost per cell of each pass.
    pub(super) costs: Vec<u64>,
    /// The cost per cell of a step or of a full fusion group, whichever is higher.
    pub(super) max_cost: u64,
    pub(super) has_long_steps: bool,
    /// The pass that computes a point probe of each probed slot.
    probe_passes: FxHashMap<Slot, usize>,
    /// Whether point probes are worth fusing, because steps can then be fused.
    pub(super) fuses_probes: bool,
    /// Whether any scalar depends on cells, and so is kept on the device.
    pub(super) has_device_scalars: bool,
    /// The size of a run's buffer of accumulators.
    pub(super) accumulator_words: usize,
    /// The tunings in `HALOGRID_GPU_TUNING`.
    pub(super) tuning_overrides: Vec<Tuning>,
    /// The autotuner's results for small domains and for large ones.
    pub(super) autotuned: [OnceLock<Tuning>; 2],
    group_kernels: Mutex<FxHashMap<Tuning, SharedCache<FusionGroup, GroupKernels<G>>>>,
    scalar_kernels: Mutex<SharedCache<DeferredScalarOps, LazyKernel<G>>>,
    /// The results of [`Self::get_windowed`], by its arguments.
    windowed: Mutex<SharedCache<([bool; 2], bool), Self>>,
}

type SharedCache<K, V> = FxHashMap<K, Arc<V>>;

/// Returns the value of `key` in `cache`, which `create` makes the first time. Only then is `key` cloned.
fn get_or_create<K: Hash + Eq + Clone, V>(
    cache: &mut SharedCache<K, V>,
    key: &K,
    create: impl FnOnce() -> V,
) -> Arc<V> {
    cache.get(key).cloned().unwrap_or_else(|| cache.entry(key.clone()).or_insert(Arc::new(create())).clone())
}

fn get_options(flags: Flags) -> Options {
    Options { contract: !flags.deterministic, fields_in_registers: true, ..Options::default() }
}

impl<G: Gpu> Compiled<G> {
    pub(super) fn new(program: &Program, flags: Flags) -> Result<Self> {
        let tunings = Tuning::from_environment()?;
        let create = |plan, costs: &[_]| Self {
            tuning_overrides: tunings.clone(),
            ..Self::from_plan(plan, costs, None, program, flags)
        };
        let bit_sliced = bit_slicing::plan_program(program, get_options(flags))
            .map(|(plan, costs)| Box::new(create(plan, &costs)));
        Ok(Self { bit_sliced, ..create(halogrid_compiler::plan(program, get_options(flags)), &[]) })
    }

    /// Returns the tuning for `device` without autotuning.
    pub(super) fn get_default_tuning(&self, device: &G) -> Tuning {
        self.tuning_overrides.first().copied().unwrap_or_default().resolve(device)
    }

    /// Returns the size of a run's [`ScalarBuffer`].
    pub(super) fn count_scalar_words(&self) -> usize {
        ScalarBuffer::get_offset(self.plan.registers.len())
    }

    /// Selects the bit-sliced variant of the program or the plain one, for a whole domain of this `size`.
    pub(super) fn select_variant(&self, device: &G, size: Size) -> &Self {
        let tuning = self.get_default_tuning(device);
        let bit_sliced = self.bit_sliced.as_deref();
        bit_sliced.filter(|_| bit_slicing::is_profitable(device.target(), tuning, size)).unwrap_or(self)
    }

    /// Returns the variant for a subdomain with neighbours along the `is_split` axes. Unless the ranks' `plans_agree`, it
    /// has the plan that all back ends have in common.
    pub(super) fn get_windowed(&self, is_split: [bool; 2], plans_agree: bool) -> Arc<Self> {
        get_or_create(&mut self.windowed.lock(), &(is_split, plans_agree), || {
            let plan_common = || halogrid_compiler::plan(&self.program, get_options(self.flags).common());
            let plan = if plans_agree { self.interpreted_plan.clone() } else { plan_common() };
            let windowed = Self::from_plan(plan, &[], Some(is_split), &self.program, self.flags);
            Self { has_device_scalars: false, fuses_probes: true, ..windowed }
        })
    }

    /// Measures `interpreted_plan`. `sliced_costs` has an entry for each bit-sliced pass, at its index, and
    /// `is_split` is given for a subdomain.
    fn from_plan(
        interpreted_plan: Plan,
        sliced_costs: &[Option<BitSlicedCost>],
        is_split: Option<[bool; 2]>,
        program: &Program,
        flags: Flags,
    ) -> Self {
        let (mut plan, mut probe_passes) = (interpreted_plan.clone(), FxHashMap::default());
        let probed_slots = Vec::from_iter(interpreted_plan.list_probed_slots());
        for &slot in &probed_slots {
            probe_passes.entry(slot).or_insert_with(|| plan.add_probe_pass(slot));
        }
        is_split.into_iter().for_each(|is_split| rewrite_for_window(&mut plan, is_split));
        let get_sliced_cost = |pass: usize| sliced_costs.get(pass).copied().flatten();
        let measure = |(index, pass)| match get_sliced_cost(index) {
            Some(cost) => {
                (bit_slicing::compute_weight(pass, cost), cost.gate_count.div_ceil(CELLS_PER_WORD).into())
            }
            None => (heuristics::compute_weight(&plan, pass), plan.pass_cost(index)),
        };
        let (weights, costs): (Vec<u32>, Vec<u64>) = plan.passes.iter().enumerate().map(measure).unzip();
        let max_weight = weights[..interpreted_plan.passes.len()].iter().copied().max().unwrap_or(0);
        let probe_weight = probed_slots.len() as u64 * u64::from(PROBE_WEIGHT);
        let count_words =
            |pass| DeviceAccumulator::allocate(pass, 0).map(DeviceAccumulator::word_count).sum();
        let pass_words = plan.passes.iter().map(count_words).max().unwrap_or(0);
        let reducing_pass_count =
            MAX_REDUCING_PASSES + if probed_slots.is_empty() { 0 } else { MAX_FUSED_PROBES as usize };
        let group_costs =
            costs.iter().zip(&weights).map(|(cost, weight)| cost * u64::from(GROUP_CAPACITY / weight));
        Self {
            program: program.clone(),
            flags,
            max_cost: group_costs
                .fold(plan.estimate_step_cost(|pass| costs[pass] as f64, 0.0) as u64, u64::max),
            has_long_steps: plan.estimate_step_cost(|_| 1.0, PASSES_PER_ACTION) > LONG_STEP_PASSES,
            is_bit_sliced: (0..plan.passes.len()).map(|pass| get_sliced_cost(pass).is_some()).collect(),
            bit_sliced: None,
            weights,
            costs,
            probe_passes,
            fuses_probes: u64::from(max_weight) + probe_weight <= u64::from(GROUP_CAPACITY / 2),
            has_device_scalars: pass_words > 0,
            accumulator_words: (reducing_pass_count * pass_words)
                .min(SHARED_ACCUMULATOR_WORDS)
                .max(pass_words),
            tuning_overrides: Vec::new(),
            autotuned: Default::default(),
            group_kernels: Mutex::default(),
            scalar_kernels: Mutex::default(),
            windowed: Mutex::default(),
            interpreted_plan,
            plan,
        }
    }

    /// Returns the index of the pass of `plan` that computes a point probe of `slot`.
    pub(super) fn find_probe_pass(&self, slot: Slot) -> usize {
        self.probe_passes[&slot]
    }

    pub(super) fn get_group_kernels(
        &self,
        target: &Target,
        tuning: Tuning,
        group: &FusionGroup,
    ) -> Arc<GroupKernels<G>> {
        get_or_create(self.group_kernels.lock().entry(tuning).or_default(), group, || {
            GroupKernels::new(&self.plan, group, target, tuning)
        })
    }

    pub(super) fn get_scalar_kernel(&self, ops: &DeferredScalarOps) -> Arc<LazyKernel<G>> {
        get_or_create(&mut self.scalar_kernels.lock(), ops, LazyKernel::default)
    }
}
