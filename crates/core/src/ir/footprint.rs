//! The stencil footprint: the bounding box of the offsets at which a value reads.

use std::ops::Index;

use super::{Axis, Side};

/// A stencil footprint: a box of offsets, as how far it extends towards each [`Side`]. An entry is negative where the
/// whole box lies on the other side of the origin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Footprint(pub [i32; 4]);

impl Footprint {
    /// The offset `[0, 0]` alone.
    pub const CENTRE: Self = Self([0; 4]);

    /// Creates the footprint of the single `offset`.
    pub fn of(offset: [i32; 2]) -> Self {
        Self(Side::ALL.map(|side| side.towards(offset)))
    }

    /// Returns the smallest box that contains both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|side| self.0[side].max(other.0[side])))
    }

    /// Grows `known`, if there is one, to hold this box too.
    pub fn merge_into(self, known: &mut Option<Self>) {
        *known = Some(known.map_or(self, |known| known.union(self)));
    }

    /// Returns the Minkowski sum with `other`: the footprint of one stencil applied after the other.
    pub fn then(self, other: Self) -> Self {
        Self(std::array::from_fn(|side| self.0[side].saturating_add(other.0[side])))
    }

    /// Returns how far it extends towards the low and the high side of an axis.
    #[inline]
    pub fn along(self, axis: Axis) -> [i32; 2] {
        axis.sides().map(|side| self[side])
    }

    /// Returns the largest distance from the origin along an axis.
    #[inline]
    pub fn radius(self, axis: Axis) -> usize {
        let [low, high] = self.along(axis);
        low.max(high) as usize
    }
}

impl Index<Side> for Footprint {
    type Output = i32;

    #[inline]
    fn index(&self, side: Side) -> &i32 {
        &self.0[side as usize]
    }
}
