//! Floats whose precision no operand fixes, such as `step * 0.001`, `x / nx` and `sqrt(step)`.
//!
//! Where the real type is `f32`, such a value is built in `f32` and its expression is recorded. A use that needs an
//! `f64` builds the expression again in `f64`, from the integers and the unrounded literals.

use super::inferred_values::Operation;
use super::module_builder::{BuildResult, InferredValue, ModuleBuilder, Term, TermKey};
use crate::ir::{NodeId, Op, Type};

impl ModuleBuilder {
    /// Returns `None` if `term` has a fixed precision.
    fn get_key(&self, term: Term) -> Option<TermKey> {
        let bits = match term {
            Term::Literal(number) => number.to_f64().to_bits(),
            Term::Choice(index) | Term::Inferred(index) => index as u64,
            Term::Node(node) => self.ty(node).is_integer().then_some(node.0)?.into(),
        };
        Some((std::mem::discriminant(&term), bits))
    }

    /// Returns the term for `node`, which is the result of `operation` on `operands`.
    pub(super) fn record_result(&mut self, node: NodeId, operation: Operation, operands: [Term; 2]) -> Term {
        let (Type::F32, [Some(a), Some(b)]) = (self.ty(node), operands.map(|term| self.get_key(term))) else {
            return Term::Node(node);
        };
        let entry = self.inferred.entry((operation, [a, b]));
        let index = entry.index();
        entry.or_insert(InferredValue { operands, f32_node: node, f64_node: None });
        Term::Inferred(index)
    }

    /// Builds the value with index `root` in `f64`. Expressions can be too deep for recursion.
    pub(super) fn build_in_f64(&mut self, root: usize) -> BuildResult<NodeId> {
        let mut pending = vec![root];
        while let Some(&index) = pending.last() {
            let (&(operation, _), &InferredValue { operands, f64_node, .. }) =
                self.inferred.get_index(index).expect("a term indexes a recorded value");
            let unbuilt_operand = operands.into_iter().find_map(|operand| match operand {
                Term::Inferred(operand) if self.inferred[operand].f64_node.is_none() => Some(operand),
                _ => None,
            });
            if let Some(operand) = unbuilt_operand {
                pending.push(operand);
                continue;
            }
            if f64_node.is_none() {
                self.inferred[index].f64_node = Some(self.build_expression(operation, operands)?);
            }
            pending.pop();
        }
        Ok(self.inferred[root].f64_node.expect("the loop ends when `root` is built"))
    }

    fn build_expression(&mut self, operation: Operation, [a, b]: [Term; 2]) -> BuildResult<NodeId> {
        let (a, b) = (self.coerce(a, Type::F64)?, self.coerce(b, Type::F64)?);
        match operation {
            Operation::Convert => Ok(a),
            Operation::Unary(op) => self.node(Op::Unary(op, a), Type::F64),
            Operation::Binary(op) => self.node(Op::Binary(op, a, b), Type::F64),
            Operation::Select(condition) => self.node(Op::Select(condition, a, b), Type::F64),
            Operation::Index(index) => self.index_node(a, index),
        }
    }
}
