//! `value[ix, iy]`: an offset where the indices are `x + c, y + c`, and otherwise a copy of the
//! value's formula in which only the reads of grids are left to gather.

use rustc_hash::FxHashMap;

use super::inferred_values::Operation;
use super::module_builder::{BuildResult, Choice, ModuleBuilder, Term};
use super::typing::Kind;
use crate::Number;
use crate::diagnostic::ensure;
use crate::ir::{Axis, BinaryOp, NodeId, Op, Scalar, Type};

impl ModuleBuilder {
    /// Builds `value[index[0], index[1]]`.
    pub fn at(&mut self, value: Term, index: [Term; 2]) -> BuildResult<Term> {
        let index = [self.index(index[0])?, self.index(index[1])?];
        self.reindex(value, index)
    }

    /// Converts the index `term` to an `i32`.
    fn index(&mut self, term: Term) -> BuildResult<NodeId> {
        let kind = self.kind(term);
        let is_integer = match kind {
            Kind::Integer => true,
            Kind::Typed(ty) => ty.is_integer(),
            Kind::Fractional => self.constant(term).and_then(Number::to_integer).is_some(),
        };
        let help = "`/` always gives a fraction: divide with `//`, or convert with `i32(floor(...))`";
        ensure!(is_integer, "an index must be an integer, and this is {kind}", help);
        self.coerce(term, Type::I32)
    }

    fn reindex(&mut self, value: Term, index: [NodeId; 2]) -> BuildResult<Term> {
        match value {
            Term::Literal(_) => Ok(value),
            Term::Choice(choice) => {
                let Choice { condition, branches: [a, b], .. } = self.choices[choice];
                let condition = self.reindex(Term::Node(condition), index)?;
                let (a, b) = (self.reindex(a, index)?, self.reindex(b, index)?);
                self.select(condition, a, b)
            }
            Term::Inferred(_) | Term::Node(_) => {
                let node = self.build_typed_node(value)?;
                let node = self.index_node(node, index)?;
                Ok(self.record_result(node, Operation::Index(index), [value; 2]))
            }
        }
    }

    /// Returns `node` at the position `index`.
    pub(super) fn index_node(&mut self, node: NodeId, index: [NodeId; 2]) -> BuildResult<NodeId> {
        match self.offsets(index) {
            [Some(dx), Some(dy)] => self.shift(node, [dx, dy]),
            _ => self.substitute(node, index),
        }
    }

    fn offsets(&self, index: [NodeId; 2]) -> [Option<i32>; 2] {
        Axis::BOTH.map(|axis| self.properties(index[axis as usize]).affine?.offset_along(axis))
    }

    fn shift(&mut self, node: NodeId, by: [i32; 2]) -> BuildResult<NodeId> {
        self.count_expansion()?;
        let (node, by) = match self.module.node(node).op {
            Op::Shift(inner, first) => (inner, add(first, by)),
            _ => (node, by),
        };
        let is_identity = by == [0, 0] || !self.properties(node).varies;
        if is_identity { Ok(node) } else { self.node(Op::Shift(node, by), self.ty(node)) }
    }

    fn add_offset(&mut self, index: NodeId, offset: i32) -> BuildResult<NodeId> {
        if offset == 0 {
            return Ok(index);
        }
        let offset = self.scalar(Scalar::I32(offset))?;
        self.node(Op::Binary(BinaryOp::Add, index, offset), Type::I32)
    }

    /// Reads a grid. An index that is an offset is written `position + c`, the form by which
    /// validation knows that it stays on one side.
    fn gather(&mut self, cells: NodeId, mut index: [NodeId; 2]) -> BuildResult<NodeId> {
        let offsets = self.offsets(index);
        if let [Some(dx), Some(dy)] = offsets {
            return self.shift(cells, [dx, dy]);
        }
        for axis in Axis::BOTH {
            if let Some(offset) = offsets[axis as usize] {
                let position = self.node(Op::Position(axis), Type::I32)?;
                index[axis as usize] = self.add_offset(position, offset)?;
            }
        }
        self.node(Op::Gather(cells, index), self.ty(cells))
    }

    /// Returns the formula of `root` with `index` in the place of `x` and `y`. Formulas can be far deeper
    /// than the stack, so the walk keeps its own.
    fn substitute(&mut self, root: NodeId, index: [NodeId; 2]) -> BuildResult<NodeId> {
        let mut done = FxHashMap::<(NodeId, [i32; 2]), NodeId>::default();
        let mut pending = vec![(root, [0, 0])];
        while let Some(&(node, offset)) = pending.last() {
            self.count_expansion()?;
            let op = self.module.node(node).op;
            let needs: Vec<_> = match op {
                _ if !self.properties(node).varies => Vec::new(),
                Op::Shift(inner, by) => vec![(inner, add(offset, by))],
                Op::Gather(_, inner) => inner.map(|inner| (inner, offset)).into(),
                _ => op.operands().map(|operand| (operand, offset)).collect(),
            };
            if let Some(&need) = needs.iter().find(|need| !done.contains_key(need)) {
                pending.push(need);
                continue;
            }
            let copy = match op {
                _ if !self.properties(node).varies => node,
                Op::Position(axis) => self.add_offset(index[axis as usize], offset[axis as usize])?,
                Op::Start(_) | Op::Snapshot(..) => {
                    let index =
                        [self.add_offset(index[0], offset[0])?, self.add_offset(index[1], offset[1])?];
                    self.gather(node, index)?
                }
                Op::Shift(..) => done[&needs[0]],
                Op::Gather(cells, _) => self.gather(cells, [done[&needs[0]], done[&needs[1]]])?,
                _ => self.node(op.map(|operand| done[&(operand, offset)]), self.ty(node))?,
            };
            done.insert((node, offset), copy);
            pending.pop();
        }
        Ok(done[&(root, [0, 0])])
    }
}

fn add(a: [i32; 2], b: [i32; 2]) -> [i32; 2] {
    [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]
}
