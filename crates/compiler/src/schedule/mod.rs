//! Schedules the graph into a plan. Every value is computed as early as possible, which also hoists loop-invariant code.
//! Passes are built from last to first, because only a later pass determines which arrays an earlier one must store.

mod builder;
mod extract;
mod interior;
mod invariants;
mod liveness;
mod pass;
mod peephole;
mod sliding_window;
mod stages;
mod weights;

use std::collections::BTreeMap;

use builder::PlanBuilder;
use halogrid_core::FloatMode;

use crate::Options;
use crate::graph::{Op, Time};
use crate::lower::{Item, LoweredProgram};
use crate::plan::{Action, Formula, Moves, Plan};

/// The actions at each time.
type Timeline = BTreeMap<Time, Vec<Action>>;

impl LoweredProgram {
    /// Returns the plan for the scheduling fields of `options`.
    pub fn schedule(&self, options: Options) -> Plan {
        let (_mode, mut timeline) = (FloatMode::enter(false), Timeline::new());
        let mut builder = PlanBuilder::new(self, options);
        // Converting the outline requests every array and scalar that it uses.
        self.steps.iter().for_each(|step| drop(convert_items(step, &timeline, &mut builder)));
        let mut passes = Vec::new();
        while let Some((time, roots)) = builder.roots.pop_last() {
            passes.push((time, pass::build(&mut builder, time, &roots)));
        }
        for (index, (time, pass)) in passes.into_iter().rev().enumerate() {
            builder.plan.passes.push(pass);
            timeline.insert(time, vec![Action::Pass(index)]);
        }
        for (&id, &register) in builder.registers.iter().rev() {
            let get_register = |operand| builder.registers[&operand];
            let formula = match self.graph.nodes[id].op {
                Op::Primitive(primitive) => Formula::Primitive(primitive.map(get_register)),
                Op::Given(given, _) => Formula::Given(given),
                Op::Gather(array, indices) => {
                    Formula::Gauge(builder.slots[&array], indices.map(get_register))
                }
                _ => continue,
            };
            timeline.entry(self.graph.nodes[id].time).or_default().push(Action::Compute(register, formula));
        }
        timeline.values_mut().for_each(|actions| actions.reverse());
        let setup = convert_items(&[Item::Segment(0)], &timeline, &mut builder);
        let mut steps = self.steps.iter().rev().map(|step| {
            let actions = convert_items(step, &timeline, &mut builder);
            liveness::insert_releases(actions, &builder.plan.passes, self.grids.len())
        });
        let (step, first_step) = (steps.next().expect("there is a step"), steps.next());
        let kernels = builder.kernels.into_iter().collect();
        Plan { setup, step, first_step, kernels, carries_grids: self.carries_grids, ..builder.plan }
    }
}

/// Converts the outline `items` to actions, with those of each segment from `timeline`.
fn convert_items(items: &[Item], timeline: &Timeline, builder: &mut PlanBuilder) -> Vec<Action> {
    let mut actions = Vec::new();
    for item in items {
        match item {
            Item::Segment(segment) => {
                let times = Time::start(*segment)..Time::start(segment + 1);
                actions.extend(timeline.range(times).flat_map(|(_, actions)| actions.clone()));
            }
            Item::Repeat(count, body) => {
                actions.push(Action::Repeat(*count, convert_items(body, timeline, builder)))
            }
            Item::Carry { arrays, scalars } if arrays.is_empty() && scalars.is_empty() => {}
            Item::Carry { arrays, scalars } => {
                let arrays =
                    arrays.iter().map(|&(a, b)| (builder.get_slot(a), builder.get_slot(b))).collect();
                let scalars =
                    scalars.iter().map(|&(a, b)| (builder.get_register(a), builder.get_register(b)));
                actions.push(Action::Move(Moves { arrays, scalars: scalars.collect() }))
            }
            Item::Until(condition) => actions.push(Action::Until(builder.get_register(*condition))),
            Item::Check(failed, check) => actions.push(Action::Check(builder.get_register(*failed), *check)),
        }
    }
    actions
}
