//! Integer arithmetic as logic gates.

use std::collections::VecDeque;

use halogrid_core::{Scalar, Type};

use super::circuit::{Bit, Circuit};
use crate::{Binary, Bounds, Primitive, Unary};

/// An integer's bits, lowest first. The last is the sign, which extends to all higher ones.
#[derive(Debug, Clone)]
pub(super) struct BitVector(Vec<Bit>);

/// An index of the sign in every [`BitVector`].
const SIGN: usize = usize::MAX;

type Operand<'a> = (&'a BitVector, Bounds);

/// Returns the bits that values from `low` to `high` take, without the sign.
pub(super) fn count_bits(Bounds(low, high): Bounds) -> usize {
    high.max(!low).max(0).cast_unsigned().bit_width() as usize
}

impl BitVector {
    /// Returns the integer within `bounds` whose bits are `bit(0)`, `bit(1)` and so on, which are requested in that order.
    pub fn from_fn(bounds: Bounds, mut bit: impl FnMut(usize) -> Bit) -> Self {
        let mut bits: Vec<_> = (0..count_bits(bounds)).map(&mut bit).collect();
        bits.push(if bounds.0 < 0 { bit(bits.len()) } else { Bit::ZERO });
        Self(bits)
    }

    pub fn constant(value: i64) -> Self {
        Self::from_fn(Bounds(value, value), |index| Bit::ZERO.invert_if(value >> index & 1 == 1))
    }

    pub fn bit(&self, index: usize) -> Bit {
        self.0[index.min(self.0.len() - 1)]
    }
}

impl Circuit {
    /// Returns the sum bit of `a`, `b` and `carry`, and updates `carry`.
    fn full_add(&mut self, a: Bit, b: Bit, carry: &mut Bit) -> Bit {
        let propagate = self.xor(a, b);
        let (sum, generate, propagated) =
            (self.xor(propagate, *carry), self.and(a, b), self.and(propagate, *carry));
        *carry = if *carry == Bit::ONE { self.or(a, b) } else { self.or(generate, propagated) };
        sum
    }

    /// Returns `a + b`, or `a - b` where `subtracts` is set, for a result within `bounds`.
    fn add(&mut self, a: &BitVector, b: &BitVector, subtracts: Bit, bounds: Bounds) -> BitVector {
        let mut carry = subtracts;
        BitVector::from_fn(bounds, |index| {
            let term = self.xor(b.bit(index), subtracts);
            self.full_add(a.bit(index), term, &mut carry)
        })
    }

    /// Adds `terms` with carry-save adders, which take fewer gates than adding them in pairs.
    pub fn sum_terms(&mut self, terms: &[&BitVector], bounds: Bounds) -> BitVector {
        let mut carries = Vec::new();
        BitVector::from_fn(bounds, |index| {
            let bits = terms.iter().map(|term| term.bit(index)).chain(std::mem::take(&mut carries));
            let mut column = VecDeque::from_iter(bits.filter(|&bit| bit != Bit::ZERO));
            while column.len() > 1 {
                let [a, b, mut carry] = [(); 3].map(|()| column.pop_front().unwrap_or(Bit::ZERO));
                column.push_back(self.full_add(a, b, &mut carry));
                carries.push(carry);
            }
            column.pop_front().unwrap_or(Bit::ZERO)
        })
    }

    fn multiply(&mut self, a: &BitVector, b: &BitVector, bounds: Bounds) -> BitVector {
        // Partial sums may exceed the bounds, which does not change the low bits that are kept.
        (0..=count_bits(bounds)).fold(BitVector::constant(0), |sum, row| {
            let term = BitVector::from_fn(bounds, |index| {
                index.checked_sub(row).map_or(Bit::ZERO, |index| self.and(a.bit(index), b.bit(row)))
            });
            self.add(&sum, &term, Bit::ZERO, bounds)
        })
    }

    fn multiplex(&mut self, condition: Bit, a: &BitVector, b: &BitVector, bounds: Bounds) -> BitVector {
        BitVector::from_fn(bounds, |index| self.select(condition, a.bit(index), b.bit(index)))
    }

    /// Shifts `a` as `op` says, by one power of two for each bit of `count`.
    fn barrel_shift(&mut self, op: Binary, a: &BitVector, count: &BitVector, bounds: Bounds) -> BitVector {
        let bit_count = if op == Binary::Shl { count_bits(bounds) + 1 } else { a.0.len() };
        let shifted = (0..5).rev().fold(a.clone(), |a, power| {
            let shift_bit = |index: usize| match op {
                Binary::Shl => index.checked_sub(1 << power).map_or(Bit::ZERO, |index| a.bit(index)),
                _ => a.bit(index + (1 << power)),
            };
            let select = |index| self.select(count.bit(power), shift_bit(index), a.bit(index));
            BitVector((0..bit_count).map(select).collect())
        });
        BitVector::from_fn(bounds, |index| shifted.bit(index))
    }

    fn is_less(&mut self, a: &BitVector, b: &BitVector) -> Bit {
        let last = a.0.len().max(b.0.len()) - 1;
        (0..=last).fold(Bit::ZERO, |is_less, index| {
            // A set sign makes a number less, and any other bit makes it greater.
            let [a, b] = [a, b].map(|number| number.bit(index).invert_if(index == last));
            let propagate = self.xor(a, b);
            match (a, b) {
                (Bit::ZERO, _) | (_, Bit::ONE) => self.or(is_less, propagate),
                (Bit::ONE, _) | (_, Bit::ZERO) => self.and(is_less, !propagate),
                _ => self.select(propagate, b, is_less),
            }
        })
    }

    /// Returns `a != b`. Integers that are less than `2^n` apart are equal if their `n` lowest bits are.
    fn is_different(&mut self, [(a, left), (b, right)]: [Operand; 2]) -> Bit {
        let bit_count = count_bits(Bounds(0, (left.1 - right.0).max(right.1 - left.0)));
        (0..bit_count).fold(Bit::ZERO, |is_different, index| {
            let at_index = self.xor(a.bit(index), b.bit(index));
            self.or(is_different, at_index)
        })
    }

    /// Returns `op`, for a result of type `ty` within `bounds`, unless it has no circuit.
    pub fn primitive(&mut self, op: Primitive<Operand>, ty: Type, bounds: Bounds) -> Option<BitVector> {
        Some(match op {
            Primitive::Const(bits) => BitVector::constant(Scalar::from_bits(ty, bits).to_f64() as i64),
            Primitive::Unary(Unary::Not, (a, _)) => BitVector::from_fn(bounds, |bit| !a.bit(bit)),
            Primitive::Unary(Unary::Reinterpret, (a, _)) => BitVector::from_fn(bounds, |bit| a.bit(bit)),
            Primitive::Unary(Unary::Abs, (a, _)) => self.add(&BitVector::constant(0), a, a.bit(SIGN), bounds),
            Primitive::Binary(op, a, b) => self.binary(op, [a, b], bounds)?,
            Primitive::Select((mask, _), (a, _), (b, _)) => self.multiplex(mask.bit(0), a, b, bounds),
            Primitive::Unary(..) | Primitive::Fma(..) => return None,
        })
    }

    /// Returns `op` on `operands`, for a result within `bounds`. Division has no circuit.
    fn binary(&mut self, op: Binary, operands: [Operand; 2], bounds: Bounds) -> Option<BitVector> {
        let [(a, _), (b, _)] = operands;
        let mut bitwise = |gate: fn(&mut Self, Bit, Bit) -> Bit| {
            BitVector::from_fn(bounds, |index| gate(self, a.bit(index), b.bit(index)))
        };
        let from_bit = |bit| BitVector(vec![bit, Bit::ZERO]);
        Some(match op {
            Binary::And => bitwise(Self::and),
            Binary::Or => bitwise(Self::or),
            Binary::Xor => bitwise(Self::xor),
            Binary::Add | Binary::Sub => self.add(a, b, Bit::ZERO.invert_if(op == Binary::Sub), bounds),
            Binary::Mul => self.multiply(a, b, bounds),
            Binary::Shl | Binary::Shr => self.barrel_shift(op, a, b, bounds),
            Binary::Min | Binary::Max => {
                let is_first = self.is_less(a, b).invert_if(op == Binary::Max);
                self.multiplex(is_first, a, b, bounds)
            }
            Binary::Eq | Binary::Ne => from_bit(self.is_different(operands).invert_if(op == Binary::Eq)),
            Binary::Lt => from_bit(self.is_less(a, b)),
            Binary::Le => from_bit(!self.is_less(b, a)),
            Binary::Div | Binary::Scale | Binary::MulHigh | Binary::ReduceAngle(_) => return None,
        })
    }
}
