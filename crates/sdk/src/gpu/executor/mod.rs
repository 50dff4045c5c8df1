//! The interpreter's executor for GPUs. It lowers each fusion group to the key of its kernels and their arguments.
//!
//! It is asynchronous: the device evaluates `until` and the checks, and skips every launch after it has stopped. On a
//! subdomain it is synchronous, since reductions are finished on the host, with those of the other ranks.

mod queue;

use halogrid_compiler::gpu::{
    self, ArrayAccess, ArrayParameter, DeferredScalarOps, DeviceAccumulator, Input, ScalarBuffer, ScalarOp,
    ScalarOperand, Target, Window,
};
use halogrid_compiler::plan::{Pass, Slot};
use halogrid_core::ir::Axis;
use halogrid_core::{Rule, Side, Type};
pub(super) use queue::{Arguments, LaunchQueue};

use super::compiled::{Compiled, PROBE_WEIGHT};
use super::tuning::Tuning;
use super::{Gpu, heuristics};
use crate::interpreter::{
    AsyncExecutor, DeferredOp, Executor, FusedPass, FusionGroup, Halt, IterationEnd, PassKind, ScalarStore,
    ScalarValue, SlotState, SpeculationPolicy, WorkUnit, WrapMode,
};
use crate::{ArrayId, ReductionAccumulator, Result, Size};

pub(super) struct GpuExecutor<'a, G: Gpu, Q> {
    compiled: &'a Compiled<G>,
    target: &'a Target,
    tuning: Tuning,
    queue: &'a mut Q,
    /// The current group, lowered.
    lowered: gpu::FusionGroup,
    arguments: Arguments,
    /// The sum of its passes' weights.
    weight: u64,
    /// The accumulators of its reductions.
    accumulators: Vec<DeviceAccumulator>,
    /// The values of the current pass's scalars, at the indices of their registers.
    registers: Vec<ScalarValue>,
}

impl<'a, G: Gpu, Q: LaunchQueue> GpuExecutor<'a, G, Q> {
    pub fn new(compiled: &'a Compiled<G>, target: &'a Target, tuning: Tuning, queue: &'a mut Q) -> Self {
        Self {
            compiled,
            target,
            tuning,
            queue,
            lowered: gpu::FusionGroup::default(),
            arguments: Arguments::default(),
            weight: 0,
            accumulators: Vec::new(),
            registers: vec![ScalarValue::Known(0); compiled.plan.registers.len()],
        }
    }

    /// Returns the pass that computes `fused` in the plan that kernels are generated from, and its index.
    fn find_pass(&self, fused: FusedPass) -> (usize, &'a Pass) {
        let index = match fused.kind {
            PassKind::Plan(index) => index,
            PassKind::PointProbe(slot) => self.compiled.find_probe_pass(slot),
        };
        (index, &self.compiled.plan.passes[index])
    }

    fn get_weight(&self, fused: FusedPass) -> u64 {
        let PassKind::Plan(index) = fused.kind else { return PROBE_WEIGHT.into() };
        heuristics::adjust_weight(self.target, self.tuning, fused.pass, self.compiled.weights[index]).into()
    }

    fn has_capacity(&self, weight: u64) -> bool {
        self.weight + weight <= u64::from(heuristics::GROUP_CAPACITY)
    }

    fn count_accumulator_words(&self) -> usize {
        self.accumulators.last().map_or(0, |last| last.start + last.word_count())
    }

    /// Returns the modes of `fused` for its kernels. Along a split axis, what lies past a wrapped edge is in the halo.
    fn get_wrap_modes(&self, fused: FusedPass) -> [WrapMode; 2] {
        let is_split = self.queue.get_subdomain().map_or([false; 2], |subdomain| subdomain.is_split);
        [0, 1].map(|axis| if is_split[axis] { WrapMode::None } else { fused.wrap_modes[axis] })
    }

    /// Returns whether kernels can compute `group` and `fused` with the mode that they have along `axis`.
    fn supports_wrap_mode(&self, group: &FusionGroup, fused: FusedPass, axis: Axis) -> bool {
        let radii = group.list_passes().chain([fused]).map(|fused| fused.pass.get_max_radius(axis));
        self.get_wrap_modes(fused)[axis as usize] != WrapMode::Mixed || {
            let Size { nx, ny } = self.queue.get_size();
            !self.lowered.is_bit_sliced && radii.sum::<usize>() <= [nx, ny][axis as usize]
        }
    }

    fn bind_array(&mut self, slot: Slot, array: ArrayId, access: ArrayAccess) -> usize {
        let parameter = ArrayParameter { element: self.compiled.plan.slots[slot.0].element, access };
        self.arguments.bind_array(&mut self.lowered.arrays, parameter, array)
    }

    /// On a subdomain, assigns the registers of the window, and returns the sides on which it ends at the domain's edge.
    fn locate_window(&mut self) -> Option<[bool; 4]> {
        let subdomain = self.queue.get_subdomain()?;
        let (area, own) = (subdomain.expand(subdomain.halo), &subdomain.own);
        for (axis, registers) in Window::list_registers(&self.compiled.plan).into_iter().enumerate() {
            let window = Window {
                origin: area[axis].start,
                period: if subdomain.periodic[axis] {
                    [subdomain.domain.nx, subdomain.domain.ny][axis] as i64
                } else {
                    0
                },
                own: [own[axis].start, own[axis].end].map(|position| position - area[axis].start),
            };
            for (register, value) in registers.to_array().into_iter().zip(window.to_array()) {
                self.registers[register.0] = ScalarValue::Known(u64::from(value as u32));
            }
        }
        let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
            [own[axis].start <= area[axis].start, area[axis].end <= own[axis].end]
                .map(|it| it && subdomain.halo[axis] > 0)
        });
        Some([left, right, top, bottom])
    }

    /// Takes the lowered group and its arguments, and starts the next.
    fn take_group(&mut self) -> (gpu::FusionGroup, Arguments) {
        self.weight = 0;
        (std::mem::take(&mut self.lowered), std::mem::take(&mut self.arguments))
    }
}

impl<G: Gpu, Q: LaunchQueue> Executor for GpuExecutor<'_, G, Q> {
    type Context = Q;

    const SPECULATION: SpeculationPolicy = SpeculationPolicy::AllOrNothing;

    /// They are the statements of one kernel.
    const MAX_DEFERRED_OPS: usize = 1024;

    fn get_context(&mut self) -> &mut Q {
        self.queue
    }

    fn can_fuse(&self, group: &FusionGroup, fused: FusedPass, live_states: &[SlotState]) -> bool {
        let (index, pass) = self.find_pass(fused);
        let is_unbound = |input: &&SlotState| matches!(input, SlotState::Array(array) if !self.arguments.arrays.contains(array));
        let is_live_result = |&(at, state): &(usize, &SlotState)| {
            matches!(state, SlotState::Pending(result) if result.position < group.len())
                && !live_states[..at].contains(state)
        };
        let store_count =
            live_states.iter().enumerate().filter(is_live_result).count().max(pass.results.len());
        let array_count =
            self.lowered.arrays.len() + fused.inputs.iter().filter(is_unbound).count() + store_count;
        let accumulator_words =
            DeviceAccumulator::allocate(pass, 0).map(DeviceAccumulator::word_count).sum::<usize>();
        // A reduction of the group's results is exempt from its weight, since it would otherwise load them again.
        let only_reduces = pass.results.is_empty() && fused.inputs.iter().all(|input| input.is_pending());
        (self.compiled.fuses_probes || matches!(fused.kind, PassKind::Plan(_)))
            && self.lowered.is_bit_sliced == self.compiled.is_bit_sliced[index]
            && Axis::BOTH.into_iter().all(|axis| self.supports_wrap_mode(group, fused, axis))
            && array_count <= self.target.max_array_count()
            && self.count_accumulator_words() + accumulator_words <= self.compiled.accumulator_words
            && self.has_capacity(if only_reduces { 0 } else { self.get_weight(fused) })
    }

    fn enqueue(&mut self, fused: FusedPass) {
        let ((index, pass), edge_sides) = (self.find_pass(fused), self.locate_window());
        let first_accumulator = self.count_accumulator_words();
        let mut lowered = gpu::FusedPass { pass: index, first_accumulator, ..Default::default() };
        let mut inputs = fused.list_slots().zip(fused.inputs.iter().copied());
        for ((field, _, source), (slot, input)) in pass.sources().zip(&mut inputs) {
            lowered.sources.push(match input {
                SlotState::Pending(result) => Input::PassResult(result),
                _ => Input::Array(self.bind_array(slot, input.get_array(), ArrayAccess::Source)),
            });
            if let Some(edge_sides) = edge_sides {
                let is_read = |side: Side| edge_sides[side as usize] && !input.is_pending();
                let sides = Side::ALL
                    .into_iter()
                    .filter(|&side| source.boundary[side] == Some(Rule::Halo) && !is_read(side));
                lowered.clamped_sides.extend(sides.map(|side| (field, side)));
            }
            if lowered.get_boundary(field, source).uses_halo() {
                let (slot, array) = if edge_sides.is_some() {
                    (slot, input.get_array())
                } else {
                    (Slot(source.grid), ArrayId(source.grid))
                };
                lowered.halos.push(self.bind_array(slot, array, ArrayAccess::Halo));
            }
        }
        lowered
            .tables
            .extend(inputs.map(|(slot, table)| self.bind_array(slot, table.get_array(), ArrayAccess::Table)));
        // A probe's index is the first two scalars of its pass.
        let scalars = if let PassKind::Plan(_) = fused.kind { fused.pass } else { pass }.scalars();
        scalars.zip(fused.scalars).for_each(|(register, &value)| self.registers[register.0] = value);
        let types = &self.compiled.plan.registers;
        lowered
            .scalars
            .extend(pass.scalars().map(|it| self.arguments.bind_scalar(types[it.0], self.registers[it.0])));
        self.accumulators.extend(DeviceAccumulator::allocate(pass, first_accumulator));
        self.weight += self.get_weight(fused);
        let wrap_modes = self.get_wrap_modes(fused);
        [self.lowered.periodic, self.lowered.mixed] =
            [WrapMode::Periodic, WrapMode::Mixed].map(|mode| wrap_modes.map(|it| it == mode));
        self.lowered.is_bit_sliced = self.compiled.is_bit_sliced[index];
        self.lowered.passes.push(lowered);
    }

    /// Ends a group that holds a whole iteration and has no capacity for another, so that the same kernels recur.
    fn should_flush(&mut self, group: &FusionGroup, end: IterationEnd) -> bool {
        let iteration = group.list_passes().rev().take(end.pass_count);
        end.pass_count <= group.len()
            && !self.has_capacity(iteration.map(|fused| self.get_weight(fused)).sum())
    }

    fn launch(&mut self, group: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt> {
        group.allocate_results(self.queue, false)?;
        for store in &group.stores {
            let parameter = self.bind_array(store.slot, store.destination.get_array(), ArrayAccess::Result);
            self.lowered.stores.push((store.result, parameter));
        }
        let (mut lowered, arguments) = self.take_group();
        (lowered.words, lowered.guarded) = (arguments.words.len(), self.compiled.has_device_scalars);
        if self.queue.launch_group(&lowered, &arguments, group.is_interruptible)?.is_break() {
            return Err(Halt::Cancelled);
        }
        match self.queue.get_subdomain() {
            Some(_) => Ok(self.queue.take_accumulators(&std::mem::take(&mut self.accumulators))?),
            None => Ok(Vec::new()),
        }
    }

    fn discard(&mut self) -> Result<()> {
        self.take_group();
        self.accumulators.clear();
        self.queue.clear_scalars()
    }

    /// The estimate for a step also covers a full group.
    fn is_slow(&self, work: WorkUnit) -> bool {
        work == WorkUnit::Step && (self.compiled.has_long_steps || self.queue.is_slow(self.compiled.max_cost))
    }

    fn as_async(&mut self) -> Option<&mut dyn AsyncExecutor> {
        if self.queue.get_subdomain().is_none() { Some(self) } else { None }
    }
}

impl<G: Gpu, Q: LaunchQueue> AsyncExecutor for GpuExecutor<'_, G, Q> {
    fn supports_f64(&self) -> bool {
        self.target.f64
    }

    fn launch_scalar_ops(&mut self, scalars: &ScalarStore) -> Result<()> {
        fn bind(arguments: &mut Arguments, (ty, value): (Type, ScalarValue)) -> (Type, ScalarOperand) {
            match value {
                ScalarValue::Deferred(index) => (ty, ScalarOperand::Result(index)),
                _ => (ty, ScalarOperand::Input(arguments.bind_scalar(ty, value))),
            }
        }
        let (mut lowered, mut arguments) = (DeferredScalarOps::default(), Arguments::default());
        let mut accumulators = self.accumulators.drain(..);
        for op in scalars.get_ops() {
            let mut bind_word = |value| bind(&mut arguments, (Type::U32, value)).1;
            lowered.ops.push(match *op {
                DeferredOp::Reduction => ScalarOp::Reduction(accumulators.next().expect("a pass has it")),
                DeferredOp::Formula(primitive, ty) => {
                    ScalarOp::Formula(primitive.map(|it| bind(&mut arguments, it)), ty)
                }
                DeferredOp::Load(array, element, index) => {
                    let (index, parameter) =
                        (index.map(bind_word), ArrayParameter { element, access: ArrayAccess::Table });
                    ScalarOp::Load(arguments.bind_array(&mut lowered.arrays, parameter, array), index)
                }
                DeferredOp::Check(failed, step_count, check) => {
                    ScalarOp::Check(bind_word(failed), check, bind_word(ScalarValue::Known(step_count)))
                }
                DeferredOp::Until(condition, step_count, ref vars) => {
                    let (condition, step_count) =
                        (bind_word(condition), bind_word(ScalarValue::Known(step_count)));
                    ScalarOp::Until(
                        condition,
                        step_count,
                        vars.iter().map(|&var| bind(&mut arguments, var)).collect(),
                    )
                }
            });
        }
        lowered.writebacks.extend(
            scalars.list_writebacks().map(|(register, value)| (register, bind(&mut arguments, value))),
        );
        lowered.words = arguments.words.len();
        self.queue.launch_scalar_ops(&lowered, &arguments)
    }

    fn is_batch_full(&mut self) -> Result<bool> {
        self.queue.is_batch_full()
    }

    fn synchronize(&mut self, step_count: u64) -> Result<(Vec<u64>, Option<Halt>)> {
        let words = self.queue.synchronize()?;
        if words.is_empty() {
            return Ok((Vec::new(), None));
        }
        let registers = self.compiled.plan.registers.iter().enumerate().map(|(register, &ty)| {
            let [low, high] = [0, 1].map(|half| u64::from(words[ScalarBuffer::get_offset(register) + half]));
            if ty == Type::F64 { high << 32 | low } else { low }
        });
        // The device has only the low 32 bits of a step count.
        let find_stop_step =
            || step_count - u64::from((step_count as u32).wrapping_sub(words[ScalarBuffer::STEP]));
        let halt = match words[ScalarBuffer::STOP] {
            0 => None,
            ScalarBuffer::UNTIL => Some(Halt::Until(find_stop_step())),
            code => Some(Halt::Check(find_stop_step(), code - ScalarBuffer::CHECK)),
        };
        Ok((registers.collect(), halt))
    }
}
