//! Range analysis of integers. It removes saturation that cannot happen, and lets rows and vector
//! lanes be as narrow as their values.

use halogrid_core::{Scalar, Type, limits};

use super::{Graph, Id, Load, Op};
use crate::plan::Given;
use crate::{Binary, Bounds, Primitive, Unary};

/// An upper bound on how far outside the domain a stage is computed.
const MAX_GHOST_DISTANCE: i64 = 1 << 24;

impl Graph {
    pub(super) fn infer_bounds(&self, op: Op, ty: Type) -> Bounds {
        if !ty.is_integer() {
            return Bounds::ANY;
        }
        let (full_range, side) = (Bounds::of(ty.element()), limits::SIDE as i64);
        let inferred = match op {
            Op::Primitive(primitive) => self.infer_primitive_bounds(primitive, ty),
            Op::Position(_) => Some(Bounds(-MAX_GHOST_DISTANCE, side + MAX_GHOST_DISTANCE)),
            Op::Given(Given::DomainSize(_) | Given::GridSize(..), _) => Some(Bounds(1, side)),
            Op::Load(load) => Some(self.infer_load_bounds(load)),
            Op::Gather(array, _) => Some(self.arrays[array].bounds),
            Op::Shift(a, _) | Op::Reduce(_, a) => Some(self.nodes[a].bounds),
            Op::Given(..) | Op::Carried(_) => None,
        };
        // A result that could leave its type wraps, and may then be anything.
        inferred.filter(|bounds| bounds.within(full_range)).unwrap_or(full_range)
    }

    fn infer_load_bounds(&self, load: Load) -> Bounds {
        let (array, rules) = (&self.arrays[load.array], self.boundaries[load.boundary].rules);
        if rules.0.iter().flatten().any(|rule| rule.negates()) || rules.uses_halo() {
            return Bounds::of(array.element);
        }
        rules.values().fold(array.bounds, |bounds, value| bounds.union(self.nodes[value].bounds))
    }

    fn infer_primitive_bounds(&self, primitive: Primitive<Id>, ty: Type) -> Option<Bounds> {
        Some(match primitive.map(|operand| self.nodes[operand].bounds) {
            Primitive::Const(bits) => {
                let value = Scalar::from_bits(ty, bits).to_f64() as i64;
                Bounds(value, value)
            }
            Primitive::Unary(Unary::Reinterpret, a) => a,
            Primitive::Unary(Unary::Abs, Bounds(low, high)) => Bounds(low.max(-high).max(0), high.max(-low)),
            Primitive::Select(_, a, b) => a.union(b),
            Primitive::Binary(op, a, b) => return infer_binary_bounds(op, a, b),
            Primitive::Unary(..) | Primitive::Fma(..) => return None,
        })
    }
}

fn infer_binary_bounds(op: Binary, a: Bounds, b: Bounds) -> Option<Bounds> {
    // For a function that is monotonic in each operand, the extremes are at the corners.
    let corners = |f: fn(i64, i64) -> i64| {
        let values = [f(a.0, b.0), f(a.0, b.1), f(a.1, b.0), f(a.1, b.1)];
        values.into_iter().map(|value| Bounds(value, value)).reduce(Bounds::union)
    };
    match op {
        Binary::Add => corners(i64::saturating_add),
        Binary::Sub => corners(i64::saturating_sub),
        Binary::Mul => corners(i64::saturating_mul),
        Binary::Min => corners(i64::min),
        Binary::Max => corners(i64::max),
        Binary::Div if b.0 > 0 => corners(i64::div_euclid),
        Binary::Shl if b.within(Bounds(0, 31)) => corners(|a, b| a.saturating_mul(1 << b)),
        Binary::Shr if b.within(Bounds(0, 31)) => corners(|a, b| a >> b),
        Binary::And => {
            [a, b].into_iter().filter(|side| side.0 >= 0).map(|side| side.1).min().map(|high| Bounds(0, high))
        }
        Binary::Or | Binary::Xor if a.0 >= 0 && b.0 >= 0 => {
            Some(Bounds(0, (a.1.max(b.1) as u64 + 1).next_power_of_two() as i64 - 1))
        }
        _ => None,
    }
}
