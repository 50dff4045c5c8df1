//! Initial values as programs of their own, so that a provider needs nothing special to compute them.
//!
//! One step assigns them in order, and a value sees the earlier ones through snapshots. Only a boundary
//! value cannot, since it is fixed when a step starts. So whatever reads a grid whose rule needs a var's initial
//! value waits for another *round*, which is a program of its own.

use rustc_hash::FxHashMap;

use super::{Check, Grid, Module, Node, NodeId, Op, Role, Rule, Statement, Target, Type, UnaryOp};

/// For each node that depends on an initial value, the first round that can compute it.
struct Rounds(Vec<Option<usize>>);

impl Rounds {
    fn new(module: &Module, values: &FxHashMap<Target, NodeId>) -> Self {
        let mut rounds = Self(vec![None; module.nodes.len()]);
        for (index, node) in module.nodes.iter().enumerate() {
            rounds.0[index] = match node.op {
                Op::Start(target) => {
                    let assigned = values.get(&target).map(|&value| rounds.of(value));
                    match target {
                        Target::Grid(grid) => assigned.max(rounds.of_rules(&module.grids[grid as usize])),
                        Target::Var(_) => assigned,
                    }
                }
                op => op.operands().filter_map(|operand| rounds.0[operand.index()]).max(),
            };
        }
        rounds
    }

    fn of(&self, value: NodeId) -> usize {
        self.0[value.index()].unwrap_or(0)
    }

    /// Returns the first round that starts with the values of a grid's rules known, if they wait for any.
    fn of_rules(&self, grid: &Grid) -> Option<usize> {
        grid.boundary.values().filter_map(|value| Some(self.0[value.index()]? + 1)).max()
    }
}

impl Module {
    /// Returns modules with the same declarations whose steps, taken once each in order, initialise the targets
    /// that `is_requested` selects.
    pub(crate) fn initialisers(&self, is_requested: impl Fn(Target) -> bool) -> Vec<Self> {
        let mut values =
            Vec::from_iter(self.initial.iter().copied().filter(|&(target, _)| is_requested(target)));
        let rounds = Rounds::new(self, &values.iter().copied().collect());
        values.sort_by_key(|&(_, value)| rounds.of(value));
        let module = |values: &[(Target, NodeId)]| {
            let mut module = self.with_assignments(values);
            let waits = |grid: &&mut Grid| rounds.of_rules(grid) > Some(rounds.of(values[0].1));
            // Nothing reads these grids yet, and a rule's value may have become a snapshot.
            for rule in module.grids.iter_mut().filter(waits).flat_map(|grid| &mut grid.boundary.0) {
                *rule = rule.map(|rule| rule.value().map_or(rule, |_| Rule::Edge));
            }
            module
        };
        values.chunk_by(|a, b| rounds.of(a.1) == rounds.of(b.1)).map(module).collect()
    }

    fn with_assignments(&self, values: &[(Target, NodeId)]) -> Self {
        let mut module =
            Self { statements: Vec::new(), checks: Vec::new(), initial: Vec::new(), ..self.clone() };
        for grid in module.grids.iter_mut().filter(|grid| grid.role == Role::Output) {
            grid.role = Role::State;
        }
        let mut starts: FxHashMap<Op, u32> = (self.nodes.iter().map(|node| node.op).zip(0..))
            .filter(|(op, _)| matches!(op, Op::Start(_)))
            .collect();
        for &(target, value) in values {
            module.statements.push(Statement::Assign(target, value));
            if let Target::Var(var) = target {
                module.add_nan_check(var, value);
            }
            if let Some(start) = starts.remove(&Op::Start(target)) {
                module.nodes[start as usize].op = Op::Snapshot(target, start);
                module.statements.push(Statement::Read(NodeId(start)));
            }
        }
        module
    }

    fn add_nan_check(&mut self, var: u32, value: NodeId) {
        let var = &self.vars[var as usize];
        if self.node(value).ty.is_float() && var.ty.is_float() {
            let (is_nan, cause) =
                (NodeId(self.nodes.len() as u32), format!("the initial value of var `{}` is NaN", var.name));
            self.nodes.push(Node { op: Op::Unary(UnaryOp::IsNan, value), ty: Type::Bool });
            self.statements.push(Statement::Check(is_nan, self.checks.len() as u32));
            self.checks.push(Check { line: var.line, cause });
        }
    }
}
