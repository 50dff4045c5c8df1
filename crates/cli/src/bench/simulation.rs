//! A compiled case with its grids. All their cells are made on the device, so a large domain starts quickly.

use std::time::Duration;

use anyhow::Result;
use halogrid_core::ir::{self, Target};
use halogrid_core::{Call, Compiled, Device, ElementType, Flags, Program, Report, Size};

use super::case::Case;
use super::timing::timed;
use crate::declarations::{self, Declaration};
use crate::grid::Grid;

pub struct Simulation<'a> {
    compiled: &'a Compiled,
    size: Size,
    pub grids: Vec<Grid>,
    /// What its runs have spent compiling and tuning.
    pub compile_time: Duration,
}

/// Returns a grid of random bytes if it stores integers, and otherwise of a smooth wave between 0 and 1.
fn generate_grid(device: &Device, element: ElementType, size: Size, seed: usize) -> Result<Grid> {
    let formula = match element.range() {
        Some(_) => "scramble(scramble(u32(y * nx + x + 7919 * seed))) >> 24",
        None => "0.5 + 0.5 * sin(0.013 * x + 0.017 * y + seed)",
    };
    let program = Program::parse(&format!(
        "param seed: i32\nfn scramble(n) = (n ^ (n >> 15)) * 2246822519\noutput cells: {element}\ncells = {formula}"
    ))?;
    let compiled = Flags::scope(|flags| flags.benchmark = false, || device.compile(&program))?;
    let mut grid = Grid::new(device, &program.grids()[0], size)?;
    grid.bind(compiled.call(), false).param("seed", seed as i32).run(1)?;
    Ok(grid)
}

impl<'a> Simulation<'a> {
    pub fn new(case: &Case, compiled: &'a Compiled, size: Size) -> Result<Self> {
        let make = |(index, (declared, Declaration { required, .. })): (usize, (&ir::Grid, _))| {
            let size = case.size_of(&declared.name, size);
            if !required {
                return Grid::new(compiled.device(), declared, size);
            }
            let mut grid = generate_grid(compiled.device(), declared.element, size, index)?;
            (grid.name, grid.role) = (declared.name.clone(), declared.role);
            Ok(grid)
        };
        let grids = case.program.grids().iter().zip(declarations::grids(&case.program));
        let grids = grids.enumerate().map(make).collect::<Result<_>>()?;
        Ok(Self { compiled, size, grids, compile_time: Duration::ZERO })
    }

    fn call(&mut self, earlier: Option<&Report>, steps: u64) -> Result<Report> {
        let program = self.compiled.program();
        let call = self.grids.iter_mut().zip(0..).fold(self.compiled.call(), |call, (grid, index)| {
            grid.bind(call, earlier.is_none() && program.initialises(Target::Grid(index)))
        });
        let call = earlier.into_iter().fold(call, Call::resume);
        let report = call.size(self.size).run(steps)?;
        self.compile_time += report.compiling;
        Ok(report)
    }

    /// Runs up to `steps` steps, and returns how many it did and their time. It starts from the initial
    /// values each time, because a field that has decayed can be faster to compute.
    pub fn run(&mut self, steps: u64) -> Result<(u64, Duration)> {
        let start = self.call(None, 0)?;
        let (report, time) = timed(|| self.call(Some(&start), steps))?;
        Ok((report.steps, time.saturating_sub(report.compiling)))
    }
}
