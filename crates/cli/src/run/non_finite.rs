//! Counts the NaN and infinite cells of a grid, over all ranks.

use anyhow::Result;
use halogrid_core::{Element, with_element};
use serde::{Deserialize, Serialize};

use crate::grid::{Grid, bands};
use crate::ranks::Subdomain;

/// The cells of one kind.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct CellCount {
    pub count: u64,
    /// The `[y, x]` of the first in row-major order.
    pub first: Option<[usize; 2]>,
}

impl CellCount {
    fn merge(self, other: Self) -> Self {
        Self { count: self.count + other.count, first: self.first.into_iter().chain(other.first).min() }
    }
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct NonFinite {
    pub nan: CellCount,
    pub infinite: CellCount,
}

impl NonFinite {
    /// Scans `grid`. With a `subdomain`, every rank must call it.
    pub fn scan(grid: &Grid, subdomain: Option<&Subdomain>) -> Result<Self> {
        let (mut found, mut buffer) = (Self::default(), Vec::new());
        if grid.element.range().is_some() {
            return Ok(found);
        }
        for band in bands(grid.held) {
            let bytes = grid.bytes(band, &mut buffer)?;
            with_element!(grid.element, T => {
                let values = bytemuck::cast_slice::<_, T>(bytes).iter().map(|cell| cell.to_f64());
                // This loop has no branch, so it is vectorised.
                if values.clone().fold(true, |all, value| all & value.is_finite()) {
                    continue;
                }
                for (index, value) in values.enumerate().filter(|(_, value)| !value.is_finite()) {
                    let cells = if value.is_nan() { &mut found.nan } else { &mut found.infinite };
                    cells.count += 1;
                    cells.first.get_or_insert_with(|| [band.y + index / band.nx, band.x + index % band.nx]);
                }
            });
        }
        // Every rank holds all of a table.
        let Some(subdomain) = subdomain.filter(|_| grid.held.size() != grid.size) else { return Ok(found) };
        Ok(subdomain.all_gather(&found)?.into_iter().fold(Self::default(), Self::merge))
    }

    pub fn merge(self, other: Self) -> Self {
        Self { nan: self.nan.merge(other.nan), infinite: self.infinite.merge(other.infinite) }
    }

    pub fn is_empty(&self) -> bool {
        self.nan.count + self.infinite.count == 0
    }
}
