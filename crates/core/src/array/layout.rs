//! Where an array's cells lie in its block. All the arithmetic on extents is here.

use crate::error::require;
use crate::{ElementType, Extent, Halo, Result, Size};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub element: ElementType,
    /// The interior.
    pub size: Size,
    pub halo: Halo,
    /// Bytes from the start of the block to the corner of the halo.
    pub corner: usize,
    pub pitch: usize,
}

impl Layout {
    pub fn interior(&self) -> Extent {
        Extent::new(self.halo.x, self.halo.y, self.size.nx, self.size.ny)
    }

    pub fn whole(&self) -> Extent {
        let Size { nx, ny } = self.halo.around(self.size);
        Extent::new(0, 0, nx, ny)
    }

    fn offset(&self, x: usize, y: usize) -> usize {
        self.corner + y * self.pitch + x * self.element.bytes()
    }

    /// Returns bytes from the start of the block to the first cell of the interior.
    pub fn origin(&self) -> usize {
        self.offset(self.halo.x, self.halo.y)
    }

    /// Returns the cells of `extent`, with no halo.
    pub fn subregion(&self, extent: Extent) -> Result<Self> {
        let whole = self.whole().size();
        let fits = |first: usize, count: usize, all: usize| count <= all && first <= all - count;
        require!(extent.nx > 0 && extent.ny > 0, "the extent {extent} is empty; give it at least one cell");
        require!(
            fits(extent.x, extent.nx, whole.nx) && fits(extent.y, extent.ny, whole.ny),
            "the extent {extent} does not fit in an array of {whole} cells, counted with its halo of {}",
            self.halo
        );
        Ok(Self { size: extent.size(), halo: Halo::NONE, corner: self.offset(extent.x, extent.y), ..*self })
    }

    /// Returns the same cells, of which the outer ones are now the halo.
    pub fn with_halo(&self, halo: Halo) -> Result<Self> {
        Ok(Self { size: halo.inside(self.whole().size())?, halo, ..*self })
    }

    /// Returns the strips that make up the halo.
    pub fn halo_strips(&self) -> impl Iterator<Item = Extent> + use<> {
        let (Halo { x, y }, Size { nx, ny }) = (self.halo, self.size);
        let rows = [0, y + ny].map(|top| Extent::new(0, top, nx + 2 * x, y));
        let columns = [0, x + nx].map(|left| Extent::new(left, y, x, ny));
        rows.into_iter().chain(columns).filter(|strip| strip.size().cells() > 0)
    }
}
