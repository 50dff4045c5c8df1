//! Shift-invariant common subexpression elimination. An expression that is repeated for a neighbouring cell, such as the
//! flux through the opposite face, becomes a shift of its first occurrence, which the scheduler may compute just once.

use halogrid_core::Type;
use rustc_hash::FxHashMap;

use super::{Graph, Id, Op, Origin};
use crate::{Binary, Bounds, Primitive, Unary};

/// Up to this weight, an expression costs less to recompute than to store. For bytes, the limit is double.
const MAX_RECOMPUTED_WEIGHT: u32 = 5;
/// The largest shift, since the rows in between must be kept.
const MAX_SHIFT: u32 = 64;

/// The representative of a class of expressions that differ by a shift, and the offset of one of them. The offset is 0
/// along an axis on which it does not vary.
type Occurrence = (Id, [i32; 2]);

/// What a node computes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct ValueNumber {
    occurrence: Occurrence,
    /// For a multiple of a difference: that difference, and whether its operands are swapped. A swap changes only the sign,
    /// and not that of a zero, so an absolute value or a square does not depend on it.
    difference: Option<(Occurrence, bool)>,
}

/// An operation, and its operands with offsets relative to the first.
type Key = (Op, Type, Vec<(Occurrence, bool)>);

impl ValueNumber {
    fn is_swapped(self) -> bool {
        self.difference.is_some_and(|(_, is_swapped)| is_swapped)
    }
}

struct ValueNumbering<'g> {
    graph: &'g Graph,
    numbers: Vec<ValueNumber>,
    representatives: FxHashMap<Key, Id>,
}

impl ValueNumbering<'_> {
    fn translate(&self, (first, at): Occurrence, shift: [i32; 2]) -> Occurrence {
        (first, [0, 1].map(|axis| at[axis] + i32::from(self.graph.nodes[first].varies[axis]) * shift[axis]))
    }

    fn number_node(&mut self, id: Id) -> ValueNumber {
        let node = self.graph.nodes[id];
        let primitive = match node.op {
            Op::Primitive(primitive) if !node.is_scalar() => primitive,
            Op::Shift(inner, shift) => {
                let ValueNumber { occurrence, difference } = self.numbers[inner];
                let difference = difference
                    .map(|(difference, is_swapped)| (self.translate(difference, shift), is_swapped));
                return ValueNumber { occurrence: self.translate(occurrence, shift), difference };
            }
            _ => return ValueNumber { occurrence: (id, [0, 0]), difference: None },
        };
        let mut operands = Vec::from_iter(primitive.operands().map(|operand| self.numbers[operand]));
        let wraps = node.ty.is_integer() && node.bounds == Bounds::of(node.ty.element());
        let is_difference =
            !wraps && node.ty != Type::U32 && matches!(primitive, Primitive::Binary(Binary::Sub, ..));
        let commutes =
            matches!(primitive, Primitive::Binary(op, a, _) if op.commutes(self.graph.nodes[a].ty));
        let is_swapped = (is_difference || commutes) && operands[0] > operands[1];
        if is_swapped {
            operands.swap(0, 1);
        }
        let differences = Vec::from_iter(operands.iter().filter_map(|operand| operand.difference));
        let (difference, is_sign_sensitive) = match (primitive, &differences[..]) {
            (Primitive::Unary(Unary::Abs, _), _) => (None, false),
            (Primitive::Binary(Binary::Mul, ..), [a, b]) if a == b => (None, false),
            (
                Primitive::Unary(Unary::Neg | Unary::Convert, _)
                | Primitive::Binary(Binary::Mul | Binary::Div, ..),
                &[difference],
            ) if node.ty.is_float() => (Some(difference), false),
            _ => (None, true),
        };
        let at = [0, 1].map(|axis| {
            let varying = operands.iter().find(|operand| self.graph.nodes[operand.occurrence.0].varies[axis]);
            varying.map_or(0, |operand| operand.occurrence.1[axis])
        });
        let relative = |it: &ValueNumber| {
            (self.translate(it.occurrence, at.map(|shift| -shift)), is_sign_sensitive && it.is_swapped())
        };
        let key = (Op::Primitive(primitive.map(|_| 0)), node.ty, operands.iter().map(relative).collect());
        let occurrence = (*self.representatives.entry(key).or_insert(id), at);
        ValueNumber {
            occurrence,
            difference: if is_difference { Some((occurrence, is_swapped)) } else { difference },
        }
    }
}

impl Graph {
    /// Estimates each node's weight without the values that are already read at offsets. A gather counts as a load.
    fn estimate_unshared_weights(&self) -> Vec<u32> {
        let (shifted, mut weights) = (self.find_shifted(), Vec::<u32>::with_capacity(self.nodes.len()));
        for node in &self.nodes {
            let weight = node.estimate_weight(|id| if shifted[id] == [false; 2] { weights[id] } else { 1 });
            weights.push(if let Op::Gather(..) = node.op { weight.min(1) } else { weight });
        }
        weights
    }

    pub fn eliminate_shifted_subexpressions(&mut self) {
        let mut numbers =
            ValueNumbering { graph: self, numbers: Vec::new(), representatives: FxHashMap::default() };
        for id in 0..self.nodes.len() {
            let number = numbers.number_node(id);
            numbers.numbers.push(number);
        }
        let (numbers, weights, mut is_used) =
            (numbers.numbers, self.estimate_unshared_weights(), vec![false; self.nodes.len()]);
        for array in &self.arrays {
            if let Origin::Computed(value, _) = array.origin {
                is_used[value] = true;
            }
        }
        // Only the outermost node of an expression is replaced, which leaves the rest dead.
        for id in (0..self.nodes.len()).rev() {
            let (node, ValueNumber { occurrence: (first, at), .. }) = (self.nodes[id], numbers[id]);
            if !(is_used[id] || node.is_scalar()) {
                continue;
            }
            let shift = [0, 1].map(|axis| at[axis] - numbers[first].occurrence.1[axis]);
            let is_near = shift.iter().all(|shift| shift.unsigned_abs() <= MAX_SHIFT);
            if matches!(node.op, Op::Primitive(_))
                && first != id
                && weights[id] > MAX_RECOMPUTED_WEIGHT << u32::from(node.bounds.within(Bounds(0, 255)))
                && is_near
                && numbers[id].is_swapped() == numbers[first].is_swapped()
                && self.nodes[first].time_off_centre == node.time
            {
                self.nodes[id].op = Op::Shift(first, shift);
            }
            self.nodes[id].op.operands().for_each(|operand| is_used[operand] = true);
        }
    }
}
