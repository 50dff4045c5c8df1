//! One step: its statements in order, and the value of any node at any position.

use std::rc::Rc;

use halogrid_core::ir::{Axis, Module, NodeId, Op, Statement, Target};
use halogrid_core::{Boundary, Scalar, Size};
use rustc_hash::FxHashMap;

use super::{State, arithmetic, boundary};

pub(super) struct Step<'m> {
    module: &'m Module,
    /// The state before the step.
    start: Rc<State>,
    /// The state after the statements so far. It is copied on write.
    pub current: Rc<State>,
    snapshots: FxHashMap<NodeId, Rc<State>>,
    /// Memoizes the values of the current statement, so that a shared subexpression is evaluated once.
    cache: FxHashMap<(NodeId, [i32; 2]), f64>,
    pub is_last: bool,
}

fn iter_positions(size: Size) -> impl Iterator<Item = [i32; 2]> {
    (0..size.ny as i32).flat_map(move |y| (0..size.nx as i32).map(move |x| [x, y]))
}

impl<'m> Step<'m> {
    pub fn new(module: &'m Module, state: &State) -> Self {
        let (start, snapshots, cache) = (Rc::new(state.clone()), FxHashMap::default(), FxHashMap::default());
        Self { module, current: start.clone(), start, snapshots, cache, is_last: false }
    }

    /// Runs a block, and returns the statements after its end, or the line of a check that failed.
    pub fn run_block(&mut self, mut statements: &'m [Statement]) -> Result<&'m [Statement], u32> {
        while let Some(&statement) = statements.split_off_first() {
            self.cache.clear();
            match statement {
                Statement::Read(node) => _ = self.snapshots.insert(node, self.current.clone()),
                Statement::Assign(target, value) => self.assign(target, value),
                Statement::Repeat(count) => {
                    statements = (0..count).try_fold(statements, |_, _| self.run_block(statements))?
                }
                Statement::End => break,
                Statement::Until(condition) => self.is_last = self.evaluate(condition, [0, 0]) != 0.0,
                Statement::Check(failed, check) if self.evaluate(failed, [0, 0]) != 0.0 => {
                    return Err(self.module.checks[check as usize].line);
                }
                Statement::Check(..) => {}
            }
        }
        Ok(statements)
    }

    pub fn assign(&mut self, target: Target, value: NodeId) {
        match target {
            Target::Grid(grid) => {
                let element = self.module.grids[grid as usize].element;
                let mut cells = self.current.grids[grid as usize].clone();
                for position in iter_positions(self.start.size) {
                    let index = cells.index(position.map(i64::from));
                    cells.values[index] = arithmetic::stored(self.evaluate(value, position), element);
                }
                Rc::make_mut(&mut self.current).grids[grid as usize] = cells;
            }
            Target::Var(var) => {
                let value =
                    arithmetic::stored(self.evaluate(value, [0, 0]), self.module.type_of(target).element());
                Rc::make_mut(&mut self.current).vars[var as usize] = value;
            }
        }
    }

    fn evaluate(&mut self, id: NodeId, position: [i32; 2]) -> f64 {
        let (op, ty) = (self.module.node(id).op, self.module.node(id).ty);
        let key = (id, if let Op::Reduce(..) = op { [0, 0] } else { position });
        let get_length = |size: Size, axis: Axis| [size.nx, size.ny][axis as usize] as f64;
        let value = match op {
            Op::Const(bits) => return Scalar::from_bits(ty, bits).to_f64(),
            Op::Position(axis) => return position[axis as usize].into(),
            Op::DomainSize(axis) => return get_length(self.start.size, axis),
            Op::Step => return (self.start.step as i32).into(),
            Op::Param(param) => return self.start.params[param as usize],
            Op::Start(target) => return self.read(target, &self.start.clone(), position),
            Op::Snapshot(target, _) => return self.read(target, &self.snapshots[&id].clone(), position),
            Op::GridSize(grid, axis) => return get_length(self.start.grids[grid as usize].size, axis),
            Op::Shift(a, [dx, dy]) => return self.evaluate(a, [position[0] + dx, position[1] + dy]),
            _ if self.cache.contains_key(&key) => return self.cache[&key],
            Op::Unary(op, a) => arithmetic::unary(op, self.evaluate(a, position), self.module.node(a).ty),
            Op::Binary(op, a, b) => {
                let (left, right) = (self.evaluate(a, position), self.evaluate(b, position));
                arithmetic::binary(op, left, right, self.module.node(a).ty)
            }
            Op::Select(condition, a, b) => {
                let taken = if self.evaluate(condition, position) != 0.0 { a } else { b };
                self.evaluate(taken, position)
            }
            Op::Cast(a) => arithmetic::cast(self.evaluate(a, position), self.module.node(a).ty, ty),
            Op::Gather(cells, index) => {
                let index = index.map(|index| self.evaluate(index, position) as i32);
                self.evaluate(cells, index)
            }
            Op::Reduce(op, a) => {
                let values: Vec<_> =
                    iter_positions(self.start.size).map(|position| self.evaluate(a, position)).collect();
                arithmetic::reduce(op, &values, self.module.node(a).ty)
            }
        };
        self.cache.insert(key, value);
        value
    }

    /// Returns the value of `target` in `state`, at a `position` that may be outside the grid.
    fn read(&mut self, target: Target, state: &State, position: [i32; 2]) -> f64 {
        let (grid, cells) = match target {
            Target::Grid(grid) => (&self.module.grids[grid as usize], &state.grids[grid as usize]),
            Target::Var(var) => return state.vars[var as usize],
        };
        let position = position.map(i64::from);
        if (0..cells.size.nx as i64).contains(&position[0])
            && (0..cells.size.ny as i64).contains(&position[1])
        {
            return cells.at(position);
        }
        let rules = grid.boundary.0.map(|rule| {
            let element = if rule?.negates() { grid.element.read_as().element() } else { grid.element };
            Some(rule?.map(|value| arithmetic::stored(self.evaluate(value, [0, 0]), element)))
        });
        boundary::read_cell(cells, Boundary(rules), position, grid.element.read_as())
    }
}
