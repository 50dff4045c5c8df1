//! Allocates a plan's registers, slots and kernels. Requesting one is also what causes it to be computed.

use std::collections::BTreeMap;

use halogrid_core::ElementType;
use halogrid_core::ir::ReduceOp;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::weights::Analysis;
use crate::Options;
use crate::graph::{ArrayId, Graph, Id, Op, Origin, Time};
use crate::lower::LoweredProgram;
use crate::plan::{DomainId, Kernel, Plan, Register, Slot, SlotInfo};

/// A value that a pass must produce.
#[derive(Debug, Clone, Copy)]
pub(super) struct Root {
    pub value: Id,
    pub element: ElementType,
    pub sink: Sink,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Sink {
    Store(Slot),
    Reduce(ReduceOp, Register),
}

pub(super) struct PlanBuilder<'g> {
    pub program: &'g LoweredProgram,
    pub graph: &'g Graph,
    pub options: Options,
    pub analysis: Analysis,
    pub plan: Plan,
    pub registers: BTreeMap<Id, Register>,
    pub slots: FxHashMap<ArrayId, Slot>,
    /// The roots of each pass that is not built yet.
    pub roots: BTreeMap<Time, Vec<Root>>,
    /// For each node, how many of the passes so far compute it.
    pub pass_counts: Vec<u32>,
    pub kernels: IndexSet<Kernel, FxBuildHasher>,
    temporaries: FxHashMap<(Id, Time), Slot>,
}

impl<'g> PlanBuilder<'g> {
    pub fn new(program: &'g LoweredProgram, options: Options) -> Self {
        let create_slot = |(grid, &element)| SlotInfo { element, grid: Some(grid), domain: DomainId::MAIN };
        let slots = program.grids.iter().enumerate().map(create_slot).collect();
        Self {
            program,
            graph: &program.graph,
            options,
            analysis: Analysis::new(program, options),
            plan: Plan { registers: program.vars.clone(), slots, ..Plan::default() },
            registers: BTreeMap::new(),
            slots: FxHashMap::default(),
            roots: BTreeMap::new(),
            pass_counts: vec![0; program.graph.nodes.len()],
            temporaries: FxHashMap::default(),
            kernels: IndexSet::default(),
        }
    }

    /// Returns the register of `scalar`. The first call requests everything that it depends on.
    pub fn get_register(&mut self, scalar: Id) -> Register {
        let mut pending = vec![scalar];
        while let Some(id) = pending.pop() {
            if self.registers.contains_key(&id) {
                continue;
            }
            let node = self.graph.nodes[id];
            let var = if let Op::Carried(index) = node.op { self.graph.carried[index].1 } else { None };
            let register = Register(var.unwrap_or(self.plan.registers.len()));
            self.plan.registers.extend(var.is_none().then_some(node.ty));
            self.registers.insert(id, register);
            if let Op::Reduce(op, value) = node.op {
                let (element, sink) = (self.graph.nodes[value].ty.element(), Sink::Reduce(op, register));
                let time = Time { level: node.time.level - 1, ..node.time };
                self.roots.entry(time).or_default().push(Root { value, element, sink });
                continue;
            }
            if let Op::Gather(array, _) = node.op {
                self.get_slot(array);
            }
            pending.extend(node.op.operands());
        }
        self.registers[&scalar]
    }

    fn add_slot(&mut self, element: ElementType, grid: Option<usize>, producer: Option<(Id, Time)>) -> Slot {
        let slot = Slot(self.plan.slots.len());
        let domain = grid.map_or(DomainId::MAIN, |grid| self.plan.slots[grid].domain);
        self.plan.slots.push(SlotInfo { element, grid, domain });
        if let Some((value, time)) = producer {
            self.roots.entry(time).or_default().push(Root { value, element, sink: Sink::Store(slot) });
        }
        slot
    }

    /// Returns the slot of the array `id`. The first call requests its value.
    pub fn get_slot(&mut self, id: ArrayId) -> Slot {
        if let Some(&slot) = self.slots.get(&id) {
            return slot;
        }
        let array = self.graph.arrays[id];
        let slot = match array.origin {
            Origin::Start(_) => Slot(array.grid),
            Origin::Carried(_) => self.add_slot(array.element, Some(array.grid), None),
            Origin::Computed(value, time) => {
                let deferred = self.program.deferrable.get(&id).filter(|_| self.options.defer_outputs);
                self.add_slot(array.element, Some(array.grid), Some((value, *deferred.unwrap_or(&time))))
            }
        };
        *self.slots.entry(id).or_insert(slot)
    }

    /// Returns the slot of no grid in which the pass at `time` stores `value` for later passes.
    pub fn get_temporary(&mut self, value: Id, time: Time) -> Slot {
        let (existing, element) =
            (self.temporaries.get(&(value, time)).copied(), self.graph.nodes[value].narrowest_element());
        let slot = existing.unwrap_or_else(|| self.add_slot(element, None, Some((value, time))));
        *self.temporaries.entry((value, time)).or_insert(slot)
    }
}
