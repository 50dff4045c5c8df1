//! Reads and assigns grids and vars, `repeat` and `until`.

use rustc_hash::FxHashMap;

use super::module_builder::{BuildResult, ModuleBuilder, Term};
use super::number::Number;
use super::typing::{BOOL_TO_NUMBER, Kind};
use crate::diagnostic::ensure;
use crate::ir::{BinaryOp, Check, Grid, NodeId, Op, Role, Statement, Target, Type, UnaryOp};
use crate::{Diagnostic, ElementType};

const FALSE: Term = Term::Literal(Number::Bool(false));

impl ModuleBuilder {
    fn role(&self, target: Target) -> Option<Role> {
        let Target::Grid(grid) = target else { return None };
        Some(self.module.grids[grid as usize].role)
    }

    /// Returns what a target holds when the step starts.
    pub fn start(&mut self, target: Target) -> BuildResult<Term> {
        let name = self.module.name(target);
        let help = "assign it first, or declare it as a `state` to carry it from step to step";
        let is_output = self.role(target) == Some(Role::Output);
        ensure!(!is_output, "output `{name}` is read before it is assigned", help);
        self.node(Op::Start(target), self.module.type_of(target)).map(Term::Node)
    }

    /// Returns what a target holds now.
    pub fn read(&mut self, target: Target) -> BuildResult<Term> {
        let is_start_value = match self.role(target) {
            Some(Role::Input | Role::Table) => true,
            Some(Role::Output) => !self.assigned.contains(&target),
            Some(Role::State) | None => self.loops.is_empty() && !self.assigned.contains(&target),
        };
        if is_start_value {
            return self.start(target);
        }
        if let Some(&node) = self.current.get(&target) {
            return Ok(Term::Node(node));
        }
        let serial = self.module.nodes.len() as u32;
        let node = self.node(Op::Snapshot(target, serial), self.module.type_of(target))?;
        self.module.statements.push(Statement::Read(node));
        self.current.insert(target, node);
        Ok(Term::Node(node))
    }

    /// Converts `value` for a store to a cell of `element`. An untyped one takes the cell's type; the provider
    /// converts a typed one.
    pub(super) fn convert_for_store(&mut self, value: Term, element: ElementType) -> BuildResult<NodeId> {
        ensure!(self.kind(value) != Kind::BOOL, "a `bool` cannot be stored as `{element}`", BOOL_TO_NUMBER);
        match value {
            Term::Inferred(_) if element == ElementType::F64 => return self.coerce(value, Type::F64),
            Term::Inferred(_) | Term::Node(_) => return self.build_typed_node(value),
            Term::Literal(_) | Term::Choice(_) => {}
        }
        let rounded = self.map_literals(value, &mut |_, number| {
            Ok(Term::Literal(match (number, element.range()) {
                (Number::Float(value), Some((low, high))) => {
                    Number::Int((value.round_ties_even() as i64).clamp(low, high))
                }
                (_, None) if element == ElementType::F16 => {
                    Number::Float(<crate::f16 as crate::Element>::from_f64(number.to_f64()).into())
                }
                _ => number,
            }))
        })?;
        self.coerce(rounded, element.read_as())
    }

    pub(super) fn convert_for_assignment(&mut self, target: Target, value: Term) -> BuildResult<NodeId> {
        let name = self.module.name(target).to_owned();
        match target {
            Target::Grid(grid) => {
                let Grid { role, element, .. } = self.module.grids[grid as usize];
                let help = "declare it as a `state`, or assign to an `output`";
                ensure!(role.is_written(), "{role} `{name}` is read-only", help);
                self.convert_for_store(value, element)
            }
            Target::Var(_) => {
                let node = self.convert_for_store(value, self.module.type_of(target).element())?;
                self.require_scalar(node, &format!("var `{name}`"))?;
                Ok(node)
            }
        }
    }

    fn require_scalar(&self, node: NodeId, user: &str) -> BuildResult<()> {
        let help = "reduce it with `sum_all`, `min_all` or `max_all`, or read one cell, as in `u[0, 0]`";
        let is_scalar = !self.properties(node).varies;
        ensure!(is_scalar, "{user} needs a scalar, and this value depends on position", help);
        Ok(())
    }

    /// Builds `target = value`.
    pub fn assign(&mut self, target: Target, value: Term) -> BuildResult<()> {
        let node = self.convert_for_assignment(target, value)?;
        self.module.statements.push(Statement::Assign(target, node));
        self.assigned.insert(target);
        self.current.remove(&target);
        let is_float_var = matches!(target, Target::Var(_)) && self.module.type_of(target).is_float();
        if is_float_var && self.ty(node).is_float() {
            let is_nan = self.unary(UnaryOp::IsNan, Term::Node(node))?;
            self.check(is_nan, format!("var `{}` became NaN", self.module.name(target)))?;
        }
        Ok(())
    }

    fn check(&mut self, failed: Term, cause: String) -> BuildResult<()> {
        if self.constant(failed) != Some(Number::Bool(false)) {
            let failed = self.build_typed_node(failed)?;
            self.module.statements.push(Statement::Check(failed, self.module.checks.len() as u32));
            self.module.checks.push(Check { line: self.line, cause });
        }
        Ok(())
    }

    pub fn begin_repeat(&mut self, count: u32) {
        let assigned_before = if count == 0 { self.assigned.clone() } else { Default::default() };
        self.loops.push((self.module.statements.len(), count, assigned_before));
        self.module.statements.push(Statement::Repeat(count));
        self.current.clear();
    }

    pub fn end_repeat(&mut self) {
        self.module.statements.push(Statement::End);
        self.current.clear();
        if let Some((first, 0, assigned_before)) = self.loops.pop() {
            self.module.statements.truncate(first);
            self.assigned = assigned_before;
        }
    }

    /// Builds `until condition`.
    pub fn until(&mut self, condition: Term) -> BuildResult<()> {
        ensure!(self.loops.is_empty(), "`until` cannot be inside `repeat`", "move it after the loop");
        let has_until = self.module.statements.iter().any(|it| matches!(it, Statement::Until(_)));
        ensure!(!has_until, "a program has at most one `until`", "join the conditions with `||`");
        self.require_bool("until", condition)?;
        let node = self.build_typed_node(condition)?;
        self.require_scalar(node, "`until`")?;
        let compares_nan = self.compares_nan(node)?;
        self.check(compares_nan, "`until` compared a NaN".into())?;
        self.module.statements.push(Statement::Until(node));
        Ok(())
    }

    /// Returns whether deciding a condition compares a NaN. Operands that `&&`, `||` and `if` pass over do
    /// not count, so `is_nan(e) || e < limit` ends a run without an error.
    fn compares_nan(&mut self, condition: NodeId) -> BuildResult<Term> {
        let mut found = FxHashMap::<NodeId, Term>::default();
        let mut is_needed = vec![false; condition.index() + 1];
        is_needed[condition.index()] = true;
        for index in (0..is_needed.len()).rev() {
            let node = self.module.nodes[index];
            if is_needed[index] && node.ty == Type::Bool {
                node.op
                    .operands()
                    .for_each(|operand| is_needed[operand.index()] = self.ty(operand) == Type::Bool);
            }
        }
        for node in (0..is_needed.len()).filter(|&index| is_needed[index]).map(|index| NodeId(index as u32)) {
            let of = |operand| found.get(&operand).copied().unwrap_or(FALSE);
            let (first, second) = match self.module.node(node).op {
                Op::Binary(_, a, b) if self.ty(a).is_float() => {
                    (self.unary(UnaryOp::IsNan, Term::Node(a))?, self.unary(UnaryOp::IsNan, Term::Node(b))?)
                }
                Op::Binary(BinaryOp::And, a, b) => (of(a), self.select(Term::Node(a), of(b), FALSE)?),
                Op::Binary(BinaryOp::Or, a, b) => (of(a), self.select(Term::Node(a), FALSE, of(b))?),
                Op::Binary(_, a, b) => (of(a), of(b)),
                Op::Select(c, a, b) => (of(c), self.select(Term::Node(c), of(a), of(b))?),
                Op::Unary(_, a) => (of(a), FALSE),
                _ => (FALSE, FALSE),
            };
            found.insert(node, self.binary(BinaryOp::Or, first, second)?);
        }
        Ok(found[&condition])
    }

    /// Returns an output that no statement assigns.
    pub fn find_unassigned_output(&self) -> Option<(Target, Diagnostic)> {
        let mut grids = (0..self.module.grids.len() as u32).map(Target::Grid);
        let target =
            grids.find(|&grid| self.role(grid) == Some(Role::Output) && !self.assigned.contains(&grid))?;
        let name = self.module.name(target);
        let message = format!("output `{name}` is never assigned");
        Some((target, Diagnostic::new(message, format!("add `{name} = ...`"))))
    }
}
