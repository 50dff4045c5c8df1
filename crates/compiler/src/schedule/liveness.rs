//! Liveness analysis of arrays. Releasing one after its last use lets a back end reuse its memory, or never store it.

use std::collections::BTreeSet;

use crate::plan::{Action, Formula, Pass, Slot};

type Slots = BTreeSet<Slot>;

/// Inserts releases into the actions of `step`. The first `grid_count` slots outlive the step.
pub(super) fn insert_releases(step: Vec<Action>, passes: &[Pass], grid_count: usize) -> Vec<Action> {
    insert_in_loop(step, passes, (0..grid_count).map(Slot).collect()).0
}

/// Returns the slots that `action` uses, and those that it defines.
fn find_uses_and_defs(action: &Action, passes: &[Pass]) -> (Slots, Slots) {
    match action {
        Action::Compute(_, Formula::Gauge(slot, _)) => ([*slot].into(), Slots::new()),
        Action::Pass(index) => {
            (passes[*index].reads().collect(), passes[*index].results.iter().map(|it| it.1).collect())
        }
        Action::Move(moves) => moves.arrays.iter().map(|&(to, from)| (from, to)).unzip(),
        Action::Repeat(_, body) => body.iter().fold(Default::default(), |(uses, defs), action| {
            let (new_uses, new_defs) = find_uses_and_defs(action, passes);
            (&uses | &(&new_uses - &defs), &defs | &new_defs)
        }),
        _ => Default::default(),
    }
}

/// Inserts releases into a loop's `body`, after which `live_out` is live, and returns it with what is live before it.
fn insert_in_loop(body: Vec<Action>, passes: &[Pass], live_out: Slots) -> (Vec<Action>, Slots) {
    let (mut reversed, mut live) = (Vec::new(), live_out.clone());
    for action in body.into_iter().rev() {
        let (uses, defs) = find_uses_and_defs(&action, passes);
        if let Action::Repeat(count, inner) = action {
            reversed.extend(uses.difference(&live).copied().map(Action::Release));
            let (inner, live_in) = insert_in_loop(inner, passes, &live | &uses);
            reversed.push(Action::Repeat(count, inner));
            live = live_in;
        } else {
            reversed.extend((&uses | &defs).difference(&live).copied().map(Action::Release));
            reversed.push(action);
            defs.iter().for_each(|slot| _ = live.remove(slot));
            live.extend(uses);
        }
    }
    reversed.extend(live_out.difference(&live).copied().map(Action::Release));
    reversed.reverse();
    (reversed, live)
}
