//! Folds tests of the position, such as `x < 0` or `y == ny - 1`, that are constant in the interior of the domain.

use halogrid_core::Scalar;
use halogrid_core::ir::Axis;

use crate::graph::{Graph, Id, Op};
use crate::plan::Given;
use crate::{Binary, Primitive, Unary};

/// A test further from the side than this would leave too few interior tiles to be worth a kernel.
const MAX_DISTANCE: i64 = 64;
/// The most operations of one condition that are examined.
const MAX_OPERATIONS: u32 = 64;

/// What an integer is relative to. In the interior they are in this order, whatever constant is added.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Base {
    Zero,
    Position,
    Size,
}

/// Returns the constant value that `condition` has in the interior, and the distance from the sides where that starts.
pub(super) fn fold_in_interior(graph: &Graph, condition: Id) -> Option<(bool, i32)> {
    let (value, distance) = fold(graph, condition, &mut { MAX_OPERATIONS })?;
    (distance <= MAX_DISTANCE).then_some((value, distance as i32))
}

/// Folds the condition `id`, and deducts the operations that it examines from `budget`.
fn fold(graph: &Graph, id: Id, budget: &mut u32) -> Option<(bool, i64)> {
    *budget = budget.checked_sub(1)?;
    match graph.get_primitive(id)? {
        Primitive::Unary(Unary::Not, a) => fold(graph, a, budget).map(|(value, distance)| (!value, distance)),
        Primitive::Binary(op @ (Binary::And | Binary::Or), a, b) => {
            let (a, b, absorbing) = (fold(graph, a, budget), fold(graph, b, budget), op == Binary::Or);
            let short_circuit = [a, b].into_iter().flatten().find(|&(value, _)| value == absorbing);
            short_circuit.or(a.zip(b).map(|(a, b)| (!absorbing, a.1.max(b.1))))
        }
        Primitive::Binary(op, a, b) if op.compares() => {
            let (left, left_axis, left_offset) = match_affine(graph, a, budget)?;
            let (right, right_axis, right_offset) = match_affine(graph, b, budget)?;
            let is_same_axis = left_axis.zip(right_axis).is_none_or(|(left, right)| left == right);
            let value = op == Binary::Ne || (op != Binary::Eq && left < right);
            (is_same_axis && (left == Base::Position) != (right == Base::Position))
                .then_some((value, (left_offset - right_offset).abs() + 1))
        }
        _ => None,
    }
}

/// Matches the `i32` node `id` as a base, on an axis unless that is zero, plus a constant.
fn match_affine(graph: &Graph, id: Id, budget: &mut u32) -> Option<(Base, Option<Axis>, i64)> {
    let get_integer =
        |id| if let Scalar::I32(it) = graph.get_constant(id)? { Some(i64::from(it)) } else { None };
    match graph.nodes[id].op {
        Op::Position(axis) => Some((Base::Position, Some(axis), 0)),
        Op::Given(Given::DomainSize(axis), _) => Some((Base::Size, Some(axis), 0)),
        Op::Primitive(Primitive::Binary(op @ (Binary::Add | Binary::Sub), a, b)) => {
            let term = get_integer(b).filter(|term| term.abs() <= MAX_DISTANCE)?;
            *budget = budget.checked_sub(1)?;
            let (base, axis, offset) = match_affine(graph, a, budget)?;
            Some((base, axis, if op == Binary::Add { offset + term } else { offset - term }))
        }
        _ => Some((Base::Zero, None, get_integer(id)?)),
    }
}
