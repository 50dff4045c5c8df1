//! The sides of a grid, and what lies outside them.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::ElementType;
use crate::named_enum::named_enum;

/// A direction of the grid. As a `usize` it indexes `[x, y]` pairs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Axis {
    /// Along a row.
    X,
    /// Along a column.
    Y,
}

impl Axis {
    /// `x`, then `y`.
    pub const BOTH: [Self; 2] = [Self::X, Self::Y];

    /// Returns the low side, then the high side.
    #[inline]
    pub fn sides(self) -> [Side; 2] {
        match self {
            Self::X => [Side::X0, Side::X1],
            Self::Y => [Side::Y0, Side::Y1],
        }
    }

    /// Returns `x` or `y`.
    pub fn name(self) -> &'static str {
        ["x", "y"][self as usize]
    }
}

named_enum! {
    /// A side of the grid.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub enum Side {
        /// `x < 0`.
        X0 = "x0",
        /// `x >= nx`.
        X1 = "x1",
        /// `y < 0`.
        Y0 = "y0",
        /// `y >= ny`.
        Y1 = "y1",
    }
}

impl Side {
    /// Returns how far an offset moves towards this side.
    pub fn towards(self, [dx, dy]: [i32; 2]) -> i32 {
        [dx.saturating_neg(), dx, dy.saturating_neg(), dy][self as usize]
    }
}

/// How each [`Rule`] is written.
pub(crate) const RULES: &str =
    "edge, wrap, symmetric, antisymmetric, antisymmetric(v), reflect, constant(v), halo";

/// What lies past one side, for cells `a b c`. `V` is a scalar value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rule<V> {
    /// `a a a`.
    Edge,
    /// `a b c`; on both sides of an axis or on neither.
    Wrap,
    /// `c b a`.
    Symmetric,
    /// `-c -b -a`.
    Antisymmetric,
    /// `2v-c 2v-b 2v-a`.
    AntisymmetricAbout(V),
    /// `b c b`.
    Reflect,
    /// `v v v`.
    Constant(V),
    /// The array's own halo cells.
    Halo,
}

impl<V> Rule<V> {
    /// Returns the same rule with its value, if it has one, converted by a function that can fail.
    pub fn try_map<W, E>(self, f: impl FnOnce(V) -> Result<W, E>) -> Result<Rule<W>, E> {
        Ok(match self {
            Self::Edge => Rule::Edge,
            Self::Wrap => Rule::Wrap,
            Self::Symmetric => Rule::Symmetric,
            Self::Antisymmetric => Rule::Antisymmetric,
            Self::AntisymmetricAbout(value) => Rule::AntisymmetricAbout(f(value)?),
            Self::Reflect => Rule::Reflect,
            Self::Constant(value) => Rule::Constant(f(value)?),
            Self::Halo => Rule::Halo,
        })
    }

    /// Returns the same rule with its value, if it has one, converted.
    pub fn map<W>(self, f: impl FnOnce(V) -> W) -> Rule<W> {
        let Ok(rule) = self.try_map(|value| Ok::<_, std::convert::Infallible>(f(value)));
        rule
    }

    /// Returns its value, if it has one.
    pub fn value(self) -> Option<V> {
        match self {
            Self::AntisymmetricAbout(value) | Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Returns the type that its value is converted to on a grid of `element`. A wall's value is not stored,
    /// so it keeps the precision of a read.
    pub fn value_element(&self, element: ElementType) -> ElementType {
        if self.negates() { element.read_as().element() } else { element }
    }

    /// Returns whether it mirrors the cells, with or without a change of sign.
    pub fn mirrors(&self) -> bool {
        self.negates() || matches!(self, Self::Symmetric | Self::Reflect)
    }

    /// Returns whether it changes the sign of the cells that it mirrors.
    pub fn negates(&self) -> bool {
        matches!(self, Self::Antisymmetric | Self::AntisymmetricAbout(_))
    }
}

/// The rule of each [`Side`]. A side without one cannot be read across.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Boundary<V>(pub [Option<Rule<V>>; 4]);

impl<V: Copy> Boundary<V> {
    /// No rule on any side.
    pub const NONE: Self = Self([None; 4]);

    /// Creates a boundary with `rule` on every side.
    pub fn all(rule: Rule<V>) -> Self {
        Self([Some(rule); 4])
    }

    /// Creates a boundary with the rule `x` on both sides of a row, and `y` on both sides of a column.
    pub fn axes(x: Rule<V>, y: Rule<V>) -> Self {
        Self([Some(x), Some(x), Some(y), Some(y)])
    }

    /// Returns this boundary with the rule of one side replaced.
    pub fn with(mut self, side: Side, rule: Rule<V>) -> Self {
        self.0[side as usize] = Some(rule);
        self
    }

    /// Returns the rules of the low and the high side of an axis.
    pub fn along(&self, axis: Axis) -> [Option<Rule<V>>; 2] {
        axis.sides().map(|side| self[side])
    }

    /// Returns the values of its rules.
    pub fn values(&self) -> impl Iterator<Item = V> + use<V> {
        self.0.into_iter().filter_map(|rule| rule?.value())
    }

    /// Returns the same rules with their values converted.
    pub fn map<W>(self, mut f: impl FnMut(V) -> W) -> Boundary<W> {
        Boundary(self.0.map(|rule| rule.map(|rule| rule.map(&mut f))))
    }

    /// Returns whether any side reads the array's own halo.
    pub fn uses_halo(&self) -> bool {
        self.0.iter().any(|rule| matches!(rule, Some(Rule::Halo)))
    }
}

impl<V: Copy> From<Rule<V>> for Boundary<V> {
    fn from(rule: Rule<V>) -> Self {
        Self::all(rule)
    }
}

impl<V> Index<Side> for Boundary<V> {
    type Output = Option<Rule<V>>;

    fn index(&self, side: Side) -> &Self::Output {
        &self.0[side as usize]
    }
}
