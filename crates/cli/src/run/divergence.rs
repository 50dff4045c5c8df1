//! Detects states that have become NaN or infinite.
//!
//! Non-finite cells are a valid start: nodata is NaN, and a distance may start as infinity. They excuse the states
//! that are computed from them, and no others. NaN alone does not excuse an infinity, which it cannot produce.

use std::collections::BTreeSet;

use anyhow::Result;
use halogrid_core::ir::{Module, Op, Statement, Target};
use halogrid_core::{Role, Scalar};

use super::non_finite::NonFinite;
use crate::files::Snapshot;

pub struct DivergenceCheck<'a> {
    module: &'a Module,
    /// The index of each float state that the program assigns, and what it had at the start.
    states: Vec<(usize, NonFinite)>,
}

/// What a check has found, as messages.
#[derive(Default)]
pub struct Findings {
    /// The first state that has diverged.
    pub error: Option<String>,
    /// The first state with more NaN cells than it was computed from, where either cause is possible.
    pub warning: Option<String>,
}

/// Returns the indices of the grids from which the grid `index` is computed, over any number of steps, with its own,
/// and whether an infinite constant takes part.
fn find_dependencies(module: &Module, index: usize) -> (BTreeSet<usize>, bool) {
    let (mut grids, mut has_infinite_constant) = (BTreeSet::new(), false);
    let (mut visited_targets, mut visited_nodes) = (BTreeSet::new(), vec![false; module.nodes.len()]);
    let (mut targets, mut nodes) = (vec![Target::Grid(index as u32)], Vec::new());
    while let Some(target) = targets.pop() {
        if !visited_targets.insert(target) {
            continue;
        }
        if let Target::Grid(grid) = target {
            grids.insert(grid as usize);
            nodes.extend(module.grids[grid as usize].boundary.values());
        }
        nodes.extend(module.statements.iter().filter_map(|statement| match *statement {
            Statement::Assign(assigned, node) if assigned == target => Some(node),
            _ => None,
        }));
        while let Some(id) = nodes.pop() {
            if std::mem::replace(&mut visited_nodes[id.index()], true) {
                continue;
            }
            let node = module.node(id);
            match node.op {
                Op::Start(read) | Op::Snapshot(read, _) => targets.push(read),
                Op::Const(bits) => {
                    has_infinite_constant |= Scalar::from_bits(node.ty, bits).to_f64().is_infinite()
                }
                op => nodes.extend(op.operands()),
            }
        }
    }
    (grids, has_infinite_constant)
}

impl<'a> DivergenceCheck<'a> {
    /// Scans the states of `module` before the first step. Every rank must call it.
    pub fn new(module: &'a Module, snapshot: Snapshot) -> Result<Self> {
        let mut states = Vec::new();
        for (index, grid) in snapshot.grids.iter().enumerate() {
            let is_float = grid.element.range().is_none();
            if is_float && grid.role == Role::State && module.assigns(Target::Grid(index as u32)) {
                states.push((index, NonFinite::scan(grid, snapshot.subdomain)?));
            }
        }
        Ok(Self { module, states })
    }

    /// Returns the non-finite cells that the grid `index` started with. One that never changes is scanned only
    /// on demand.
    fn scan_initial(&self, index: usize, snapshot: Snapshot) -> Result<NonFinite> {
        match self.states.iter().find(|(state, _)| *state == index) {
            Some((_, initial)) => Ok(*initial),
            None if snapshot.grids[index].role == Role::Output => Ok(NonFinite::default()),
            None => NonFinite::scan(&snapshot.grids[index], snapshot.subdomain),
        }
    }

    /// Scans the states. Every rank must call it, and all get the same result.
    pub fn check_states(&self, snapshot: Snapshot) -> Result<Findings> {
        let mut findings = Findings::default();
        for &(index, _) in &self.states {
            let (name, found) =
                (&snapshot.grids[index].name, NonFinite::scan(&snapshot.grids[index], snapshot.subdomain)?);
            if found.is_empty() {
                continue;
            }
            let (dependencies, has_infinite_constant) = find_dependencies(self.module, index);
            let mut initial = NonFinite::default();
            for dependency in dependencies {
                initial = initial.merge(self.scan_initial(dependency, snapshot)?);
            }
            let is_infinity_expected =
                !initial.is_empty() && has_infinite_constant || initial.infinite.count > 0;
            let nan = found.nan.first.filter(|_| initial.is_empty()).map(|cell| (cell, "NaN"));
            let infinite =
                found.infinite.first.filter(|_| !is_infinity_expected).map(|cell| (cell, "infinite"));
            if let Some(([y, x], kind)) = nan.into_iter().chain(infinite).min() {
                findings.error = Some(format!(
                    "state `{name}` has diverged: at step {}, its first non-finite cell, at x {x}, y {y}, is {kind}",
                    snapshot.step()
                ));
                break;
            }
            if found.nan.count > initial.nan.count {
                findings.warning.get_or_insert(format!(
                    "state `{name}` ends with {} NaN cells, and the grids that it is computed from started with {}: \
                     either non-finite cells such as nodata have spread, or the run has diverged",
                    found.nan.count, initial.nan.count
                ));
            }
        }
        Ok(findings)
    }
}
