//! Lowers the module's expression nodes to the graph's.

use halogrid_core::Type;
use halogrid_core::ir::{Axis, NodeId, Op as Source, Role, Target};

use super::StepLowering;
use crate::graph::{ArrayId, Load, Op, Value};
use crate::plan::Given;
use crate::{Primitive, boundary, maths};

impl<'g> StepLowering<'g> {
    /// Lowers `root` and its operands. Expressions can be deeper than the call stack, so it iterates.
    pub(super) fn lower_value(&mut self, root: NodeId) -> Value<'g> {
        let mut pending = vec![root];
        while let Some(&node) = pending.last() {
            match self.module.node(node).op.operands().find(|it| self.values[it.index()].is_none()) {
                Some(missing) => pending.push(missing),
                None if self.values[node.index()].is_some() => _ = pending.pop(),
                None => self.values[node.index()] = Some(self.lower_node(node).id),
            }
        }
        self.get_value(root)
    }

    fn get_value(&self, node: NodeId) -> Value<'g> {
        Value { graph: self.graph, id: self.values[node.index()].expect("operands are lowered first") }
    }

    fn add_given(&self, given: Given, ty: Type) -> Value<'g> {
        let segment = if given == Given::Step { self.graph.borrow().step_start } else { 0 };
        Value::new(self.graph, Op::Given(given, segment), ty)
    }

    fn lower_node(&mut self, id: NodeId) -> Value<'g> {
        let (op, ty, get) = (self.module.node(id).op, self.module.node(id).ty, |node| self.get_value(node));
        match op {
            Source::Const(bits) => Value::new(self.graph, Op::Primitive(Primitive::Const(bits)), ty),
            Source::Position(axis) => Value::new(self.graph, Op::Position(axis), Type::I32),
            Source::DomainSize(axis) => self.add_given(Given::DomainSize(axis), ty),
            Source::GridSize(grid, axis) => self.add_given(Given::GridSize(grid as usize, axis), ty),
            Source::Step => self.add_given(Given::Step, ty),
            Source::Param(param) => self.add_given(Given::Param(param as usize), ty),
            Source::Start(_) | Source::Snapshot(..) => match self.get_binding(id) {
                (Target::Grid(grid), array) => self.lower_load(grid as usize, array),
                (Target::Var(_), id) => Value { graph: self.graph, id },
            },
            Source::Unary(op, a) => maths::expand_unary(op, get(a)),
            Source::Binary(op, a, b) => maths::expand_binary(op, get(a), get(b)),
            Source::Select(condition, a, b) => get(condition).select(get(a), get(b)),
            Source::Cast(a) => maths::cast(get(a), ty),
            Source::Shift(a, offset) => self.translator.shift(self.get_value(a), offset),
            Source::Gather(cells, indices) => {
                let grid = self.module.grid_of(cells).expect("it was validated");
                self.lower_gather(grid, self.get_binding(cells).1, indices.map(get))
            }
            Source::Reduce(op, a) => Value::new(self.graph, Op::Reduce(op, get(a).id), ty),
        }
    }

    fn get_binding(&self, node: NodeId) -> (Target, usize) {
        match self.module.node(node).op {
            Source::Start(target) => (target, self.initial[&target]),
            Source::Snapshot(target, _) => (target, self.snapshots[&node]),
            _ => unreachable!("no other node refers to a target"),
        }
    }

    /// Returns the index of the boundary of `grid` in this step, whose boundaries are the graph's last.
    fn get_boundary_index(&self, grid: usize) -> usize {
        self.graph.borrow().boundaries.len() - self.module.grids.len() + grid
    }

    /// Lowers a read of `array` as a version of `grid`.
    fn lower_load(&self, grid: usize, array: ArrayId) -> Value<'g> {
        let declared = &self.module.grids[grid];
        if declared.role == Role::Table {
            let position = Axis::BOTH.map(|axis| Value::new(self.graph, Op::Position(axis), Type::I32));
            return self.lower_gather(grid, array, position);
        }
        let (ty, boundary) = (declared.element.read_as(), self.get_boundary_index(grid));
        let load = |array| Value::new(self.graph, Op::Load(Load { array, boundary, base: [0, 0] }), ty);
        // Negated cells may not fit the stored type, so such a grid is widened before its rules apply.
        let negates = declared.boundary.0.iter().flatten().any(|rule| rule.negates());
        let is_widened = negates && ty.element() != declared.element;
        load(if is_widened { self.add_computed_array(grid, load(array), ty.element()) } else { array })
    }

    fn lower_gather(&self, grid: usize, array: ArrayId, indices: [Value<'g>; 2]) -> Value<'g> {
        let is_table = self.module.grids[grid].role == Role::Table;
        let get_size = |axis| if is_table { Given::GridSize(grid, axis) } else { Given::DomainSize(axis) };
        let size = Axis::BOTH.map(|axis| self.add_given(get_size(axis), Type::I32));
        let rules = self.graph.borrow().boundaries[self.get_boundary_index(grid)].rules;
        boundary::gather(array, indices, size, rules.map(|id| Value { graph: self.graph, id }))
    }
}
