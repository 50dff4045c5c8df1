//! Fusion groups: consecutive passes that an executor computes in one traversal of memory.
//!
//! A group records dataflow, not slots: each input of a pass is an array or the result of an earlier pass of the group.
//! A result gets an array only if something still refers to it at the launch, so steps, loops, reductions and point
//! probes all fuse by this one mechanism.

use std::ops::Range;

use halogrid_compiler::Plan;
use halogrid_compiler::plan::{DomainId, Pass, PassResult, Register, Slot};
use halogrid_core::Rule;
use halogrid_core::ir::Axis;
use smallvec::SmallVec;

use super::context::RunContext;
use super::scalars::ScalarValue;
use crate::{ArrayId, Result};

/// The contents of a slot.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SlotState {
    /// It has been released, or not yet assigned.
    Empty,
    /// Its cells are in this array.
    Array(ArrayId),
    /// Its cells are a result of the current fusion group.
    Pending(PassResult),
}

impl SlotState {
    /// Returns whether it is a result of the current fusion group.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Pending(_))
    }

    /// Returns its array. Panics if it has none.
    pub fn get_array(self) -> ArrayId {
        let Self::Array(array) = self else { unreachable!("expected an array, found {self:?}") };
        array
    }
}

/// How a fusion group treats the ends of one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum WrapMode {
    /// No pass reads a result of the group across a wrapped edge.
    #[default]
    None,
    /// Some pass does, and every pass can be computed as if the domain repeated.
    Periodic,
    /// Some pass does, but some pass also applies another boundary rule there, or reads the position at an offset.
    Mixed,
}

/// What a [`FusedPass`] computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PassKind {
    /// The plan's pass with this index.
    Plan(usize),
    /// One cell of this slot, as a maximum over that cell alone. Its input is the slot, and its scalars are `x` and `y`.
    PointProbe(Slot),
}

/// One pass of a fusion group, bound to its arguments.
#[derive(Debug, Clone, Copy)]
pub struct FusedPass<'g> {
    /// What it computes.
    pub kind: PassKind,
    /// The plan's pass, which is empty for a point probe.
    pub pass: &'g Pass,
    /// The state of each of [`Pass::reads`]. Tables and sources at a far offset are always arrays.
    pub inputs: &'g [SlotState],
    /// The value of each of [`Pass::scalars`]. None is deferred, and for a synchronous executor all are known.
    pub scalars: &'g [ScalarValue],
    /// The group's mode along x and y, up to and including this pass.
    pub wrap_modes: [WrapMode; 2],
}

impl FusedPass<'_> {
    /// Lists the slot of each of its inputs.
    pub fn list_slots(&self) -> impl Iterator<Item = Slot> {
        self.pass.reads().chain(if let PassKind::PointProbe(slot) = self.kind { Some(slot) } else { None })
    }

    /// Returns the array in `slot`. Panics unless the pass reads that slot, and it is not pending.
    pub fn get_array(&self, slot: Slot) -> ArrayId {
        self.inputs[self.list_slots().position(|other| other == slot).expect("the pass reads the slot")]
            .get_array()
    }

    /// Returns the bits of `register`. Panics unless the pass reads that register, and the host knows it.
    pub fn get_bits(&self, register: Register) -> u64 {
        let index = self.pass.scalars().position(|it| it == register).expect("the pass reads the register");
        self.scalars[index].get_bits().expect("the host knows the register")
    }
}

/// A result that outlives its fusion group.
#[derive(Debug, Clone, Copy)]
pub struct Store {
    /// The result.
    pub result: PassResult,
    /// The first slot that holds it.
    pub slot: Slot,
    /// Its array, once one is allocated.
    pub destination: SlotState,
}

/// Why an array may not receive a result. A later variant is the stronger reason.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ArrayUse {
    Unused,
    /// The group reads it near the cell that it computes, so some executors can update it in place.
    Stencil,
    /// The group reads it as a table or at a far offset.
    Gather,
    /// It is read after the group.
    Live,
}

struct PassRecord<'p> {
    kind: PassKind,
    pass: &'p Pass,
    inputs: Range<usize>,
    scalars: Range<usize>,
    wrap_modes: [WrapMode; 2],
}

/// Passes on one domain that are launched together. The inline capacities keep short runs free of allocations.
pub struct FusionGroup<'p> {
    plan: &'p Plan,
    records: SmallVec<PassRecord<'p>, 4>,
    inputs: SmallVec<SlotState, 8>,
    scalars: SmallVec<ScalarValue, 16>,
    /// For each array id.
    array_uses: SmallVec<ArrayUse, 32>,
    pub(crate) stores: SmallVec<Store, 4>,
    domain: DomainId,
    /// The axes along which every pass is [periodic](Pass::periodic).
    is_periodic: [bool; 2],
    /// Whether the arrays of a rollback point are live, so that the states occupy two copies.
    pub preserves_rollback_point: bool,
    /// Whether a launch may end early with [`Halt::Cancelled`](super::Halt::Cancelled), leaving its results undefined.
    pub is_interruptible: bool,
}

static EMPTY_PASS: Pass = Pass::EMPTY;

impl<'p> FusionGroup<'p> {
    #[inline]
    pub(crate) fn new(plan: &'p Plan) -> Self {
        Self {
            plan,
            records: SmallVec::new(),
            inputs: SmallVec::new(),
            scalars: SmallVec::new(),
            array_uses: SmallVec::new(),
            stores: SmallVec::new(),
            domain: DomainId::MAIN,
            is_periodic: [true; 2],
            preserves_rollback_point: false,
            is_interruptible: false,
        }
    }

    /// Returns the number of passes.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Returns whether it has no pass.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Returns the pass at `position`.
    #[inline]
    pub fn get_pass(&self, position: usize) -> FusedPass<'_> {
        self.bind(&self.records[position])
    }

    /// Lists the passes in order.
    pub fn list_passes(&self) -> impl DoubleEndedIterator<Item = FusedPass<'_>> {
        self.records.iter().map(|record| self.bind(record))
    }

    #[inline]
    fn bind(&self, record: &PassRecord<'p>) -> FusedPass<'_> {
        let PassRecord { kind, pass, wrap_modes, .. } = *record;
        let (inputs, scalars) = (&self.inputs[record.inputs.clone()], &self.scalars[record.scalars.clone()]);
        FusedPass { kind, pass, inputs, scalars, wrap_modes }
    }

    /// Returns its mode along x and y.
    pub fn get_wrap_modes(&self) -> [WrapMode; 2] {
        self.records.last().map_or([WrapMode::None; 2], |record| record.wrap_modes)
    }

    /// Computes the modes that it would have with `fused`.
    fn compute_wrap_modes(&self, fused: FusedPass) -> [WrapMode; 2] {
        let mut wraps = self.get_wrap_modes().map(|mode| mode != WrapMode::None);
        let sources = fused.pass.sources().zip(fused.inputs);
        for ((_, field, source), _) in sources.filter(|(_, input)| input.is_pending()) {
            for axis in Axis::BOTH {
                wraps[axis as usize] |=
                    source.boundary.along(axis)[0] == Some(Rule::Wrap) && field.reach.radius(axis) > 0;
            }
        }
        [0, 1].map(|axis| match (wraps[axis], self.is_periodic[axis] && fused.pass.periodic[axis]) {
            (false, _) => WrapMode::None,
            (true, true) => WrapMode::Periodic,
            (true, false) => WrapMode::Mixed,
        })
    }

    /// Appends the pass `kind` with these `inputs` and `scalars`, and returns it. Returns `None` if the pass
    /// depends on the group's launch, is on another domain, or is not the first and fails `can_fuse`.
    pub(crate) fn try_append(
        &mut self,
        kind: PassKind,
        inputs: impl Iterator<Item = SlotState>,
        scalars: impl Iterator<Item = ScalarValue>,
        can_fuse: impl FnOnce(&Self, FusedPass) -> bool,
    ) -> Option<FusedPass<'_>> {
        let (first_input, first_scalar) = (self.inputs.len(), self.scalars.len());
        inputs.for_each(|input| self.inputs.push(input));
        scalars.for_each(|scalar| self.scalars.push(scalar));
        let (inputs, scalars) = (first_input..self.inputs.len(), first_scalar..self.scalars.len());
        let (pass, domain) = match kind {
            PassKind::Plan(index) => (&self.plan.passes[index], self.plan.passes[index].domain),
            PassKind::PointProbe(slot) => (&EMPTY_PASS, self.plan.slots[slot.0].domain),
        };
        let mut is_legal =
            !self.scalars[first_scalar..].iter().any(|it| matches!(it, ScalarValue::Deferred(_)));
        let mut record = PassRecord { kind, pass, inputs, scalars, wrap_modes: [WrapMode::None; 2] };
        if is_legal && !self.is_empty() {
            record.wrap_modes = self.compute_wrap_modes(self.bind(&record));
            let fused = self.bind(&record);
            let mut gathers = pass.list_gather_flags().zip(fused.inputs);
            is_legal = domain == self.domain
                && !gathers.any(|(is_gather, input)| is_gather && input.is_pending())
                && can_fuse(self, fused);
        }
        if !is_legal {
            self.inputs.truncate(first_input);
            self.scalars.truncate(first_scalar);
            return None;
        }
        for (index, is_gather) in record.inputs.clone().zip(pass.list_gather_flags().chain([false])) {
            self.mark_array(self.inputs[index], if is_gather { ArrayUse::Gather } else { ArrayUse::Stencil });
        }
        self.is_periodic = [0, 1].map(|axis| self.is_periodic[axis] && pass.periodic[axis]);
        self.domain = domain;
        self.records.push(record);
        Some(self.get_pass(self.len() - 1))
    }

    #[inline]
    fn mark_array(&mut self, state: SlotState, array_use: ArrayUse) {
        if let SlotState::Array(ArrayId(id)) = state {
            self.array_uses.resize(self.array_uses.len().max(id + 1), ArrayUse::Unused);
            self.array_uses[id] = self.array_uses[id].max(array_use);
        }
    }

    /// Keeps `state`, which `slot` holds, valid past the launch: a result is stored, and an array is not overwritten.
    #[inline]
    pub(crate) fn retain(&mut self, slot: Slot, state: SlotState) {
        match state {
            SlotState::Pending(result)
                if result.position < self.len() && self.find_store(result).is_none() =>
            {
                self.stores.push(Store { result, slot, destination: state });
            }
            _ => self.retain_array(state),
        }
    }

    /// Keeps the array of `state`, if it has one, from being overwritten.
    pub(crate) fn retain_array(&mut self, state: SlotState) {
        self.mark_array(state, ArrayUse::Live);
    }

    /// Lists the arrays that were retained.
    pub(crate) fn list_live_arrays(&self) -> impl Iterator<Item = ArrayId> {
        (0..self.array_uses.len()).filter(|&id| self.array_uses[id] == ArrayUse::Live).map(ArrayId)
    }

    #[inline]
    fn find_store(&self, result: PassResult) -> Option<&Store> {
        self.stores.iter().find(|store| store.result == result)
    }

    /// Gives each retained result an array from `context`, unless it has one. With `in_place`, that may be an array
    /// that the group reads as a stencil source.
    pub fn allocate_results(&mut self, context: &mut impl RunContext, in_place: bool) -> Result<()> {
        let max_use = if in_place { ArrayUse::Stencil } else { ArrayUse::Unused };
        for index in 0..self.stores.len() {
            let Store { slot, destination: SlotState::Pending(_), .. } = self.stores[index] else { continue };
            let is_live = |ArrayId(id)| self.array_uses.get(id).is_some_and(|&array_use| array_use > max_use);
            let destination = SlotState::Array(context.allocate_array(self.plan.slots[slot.0], is_live)?);
            self.retain_array(destination);
            self.stores[index].destination = destination;
        }
        Ok(())
    }

    /// Lists the results to store, each with its array. [`Self::allocate_results`] must have been called.
    pub fn list_stores(&self) -> impl Iterator<Item = (PassResult, ArrayId)> {
        self.stores.iter().map(|store| (store.result, store.destination.get_array()))
    }

    /// Updates a retained `state` after the launch. A result of the group becomes its array, and the position of a later
    /// result becomes relative to the next group.
    #[inline]
    pub(crate) fn resolve(&self, state: &mut SlotState) {
        match state {
            SlotState::Pending(result) if result.position >= self.len() => result.position -= self.len(),
            SlotState::Pending(result) => {
                *state = self.find_store(*result).expect("it was retained").destination
            }
            SlotState::Empty | SlotState::Array(_) => {}
        }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.records.clear();
        self.inputs.clear();
        self.scalars.clear();
        self.array_uses.clear();
        self.stores.clear();
        self.is_periodic = [true; 2];
    }
}
