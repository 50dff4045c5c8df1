//! Rounds of steps, and their speeds.

use std::time::Instant;

use anyhow::Result;

use crate::Runner;
use crate::case::Cells;

/// About how many seconds a round takes.
const ROUND: f64 = 0.1;

/// A runner on the timed domain.
pub struct Entrant {
    runner: Box<dyn Runner>,
    cells: usize,
    steps: u64,
    /// Cell-steps a second: the best of the runs that set the length of a round, and that of each round.
    pub first_rate: f64,
    pub rates: Vec<f64>,
}

impl Entrant {
    /// Its rounds are a multiple of `unit` steps. It runs first, so that no round includes compiling.
    pub fn new(mut runner: Box<dyn Runner>, first: &[Cells], unit: u64) -> Result<Self> {
        runner.start(first)?;
        let mut this =
            Self { runner, cells: first[0].len(), steps: unit, first_rate: 0.0, rates: Vec::new() };
        this.first_rate = this.rate()?.max(this.rate()?);
        this.steps = ((ROUND * this.first_rate / this.cells as f64) as u64).max(1).next_multiple_of(unit);
        this.first_rate = this.first_rate.max(this.rate()?);
        Ok(this)
    }

    fn rate(&mut self) -> Result<f64> {
        let started = Instant::now();
        self.runner.run(self.steps)?;
        Ok(self.cells as f64 * self.steps as f64 / started.elapsed().as_secs_f64())
    }

    pub fn round(&mut self) -> Result<()> {
        self.rate().map(|rate| self.rates.push(rate))
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}
