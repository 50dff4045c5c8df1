//! A case as Halogrid runs it, with default flags.

use anyhow::Result;
use halogrid_core::{Compiled, Device, Program, Role, Size};

use crate::Runner;
use crate::case::{Case, Cells};
use crate::grid::{Grid, with_array};

pub struct Ours {
    compiled: Compiled,
    grids: Vec<Grid>,
}

impl Ours {
    pub fn new(device: &Device, case: &Case) -> Result<Self> {
        Ok(Self { compiled: device.compile(&Program::parse(case.source)?)?, grids: Vec::new() })
    }

    fn call(&mut self, fresh: bool, steps: u64) -> Result<()> {
        let mut call = self.compiled.call();
        for (grid, declared) in self.grids.iter_mut().zip(self.compiled.program().grids()) {
            let fresh = fresh && declared.role == Role::State;
            call = with_array!(grid, array => call.grid(declared.role, &declared.name, array, fresh));
        }
        Ok(call.run(steps).map(drop)?)
    }

    /// The states' first values, and random bytes for the other grids.
    pub fn first_cells(&mut self, size: Size) -> Result<Vec<Cells>> {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = Cells::from_shape_simple_fn(size.shape(), || random.u8(..).into());
        self.start(&vec![noise; self.compiled.program().grids().len()])?;
        self.call(true, 0)?;
        self.cells()
    }
}

impl Runner for Ours {
    fn start(&mut self, first: &[Cells]) -> Result<()> {
        self.grids.clear();
        for (declared, cells) in self.compiled.program().grids().iter().zip(first) {
            self.grids.push(Grid::new(self.compiled.device(), declared.element, cells)?);
        }
        Ok(())
    }

    fn run(&mut self, steps: u64) -> Result<()> {
        self.call(false, steps)
    }

    fn cells(&self) -> Result<Vec<Cells>> {
        self.grids.iter().map(Grid::cells).collect()
    }
}
