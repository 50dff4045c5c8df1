//! Sizes, halos, extents and pitches: distinct types, so that they cannot be mixed up.

use std::str::FromStr;

use derive_more::Display;

use crate::error::require;
use crate::{Error, Result, limits};

/// A number of columns and rows. Its `ndarray` shape is `(ny, nx)`.
#[derive(Debug, Display, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[display("{nx}x{ny}")]
pub struct Size {
    /// Columns.
    pub nx: usize,
    /// Rows.
    pub ny: usize,
}

impl Size {
    /// Creates a size of `nx` columns and `ny` rows.
    pub const fn new(nx: usize, ny: usize) -> Self {
        Self { nx, ny }
    }

    /// Returns the size of an `ndarray` shape.
    pub const fn of_shape((ny, nx): (usize, usize)) -> Self {
        Self { nx, ny }
    }

    /// Returns the `ndarray` shape: rows, then columns.
    pub const fn shape(self) -> (usize, usize) {
        (self.ny, self.nx)
    }

    /// Returns the number of cells.
    pub const fn cells(self) -> usize {
        self.nx * self.ny
    }

    /// Returns this size if a grid can have it.
    pub fn checked(self) -> Result<Self> {
        require!(self.nx > 0 && self.ny > 0, "a grid of {self} is empty; each side must be at least 1");
        require!(
            self.nx.max(self.ny) <= limits::SIDE,
            "a grid of {self} is past the limit of 2^30 ({}) cells a side",
            limits::SIDE
        );
        Ok(self)
    }
}

impl FromStr for Size {
    type Err = Error;

    /// Reads `NXxNY`.
    fn from_str(text: &str) -> Result<Self> {
        let sides = text.split_once(['x', 'X']).and_then(|(nx, ny)| nx.parse().ok().zip(ny.parse().ok()));
        let invalid = || format!("`{text}` is not a size; write columns x rows, such as 1024x512");
        sides.map(|(nx, ny)| Self { nx, ny }).ok_or_else(|| Error::Argument(invalid()))
    }
}

/// The cells that an array keeps around its interior: `x` columns on the left and on the right,
/// `y` rows above and below.
#[derive(Debug, Display, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[display("({x}, {y})")]
pub struct Halo {
    /// Columns on each side.
    pub x: usize,
    /// Rows on each side.
    pub y: usize,
}

impl Halo {
    /// No halo.
    pub const NONE: Self = Self::new(0, 0);

    /// Creates a halo of `x` columns and `y` rows on each side.
    pub const fn new(x: usize, y: usize) -> Self {
        Self { x, y }
    }

    /// Returns the size of an interior together with this halo.
    pub const fn around(self, interior: Size) -> Size {
        Size::new(interior.nx + 2 * self.x, interior.ny + 2 * self.y)
    }

    /// Returns the interior that is left when this halo is taken from `whole`.
    pub(crate) fn inside(self, whole: Size) -> Result<Size> {
        let has_interior = self.x < whole.nx.div_ceil(2) && self.y < whole.ny.div_ceil(2);
        require!(has_interior, "a halo of {self} leaves no interior in {whole} cells");
        Ok(Size::new(whole.nx - 2 * self.x, whole.ny - 2 * self.y))
    }
}

/// A rectangle of an array's cells, counted from the corner of its halo.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Hash)]
#[display("(x {x}, y {y}, nx {nx}, ny {ny})")]
pub struct Extent {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// Columns.
    pub nx: usize,
    /// Rows.
    pub ny: usize,
}

impl Extent {
    /// Creates an extent of `nx` columns from `x`, and `ny` rows from `y`.
    pub const fn new(x: usize, y: usize, nx: usize, ny: usize) -> Self {
        Self { x, y, nx, ny }
    }

    /// Returns the columns and rows that it covers.
    pub const fn size(self) -> Size {
        Size::new(self.nx, self.ny)
    }

    /// Divides it into tiles of at most `tile_size`, in row-major order.
    pub fn iter_tiles(self, tile_size: Size) -> impl Iterator<Item = Self> {
        let split = |start: usize, length: usize, step: usize| {
            (0..length).step_by(step).map(move |offset| (start + offset, step.min(length - offset)))
        };
        split(self.y, self.ny, tile_size.ny).flat_map(move |(y, ny)| {
            split(self.x, self.nx, tile_size.nx).map(move |(x, nx)| Self { x, y, nx, ny })
        })
    }
}

impl From<Size> for Extent {
    fn from(size: Size) -> Self {
        Self::new(0, 0, size.nx, size.ny)
    }
}

/// The distance from one row to the next, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pitch(pub(crate) usize);

impl Pitch {
    /// Creates a distance of this many bytes.
    pub const fn from_bytes(bytes: usize) -> Self {
        Self(bytes)
    }

    /// Returns the distance in bytes.
    pub const fn bytes(self) -> usize {
        self.0
    }
}
