//! Questions about a plan's actions, so that back ends need not walk them.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use halogrid_core::ir::Axis;
use halogrid_core::{Program, Role};

use super::{Action, Formula, Plan, Slot};

/// Lists `actions` in program order, each loop followed by its body, and each with the number of times that it runs.
fn flatten(actions: &[Action]) -> Vec<(&Action, f64)> {
    let mut flattened = Vec::new();
    for action in actions {
        flattened.push((action, 1.0));
        if let Action::Repeat(count, body) = action {
            flattened.extend(flatten(body).into_iter().map(|(it, times)| (it, times * f64::from(*count))));
        }
    }
    flattened
}

impl Plan {
    /// Returns how many columns and rows away from a cell any one pass reads.
    pub fn reach(&self) -> [usize; 2] {
        Axis::BOTH.map(|axis| self.passes.iter().map(|pass| pass.footprint().radius(axis)).max().unwrap_or(0))
    }

    /// Returns the [cost](super::Kernel::cost) of all the kernels of the pass with the index `pass`.
    pub fn pass_cost(&self, pass: usize) -> u64 {
        self.passes[pass].stages.iter().map(|stage| u64::from(self.kernels[stage.kernel].cost())).sum()
    }

    /// Sums `pass_cost` over every execution of a pass in one step, and adds `action_cost` for each other action and
    /// for each iteration of a loop.
    pub fn estimate_step_cost(&self, pass_cost: impl Fn(usize) -> f64, action_cost: f64) -> f64 {
        let costs = flatten(&self.step).into_iter().map(|(action, times)| match *action {
            Action::Pass(pass) => times * pass_cost(pass),
            Action::Repeat(count, _) => times * f64::from(count) * action_cost,
            _ => times * action_cost,
        });
        costs.sum()
    }

    /// Lists the index of each pass in `step`.
    pub fn list_step_passes(&self) -> impl Iterator<Item = usize> {
        let get_pass = |action: &Action| if let Action::Pass(pass) = *action { Some(pass) } else { None };
        flatten(&self.step).into_iter().filter_map(move |(action, _)| get_pass(action))
    }

    /// Lists the slot of each point probe in `first_step` and `step`.
    pub fn list_probed_slots(&self) -> impl Iterator<Item = Slot> {
        self.first_step.iter().chain([&self.step]).flat_map(|step| flatten(step)).filter_map(|(action, _)| {
            if let Action::Compute(_, Formula::Gauge(slot, _)) = action { Some(*slot) } else { None }
        })
    }

    /// Returns whether `slot` holds versions of one of the outputs of `program`.
    pub fn is_output_slot(&self, program: &Program, slot: Slot) -> bool {
        self.slots[slot.0].grid.is_some_and(|grid| program.grids()[grid].role == Role::Output)
    }

    /// Finds the passes that end a step and only assign outputs of `program`, so that only a run's last step needs them.
    pub fn find_output_passes(&self, program: &Program) -> Vec<usize> {
        let find_in_step = |step: &Vec<Action>| {
            let mut actions = step.iter().rev().filter(|action| !matches!(action, Action::Release(_)));
            let (Action::Move(moves), &Action::Pass(index)) = actions.next().zip(actions.next())? else {
                return None;
            };
            let pass = &self.passes[index];
            let mut moved =
                moves.arrays.iter().filter(|(_, from)| pass.results.iter().any(|(_, slot)| slot == from));
            let is_output_only =
                pass.reductions.is_empty() && moved.all(|&(to, _)| self.is_output_slot(program, to));
            (self.carries_grids && is_output_only).then_some(index)
        };
        self.first_step.iter().chain([&self.step]).filter_map(find_in_step).collect()
    }

    /// Feeds `hasher` with the dataflow between passes. Stages and registers, which may differ between the back ends
    /// of one distributed run, are left out.
    pub fn hash_dataflow(&self, hasher: &mut impl Hasher) {
        self.slots.iter().for_each(|slot| (slot.element, slot.domain).hash(hasher));
        for pass in &self.passes {
            let sources =
                pass.sources().map(|(.., source)| (source.slot, source.boundary.map(drop), source.base));
            let results = pass.results.iter().map(|&(_, slot)| slot);
            let reductions =
                pass.reductions.iter().map(|it| (it.op, pass.fields[it.field].element.read_as()));
            (Vec::from_iter(sources), Vec::from_iter(results), Vec::from_iter(reductions), pass.periodic)
                .hash(hasher);
        }
        // An action's execution count tells which loops it is in.
        for (action, times) in self.first_step.iter().chain([&self.step]).flat_map(|step| flatten(step)) {
            match action {
                Action::Compute(_, Formula::Gauge(slot, _)) => slot.hash(hasher),
                Action::Compute(..) => continue,
                Action::Pass(pass) => pass.hash(hasher),
                Action::Move(moves) => moves.arrays.hash(hasher),
                Action::Release(slot) => slot.hash(hasher),
                Action::Repeat(number, _) | Action::Check(_, number) => number.hash(hasher),
                Action::Until(_) => {}
            }
            (discriminant(action), times.to_bits()).hash(hasher);
        }
    }
}
