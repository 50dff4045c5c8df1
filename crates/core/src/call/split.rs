//! Domain decomposition: the extent and the neighbours of each subdomain.

use crate::error::require;
use crate::{Extent, Halo, Result, Size};

/// A domain cut into columns and rows of parts, which are numbered row by row. Along an axis their
/// lengths differ by at most one cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Split {
    domain: Size,
    counts: [usize; 2],
    halo: Halo,
}

impl Split {
    /// Splits `domain` into `counts` parts along x and y, each of which keeps `halo` of its neighbours' cells. The halo
    /// must be at least a program's [`reach`](crate::Compiled::reach). With a multiple of that, so
    /// many passes run between exchanges. An axis with one part gets none.
    pub fn new(domain: Size, counts: [usize; 2], halo: Halo) -> Result<Self> {
        let Size { nx, ny } = domain.checked()?;
        require!(
            (1..=nx).contains(&counts[0]) && (1..=ny).contains(&counts[1]),
            "a domain of {domain} cannot be cut into {}x{} parts; give each at least one cell",
            counts[0],
            counts[1]
        );
        let halo = Halo::new(if counts[0] > 1 { halo.x } else { 0 }, if counts[1] > 1 { halo.y } else { 0 });
        let split = Self { domain, counts, halo };
        let smallest = split.smallest();
        require!(
            halo.x <= smallest.nx && halo.y <= smallest.ny,
            "a halo of {halo} reaches past a neighbouring part of {smallest}; use fewer parts"
        );
        Ok(split)
    }

    /// Returns the size of the whole.
    pub fn domain(&self) -> Size {
        self.domain
    }

    /// Returns how many parts lie along x and along y.
    pub fn counts(&self) -> [usize; 2] {
        self.counts
    }

    /// Returns how many parts there are.
    pub fn parts(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// Returns the halo of every part's arrays, tables aside.
    pub fn halo(&self) -> Halo {
        self.halo
    }

    /// Returns the fewest columns and rows that a part has.
    pub fn smallest(&self) -> Size {
        Size::new(self.domain.nx / self.counts[0], self.domain.ny / self.counts[1])
    }

    /// Returns the cells of the domain that belong to a part.
    pub fn extent(&self, part: usize) -> Extent {
        let (Size { nx, ny }, [columns, rows]) = (self.domain, self.counts);
        let [column, row] = self.coordinates(part);
        let (x, y) = (column * nx / columns, row * ny / rows);
        Extent::new(x, y, (column + 1) * nx / columns - x, (row + 1) * ny / rows - y)
    }

    fn coordinates(&self, part: usize) -> [usize; 2] {
        [part % self.counts[0], part / self.counts[0]]
    }

    /// Returns the part that lies one step from `part`. Along an axis that `wraps`, the first and the last are
    /// neighbours, unless they are one.
    pub(super) fn neighbour(&self, part: usize, step: [isize; 2], wraps: [bool; 2]) -> Option<usize> {
        let [x, y] = [0, 1].map(|axis| {
            let (count, index) =
                (self.counts[axis] as isize, self.coordinates(part)[axis] as isize + step[axis]);
            ((0..count).contains(&index) || (wraps[axis] && count > 1)).then(|| index.rem_euclid(count))
        });
        Some(y? as usize * self.counts[0] + x? as usize)
    }
}
