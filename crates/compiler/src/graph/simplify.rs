//! Algebraic simplification and constant folding. Every rule preserves the bits of every result, except NaN payloads.

use halogrid_core::{ElementType, Scalar, Type};

use super::{Graph, Id, Node, Op};
use crate::{Binary, Bounds, Primitive, Unary, evaluate};

impl Graph {
    /// Returns a simpler node with the value of `op`, if there is one.
    pub(super) fn simplify(&mut self, op: Op, ty: Type) -> Option<Id> {
        match op {
            Op::Shift(inner, offset) => self.simplify_shift(inner, offset, ty),
            Op::Primitive(Primitive::Const(_)) => None,
            Op::Primitive(Primitive::Unary(Unary::Convert | Unary::Reinterpret, a))
                if self.nodes[a].ty == ty =>
            {
                Some(a)
            }
            Op::Primitive(primitive) => self.fold(primitive, ty).or_else(|| match primitive {
                Primitive::Unary(op, a) => self.simplify_unary(op, a, ty),
                Primitive::Binary(op, a, b) => self.simplify_binary(op, a, b),
                Primitive::Select(c, a, b) => self.simplify_select(c, a, b, ty),
                Primitive::Const(_) | Primitive::Fma(..) => None,
            }),
            _ => None,
        }
    }

    pub fn get_primitive(&self, id: Id) -> Option<Primitive<Id>> {
        if let Op::Primitive(primitive) = self.nodes[id].op { Some(primitive) } else { None }
    }

    /// Returns the operand of the node `id`, if its operation is `op`.
    fn match_unary(&self, op: Unary, id: Id) -> Option<Id> {
        let Primitive::Unary(found, a) = self.get_primitive(id)? else { return None };
        (found == op).then_some(a)
    }

    /// Returns whether the float `id` is a converted `i32`.
    pub fn is_from_integer(&self, id: Id) -> bool {
        self.match_unary(Unary::Convert, id).is_some_and(|source| self.nodes[source].ty == Type::I32)
    }

    pub fn add_binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let ty = if op.compares() { Type::Bool } else { self.nodes[a].ty };
        self.add_node(Op::Primitive(Primitive::Binary(op, a, b)), ty)
    }

    fn add_not(&mut self, a: Id) -> Id {
        self.add_node(Op::Primitive(Primitive::Unary(Unary::Not, a)), Type::Bool)
    }

    fn fold(&mut self, primitive: Primitive<Id>, ty: Type) -> Option<Id> {
        let Bounds(low, high) = self.infer_bounds(Op::Primitive(primitive), ty);
        if low == high {
            return Some(self.add_constant(Scalar::from_f64(ty, low as f64)));
        }
        let constants = primitive.map(|operand| self.get_constant(operand));
        constants.operands().try_for_each(|constant| constant.map(drop))?;
        let operands = constants.map(|it| it.map_or((ty, 0), |it| (it.ty(), it.bits())));
        Some(self.add_constant(Scalar::from_bits(ty, evaluate::scalar(operands, ty))))
    }

    fn simplify_shift(&mut self, inner: Id, offset: [i32; 2], ty: Type) -> Option<Id> {
        let effective = [0, 1].map(|axis| if self.nodes[inner].varies[axis] { offset[axis] } else { 0 });
        match self.nodes[inner].op {
            _ if effective == [0, 0] => Some(inner),
            _ if effective != offset => Some(self.add_node(Op::Shift(inner, effective), ty)),
            Op::Shift(first, earlier) => {
                Some(self.add_node(Op::Shift(first, [0, 1].map(|axis| earlier[axis] + offset[axis])), ty))
            }
            _ => None,
        }
    }

    fn simplify_unary(&mut self, op: Unary, a: Id, ty: Type) -> Option<Id> {
        let from = self.nodes[a].ty;
        let is_integral = || {
            [Unary::Floor, Unary::Ceil, Unary::Round].into_iter().any(|op| self.match_unary(op, a).is_some())
                || self.is_from_integer(a)
        };
        match op {
            Unary::Neg | Unary::Not | Unary::Reinterpret => self.match_unary(op, a),
            Unary::Abs if self.nodes[a].bounds.0 >= 0 => Some(a),
            Unary::Floor | Unary::Ceil | Unary::Round if is_integral() => Some(a),
            Unary::Convert if (from, ty) == (Type::F64, Type::F32) => {
                self.match_unary(op, a).filter(|&source| self.nodes[source].ty == ty)
            }
            _ => None,
        }
    }

    fn simplify_binary(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let ty = self.nodes[a].ty;
        let rank = |id| (self.get_constant(id).is_some(), id);
        if op.commutes(ty) && rank(a) > rank(b) {
            return Some(self.add_binary(op, b, a));
        }
        match ty {
            Type::Bool => self.simplify_logic(op, a, b),
            Type::I32 | Type::U32 => self.simplify_integers(op, a, b),
            Type::F32 | Type::F64 => self.simplify_floats(op, a, b),
        }
    }

    fn simplify_logic(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        match (op, self.get_constant(b).map(|value| value == Scalar::Bool(true))) {
            (Binary::Ne, _) => Some(self.add_binary(Binary::Xor, a, b)),
            (Binary::Eq, _) => {
                let is_different = self.add_binary(Binary::Xor, a, b);
                Some(self.add_not(is_different))
            }
            (Binary::And, Some(true)) | (Binary::Or | Binary::Xor, Some(false)) => Some(a),
            (Binary::And, Some(false)) | (Binary::Or, Some(true)) => Some(b),
            (Binary::Xor, Some(true)) => Some(self.add_not(a)),
            (Binary::And | Binary::Or, None) if a == b => Some(a),
            _ => None,
        }
    }

    fn simplify_integers(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let (ty, left, right) = (self.nodes[a].ty, self.nodes[a].bounds, self.nodes[b].bounds);
        let factor = self.get_constant(b).map(|value| value.to_f64() as i64);
        let power = factor.filter(|&factor| factor > 1 && factor.count_ones() == 1).map(i64::trailing_zeros);
        let outcome = match op {
            Binary::Lt if left.1 < right.0 || left.0 >= right.1 => Some(left.1 < right.0),
            Binary::Le if left.1 <= right.0 || left.0 > right.1 => Some(left.1 <= right.0),
            Binary::Eq | Binary::Ne if left.1 < right.0 || left.0 > right.1 => Some(op == Binary::Ne),
            _ => None,
        };
        match (op, factor) {
            _ if outcome.is_some() => outcome.map(|outcome| self.add_constant(Scalar::Bool(outcome))),
            (_, None) if op.compares() => self.narrow_comparison(op, a, b),
            (Binary::Add | Binary::Sub | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr, Some(0)) => {
                Some(a)
            }
            (Binary::Mul | Binary::Div, Some(1)) => Some(a),
            (Binary::And, Some(mask)) if (mask + 1).count_ones() == 1 && left.within(Bounds(0, mask)) => {
                Some(a)
            }
            (Binary::Mul | Binary::Div, _) if power.is_some() => {
                let count = self.add_constant(Scalar::from_f64(ty, power?.into()));
                Some(self.add_binary(if op == Binary::Mul { Binary::Shl } else { Binary::Shr }, a, count))
            }
            (Binary::Min | Binary::Max, _) if left.1 <= right.0 || right.1 <= left.0 => {
                Some(if (op == Binary::Min) == (left.1 <= right.0) { a } else { b })
            }
            _ => None,
        }
    }

    /// Clamps the wide scalar among `a` and `b`, so that comparing it by `op` fits the other's narrow lanes.
    fn narrow_comparison(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let is_first = self.nodes[a].is_scalar();
        let (scalar, cells) = if is_first { (a, b) } else { (b, a) };
        let (Node { ty, bounds: Bounds(low, high), .. }, short) =
            (self.nodes[cells], Bounds::of(ElementType::I16));
        let is_wide = self.nodes[scalar].is_scalar() && !self.nodes[scalar].bounds.within(short);
        let is_narrow = ty == Type::I32 && Bounds(low - 1, high + 1).within(short);
        if !(is_wide && is_narrow) || self.nodes[cells].is_scalar() {
            return None;
        }
        let [below, lowest, highest, above, one] =
            [low - 1, low, high, high + 1, 1].map(|value| self.add_constant(Scalar::I32(value as i32)));
        let clamp = |graph: &mut Self, [min, max]: [Id; 2]| {
            let lower_bounded = graph.add_binary(Binary::Max, scalar, min);
            graph.add_binary(Binary::Min, lower_bounded, max)
        };
        // No scalar ends up below the cells, where unsigned bytes would not hold it.
        let (op, narrow) = match (op, is_first) {
            (Binary::Lt, false) | (Binary::Le, true) => (op, clamp(self, [lowest, above])),
            (Binary::Lt | Binary::Le, _) => {
                let within = clamp(self, [below, highest]);
                (if is_first { Binary::Le } else { Binary::Lt }, self.add_binary(Binary::Add, within, one))
            }
            _ => {
                let (is_below, within) =
                    (self.add_binary(Binary::Lt, scalar, lowest), clamp(self, [lowest, above]));
                (op, self.add_node(Op::Primitive(Primitive::Select(is_below, above, within)), ty))
            }
        };
        Some(if is_first { self.add_binary(op, narrow, cells) } else { self.add_binary(op, cells, narrow) })
    }

    fn simplify_floats(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let (ty, factor) = (self.nodes[a].ty, self.get_constant(b).map(Scalar::to_f64));
        let exact_reciprocal =
            |value: f64| value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs());
        match (op, factor, self.match_unary(Unary::Neg, a), self.match_unary(Unary::Neg, b)) {
            (Binary::Mul | Binary::Div, Some(1.0), ..) => Some(a),
            (Binary::Sub, Some(zero), ..) if zero.to_bits() == 0 => Some(a),
            (Binary::Div, Some(divisor), ..) if exact_reciprocal(divisor) => {
                let reciprocal = self.add_constant(Scalar::from_f64(ty, 1.0 / divisor));
                Some(self.add_binary(Binary::Mul, a, reciprocal))
            }
            (Binary::Add, _, _, Some(negated)) => Some(self.add_binary(Binary::Sub, a, negated)),
            (Binary::Add, _, Some(negated), _) => Some(self.add_binary(Binary::Sub, b, negated)),
            (Binary::Sub, _, _, Some(negated)) => Some(self.add_binary(Binary::Add, a, negated)),
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: Id, a: Id, b: Id, ty: Type) -> Option<Id> {
        if let Some(known) = self.get_constant(condition) {
            return Some(if known == Scalar::Bool(true) { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if ty == Type::Bool {
            let negated = self.add_not(condition);
            let (first, second) =
                (self.add_binary(Binary::And, condition, a), self.add_binary(Binary::And, negated, b));
            return Some(self.add_binary(Binary::Or, first, second));
        }
        self.match_unary(Unary::Not, condition)
            .map(|inner| self.add_node(Op::Primitive(Primitive::Select(inner, b, a)), ty))
    }
}
