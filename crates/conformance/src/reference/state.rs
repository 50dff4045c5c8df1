//! The reference evaluator's grids and scalars.

use halogrid_core::{Halo, Size};

/// The cells of one array.
#[derive(Debug, Clone, PartialEq)]
pub struct Cells {
    /// The interior.
    pub size: Size,
    /// The cells around it.
    pub halo: Halo,
    /// The halo and the interior, row by row.
    pub values: Vec<f64>,
}

impl Cells {
    pub(super) fn index(&self, [x, y]: [i64; 2]) -> usize {
        let (x, y) = (x + self.halo.x as i64, y + self.halo.y as i64);
        let whole = self.halo.around(self.size);
        let is_inside = (0..whole.nx as i64).contains(&x) && (0..whole.ny as i64).contains(&y);
        assert!(is_inside, "a read past the halo");
        y as usize * whole.nx + x as usize
    }

    /// Returns the cell at a position, which is counted from the first cell of the interior.
    pub fn at(&self, position: [i64; 2]) -> f64 {
        self.values[self.index(position)]
    }
}

/// Everything that a run starts from, and ends with.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    /// The domain.
    pub size: Size,
    /// The array of each grid.
    pub grids: Vec<Cells>,
    /// The value of each param.
    pub params: Vec<f64>,
    /// The value of each var.
    pub vars: Vec<f64>,
    /// The value of `step`.
    pub step: i64,
}
