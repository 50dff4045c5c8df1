//! Applies the antisymmetric rules to the value that they mirror.

use halogrid_core::{Scalar, Type};

use super::fold::{FoldedIndex, Rules};
use crate::evaluate::scalar;
use crate::{Binary, Primitive};

/// An optional negation, and then an optional addition. Values are bits, in the type that the grid is read as.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Antisymmetry {
    ty: Type,
    is_negated: bool,
    addend: Option<u64>,
}

impl Antisymmetry {
    /// Returns the transformation of `folded` under `rules` for values of `ty`, unless it is the identity.
    #[inline]
    pub fn of(folded: FoldedIndex<u64>, rules: Rules<u64>, ty: Type) -> Option<Self> {
        if !folded.is_negated && folded.wall_counts == [0; 2] {
            return None;
        }
        let apply = |op, a, b| scalar(Primitive::Binary(op, (ty, a), (ty, b)), ty);
        let terms = rules.into_iter().zip(folded.wall_counts).filter_map(|(rule, count)| {
            let value = rule.filter(|rule| rule.negates())?.value()?;
            let count =
                if ty.is_float() { Scalar::from_f64(ty, count as f64).bits() } else { (count as u32).into() };
            Some(apply(Binary::Mul, count, apply(Binary::Add, value, value)))
        });
        let addend =
            terms.reduce(|low, high| apply(Binary::Add, low, high)).filter(|_| folded.wall_counts != [0; 2]);
        Some(Self { ty, is_negated: folded.is_negated, addend })
    }

    /// Returns the value outside the grid, given that of the mirrored `cell`.
    #[inline]
    pub fn apply(self, cell: u64) -> u64 {
        let Self { ty, is_negated, addend } = self;
        let signed = match (is_negated, ty) {
            (false, _) => cell,
            (true, Type::F32) => cell ^ 1 << 31,
            (true, Type::F64) => cell ^ 1 << 63,
            (true, _) => (cell as u32).wrapping_neg().into(),
        };
        addend.map_or(signed, |addend| scalar(Primitive::Binary(Binary::Add, (ty, addend), (ty, signed)), ty))
    }
}
