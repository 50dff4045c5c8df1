//! Folds an index that is known only at run time, with primitives.

use halogrid_core::Type;
use halogrid_core::ir::{Axis, Boundary, Rule};

use super::fold::{Rules, classify_rules};
use crate::graph::{Array, ArrayId, Node, Op, Origin, SharedGraph, Value};
use crate::plan::{Given, Instruction, Operation};
use crate::{Bounds, Kernel, maths};

/// A value for each axis.
type Pair<'g> = [Value<'g>; 2];

/// A [`FoldedIndex`](super::FoldedIndex) of values in the graph.
struct SymbolicFold<'g> {
    /// The index before the rules that do not mirror, so it may still lie outside.
    index: Value<'g>,
    is_negated: Value<'g>,
    wall_counts: [Value<'g>; 2],
}

fn fold<'g>(index: Value<'g>, n: Value<'g>, rules: &Rules<Value<'g>>) -> SymbolicFold<'g> {
    let (never, zero) = (index.constant(Type::Bool, 0.0), index.constant_like(0));
    let count = |condition| maths::cast(condition, Type::I32);
    let [mirrors, reflects, negates] = classify_rules(rules);
    let [low_skip, high_skip] = reflects.map(i32::from);
    if let Some(Rule::Wrap) = rules[0] {
        let index = index - n * maths::floor_div(index, n);
        return SymbolicFold { index, is_negated: never, wall_counts: [zero; 2] };
    }
    let mirrored_high = |index: Value<'g>| (n - 1 - high_skip) - (index - n);
    if mirrors != [true; 2] {
        let [low, high] = [(0, index.lt(0)), (1, index.ge(n))]
            .map(|(side, is_outside)| if mirrors[side] { is_outside } else { never });
        let mirrored_low = index.constant_like(low_skip - 1) - index.max(-i32::MAX);
        let index = low.select(mirrored_low, high.select(mirrored_high(index), index));
        let is_negated = [low, high].into_iter().zip(negates).find(|it| it.1).map_or(never, |it| it.0);
        return SymbolicFold { index, is_negated, wall_counts: [count(low), count(high)] };
    }
    // The period can be 2^31, so the division is unsigned, on the index's distance from the origin.
    let period = (maths::cast(n - low_skip, Type::U32) + maths::cast(n - high_skip, Type::U32)).max(1);
    let sign = index >> 31;
    let distance = maths::cast(index ^ sign, Type::U32);
    let period_count = maths::cast(maths::floor_div(distance, period), Type::I32) ^ sign;
    let remainder = index - period_count * maths::cast(period, Type::I32);
    let (is_mirrored, is_odd) = (remainder.ge(n), (period_count & 1).eq(1));
    let (is_negated, wall_counts) = match negates {
        [true, true] => (is_mirrored, [-period_count, period_count + count(is_mirrored)]),
        [true, false] => (is_odd, [count(is_odd), zero]),
        [false, true] => (is_odd ^ is_mirrored, [zero, count(is_odd ^ is_mirrored)]),
        [false, false] => (never, [zero; 2]),
    };
    SymbolicFold { index: is_mirrored.select(mirrored_high(remainder), remainder), is_negated, wall_counts }
}

impl<'g> SymbolicFold<'g> {
    /// Returns the value at the index on an axis of `n` cells, given the `cell` that is nearest to `self.index`.
    fn apply_rules(&self, cell: Value<'g>, n: Value<'g>, rules: Rules<Value<'g>>) -> Value<'g> {
        let mut value = cell;
        for (rule, is_outside) in rules.into_iter().zip([self.index.lt(0), self.index.ge(n)]) {
            if let Some(Rule::Constant(constant)) = rule {
                value = is_outside.select(constant, value);
            }
        }
        let signed = self.is_negated.select(-value, value);
        let wall_counts = rules.into_iter().zip(self.wall_counts).filter_map(|(rule, count)| match rule {
            Some(Rule::AntisymmetricAbout(wall)) => {
                Some((count.ne(0), maths::cast(count, cell.ty()) * (wall + wall)))
            }
            _ => None,
        });
        let total = wall_counts.reduce(|low, high| (low.0 | high.0, low.1 + high.1));
        total.map_or(signed, |(any, sum)| any.select(sum + signed, signed))
    }
}

/// Returns the value at any `index` of a grid of `size`. `cell` loads it, given the folded and the clamped index.
fn load_folded<'g>(
    index: Pair<'g>,
    size: Pair<'g>,
    boundary: Boundary<Value<'g>>,
    cell: impl FnOnce(Pair<'g>, Pair<'g>) -> Value<'g>,
) -> Value<'g> {
    let rules = Axis::BOTH.map(|axis| boundary.along(axis));
    let folded = [0, 1].map(|axis| fold(index[axis], size[axis], &rules[axis]));
    let inside = [0, 1].map(|axis| folded[axis].index.min(size[axis] - 1).max(0));
    let cell = cell([0, 1].map(|axis| folded[axis].index), inside);
    [0, 1].into_iter().fold(cell, |value, axis| folded[axis].apply_rules(value, size[axis], rules[axis]))
}

fn cell<'g>(array: ArrayId, index: Pair<'g>) -> Value<'g> {
    let ty = index[0].graph.borrow().arrays[array].element.read_as();
    Value::new(index[0].graph, Op::Gather(array, index.map(|index| index.id)), ty)
}

/// Returns the value at any `index` of `array`, which has `size` cells and `boundary`.
pub(crate) fn gather<'g>(
    array: ArrayId,
    index: Pair<'g>,
    size: Pair<'g>,
    boundary: Boundary<Value<'g>>,
) -> Value<'g> {
    load_folded(index, size, boundary, |_, inside| cell(array, inside))
}

/// What a uniform of a boundary's [`kernel`] stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Known<V> {
    /// The columns or rows of the grid.
    Size(Axis),
    /// The value of a rule.
    Value(V),
}

/// Returns a kernel for the value, of type `ty`, at any position of a grid with `boundary`, and its uniforms. Table 0 is
/// the grid. Table 1 is the array that the `halo` rule reads, at indices that the back end must clamp to its halo.
pub fn kernel<V: Copy>(boundary: Boundary<V>, ty: Type) -> (Kernel, Vec<Known<V>>) {
    let (graph, element, mut uniforms) = (SharedGraph::default(), ty.element(), Vec::new());
    let array = Array { element, bounds: Bounds::of(element), grid: 0, origin: Origin::Start(0) };
    graph.borrow_mut().arrays.extend([array; 2]);
    let mut uniform = |known, ty| {
        uniforms.push(known);
        Value::new(&graph, Op::Given(Given::Param(uniforms.len() - 1), 0), ty)
    };
    let size = Axis::BOTH.map(|axis| uniform(Known::Size(axis), Type::I32).assume(Bounds(1, 1 << 30)));
    let boundary = boundary.map(|value| uniform(Known::Value(value), ty));
    let position = Axis::BOTH.map(|axis| Value::new(&graph, Op::Position(axis), Type::I32));
    let value = load_folded(position, size, boundary, |folded, inside| {
        let [x, y] = [0, 1].map(|axis| {
            let is_outside = [folded[axis].lt(0), folded[axis].ge(size[axis])];
            let sides = boundary.along(Axis::BOTH[axis]).into_iter().zip(is_outside);
            let halos = sides.filter(|(rule, _)| matches!(rule, Some(Rule::Halo)));
            halos.fold(size[0].constant(Type::Bool, 0.0), |any, (_, is_outside)| any | is_outside)
        });
        let in_halo = cell(1, [x.select(folded[0], inside[0]), y.select(folded[1], inside[1])]);
        if boundary.uses_halo() { (x | y).select(in_halo, cell(0, inside)) } else { cell(0, inside) }
    });
    let instruction = |node: &Node| {
        let operation = match node.op {
            Op::Primitive(primitive) => Operation::Primitive(primitive),
            Op::Position(axis) => Operation::Position(axis),
            Op::Given(Given::Param(uniform), _) => Operation::Uniform(uniform),
            Op::Gather(table, index) => Operation::Gather(table, index),
            _ => unreachable!("a fold makes no other nodes"),
        };
        Instruction { operation, ty: node.ty, bounds: node.bounds }
    };
    let instructions = graph.borrow().nodes.iter().map(instruction).collect();
    let (tables, outputs) = (vec![element; 2], vec![(value.id, element)]);
    let kernel = Kernel { instructions, inputs: Vec::new(), tables, outputs };
    (kernel.without_dead_code(), uniforms)
}
