//! The invariants that providers rely on. The builder keeps them by construction, short of a
//! value that escapes its `repeat`; a module read from bytes could break any of them.

use super::{Axis, Module, Node, NodeId, Op, Rule, Statement, Target, Type, varies};
use crate::{Diagnostic, limits};

/// Why a module cannot run, and the node at fault.
pub(crate) struct Invalid {
    pub node: Option<NodeId>,
    pub diagnostic: Diagnostic,
}

impl Invalid {
    pub fn at(node: NodeId, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { node: Some(node), diagnostic: Diagnostic::new(message, help) }
    }
}

fn ensure(holds: bool, what: &str) -> Result<(), Invalid> {
    let malformed =
        || Diagnostic::new(format!("the program is malformed: {what}"), "build it again from its source");
    if holds { Ok(()) } else { Err(Invalid { node: None, diagnostic: malformed() }) }
}

/// What is known of a node once its operands are checked.
#[derive(Clone, Copy)]
struct NodeProperties {
    varies: bool,
    reads_grids: bool,
    /// The first and the last statement that may use it.
    scope: (usize, usize),
}

impl Module {
    /// Checks everything but the boundary rules' cover, which [`super::analyse_accesses`] does.
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        // The slack is for the checks that the programs of initial values add.
        ensure(self.nodes.len() <= 2 * limits::OPERATIONS, "too many operations")?;
        let properties = self.check_nodes(&self.snapshot_scopes()?)?;
        let at_start =
            |node: NodeId| properties.get(node.index()).filter(|properties| properties.scope.0 == 0);
        let plain_number = |node: NodeId| {
            at_start(node).is_some_and(|properties| !properties.varies && !properties.reads_grids)
                && self.node(node).ty != Type::Bool
        };
        for grid in &self.grids {
            ensure(grid.boundary.values().all(plain_number), "a boundary value is not a plain scalar")?;
            let paired = |axis| {
                let [low, high] = grid.boundary.along(axis).map(|rule| rule == Some(Rule::Wrap));
                low == high
            };
            ensure(Axis::BOTH.into_iter().all(paired), "`wrap` is on one side only")?;
        }
        for scalar in self.params.iter().chain(&self.vars) {
            let is_number = scalar.ty != Type::Bool && scalar.default.is_none_or(plain_number);
            ensure(is_number, "a scalar is ill-typed")?;
        }
        for &(target, value) in &self.initial {
            ensure(at_start(value).is_some(), "an initial value depends on the step")?;
            self.check_assignment(target, value, properties[value.index()].varies)?;
        }
        self.check_statements(&properties)
    }

    /// Returns, for each node that a `Read` defines, the statements that may use it.
    fn snapshot_scopes(&self) -> Result<Vec<Option<(usize, usize)>>, Invalid> {
        let mut scopes = vec![None; self.nodes.len()];
        let mut block_ends = vec![usize::MAX];
        for (index, statement) in self.statements.iter().enumerate().rev() {
            match *statement {
                Statement::End => block_ends.push(index),
                Statement::Repeat(count) => {
                    block_ends.pop();
                    ensure(count > 0 && !block_ends.is_empty(), "a `repeat` is empty or not closed")?;
                }
                Statement::Read(node) => {
                    ensure(scopes.get(node.index()) == Some(&None), "a snapshot is taken twice")?;
                    ensure(matches!(self.node(node).op, Op::Snapshot(..)), "a read defines no snapshot")?;
                    scopes[node.index()] = block_ends.last().map(|&end| (index + 1, end));
                }
                Statement::Until(_) => ensure(block_ends.len() == 1, "`until` is inside a `repeat`")?,
                Statement::Assign(..) | Statement::Check(..) => {}
            }
            ensure(block_ends.len() <= limits::NESTING + 1, "`repeat` is nested too deeply")?;
        }
        ensure(block_ends.len() == 1, "a block is closed twice")?;
        Ok(scopes)
    }

    fn check_nodes(&self, snapshots: &[Option<(usize, usize)>]) -> Result<Vec<NodeProperties>, Invalid> {
        let mut properties: Vec<NodeProperties> = Vec::with_capacity(self.nodes.len());
        for (index, &node) in self.nodes.iter().enumerate() {
            ensure(node.op.operands().all(|it| it.index() < index), "an operand comes after its use")?;
            ensure(self.result_type(node) == Some(node.ty), "an operation is ill-typed")?;
            let own = match node.op {
                Op::Snapshot(..) => snapshots[index].unwrap_or((usize::MAX, 0)),
                _ => (0, usize::MAX),
            };
            let operands = || node.op.operands().map(|operand| properties[operand.index()]);
            properties.push(NodeProperties {
                varies: varies(node.op, |operand| properties[operand.index()].varies),
                reads_grids: self.grid_of(NodeId(index as u32)).is_some()
                    || matches!(node.op, Op::Reduce(..))
                    || operands().any(|operand| operand.reads_grids),
                scope: operands().fold(own, |a, b| (a.0.max(b.scope.0), a.1.min(b.scope.1))),
            });
        }
        Ok(properties)
    }

    fn declares(&self, target: Target) -> bool {
        match target {
            Target::Grid(grid) => (grid as usize) < self.grids.len(),
            Target::Var(var) => (var as usize) < self.vars.len(),
        }
    }

    fn result_type(&self, node: Node) -> Option<Type> {
        let ty = |operand| self.node(operand).ty;
        match node.op {
            Op::Const(bits) => (super::Scalar::from_bits(node.ty, bits).bits() == bits).then_some(node.ty),
            Op::Position(_) | Op::DomainSize(_) | Op::Step => Some(Type::I32),
            Op::GridSize(grid, _) => self.declares(Target::Grid(grid)).then_some(Type::I32),
            Op::Param(param) => self.params.get(param as usize).map(|param| param.ty),
            Op::Start(target) | Op::Snapshot(target, _) => {
                self.declares(target).then(|| self.type_of(target))
            }
            Op::Unary(op, a) => op.result(ty(a)),
            Op::Binary(op, a, b) => op.result(ty(a)).filter(|_| ty(a) == ty(b)),
            Op::Select(c, a, b) => (ty(c) == Type::Bool && ty(a) == ty(b)).then(|| ty(a)),
            Op::Cast(_) => (node.ty != Type::Bool).then_some(node.ty),
            Op::Shift(a, _) => Some(ty(a)),
            Op::Gather(cells, indices) => {
                (self.grid_of(cells).is_some() && indices.map(ty) == [Type::I32; 2]).then(|| ty(cells))
            }
            Op::Reduce(op, a) => op.result(ty(a)),
        }
    }

    fn check_assignment(&self, target: Target, value: NodeId, varies: bool) -> Result<(), Invalid> {
        let allowed = self.declares(target)
            && self.node(value).ty != Type::Bool
            && match target {
                Target::Grid(grid) => self.grids[grid as usize].role.is_written(),
                Target::Var(_) => !varies,
            };
        ensure(allowed, "an assignment is ill-typed")
    }

    fn check_statements(&self, properties: &[NodeProperties]) -> Result<(), Invalid> {
        for (index, &statement) in self.statements.iter().enumerate() {
            let (Statement::Assign(_, node) | Statement::Until(node) | Statement::Check(node, _)) = statement
            else {
                continue;
            };
            ensure(node.index() < properties.len(), "a statement uses no node")?;
            let NodeProperties { varies, scope: (first, last), .. } = properties[node.index()];
            if !(first..=last).contains(&index) {
                let message = "a value that was read inside a `repeat` is used outside it";
                return Err(Invalid::at(node, message, "read the state or var again after the loop"));
            }
            match statement {
                Statement::Assign(target, value) => self.check_assignment(target, value, varies)?,
                _ => ensure(!varies && self.node(node).ty == Type::Bool, "a condition is not a scalar bool")?,
            }
            if let Statement::Check(_, check) = statement {
                ensure((check as usize) < self.checks.len(), "a check has no message")?;
            }
        }
        let untils = self.statements.iter().filter(|statement| matches!(statement, Statement::Until(_)));
        ensure(untils.count() <= 1, "there are two `until`s")
    }
}
