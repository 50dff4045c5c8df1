//! The autotuner behind the `benchmark` flag. Every tile size gives correct results, so candidates are timed on a
//! run's own steps, and the fastest is kept for that domain size.

use std::time::{Duration, Instant};

/// The shortest time for which a candidate is measured.
const MIN_SAMPLE_TIME: Duration = Duration::from_millis(20);

/// Factors for the selected tile width and block height.
pub(super) type TileScale = (f64, f64);

/// In order of their likelihood to be the fastest.
const CANDIDATES: [TileScale; 9] = [
    (1.0, 1.0),
    (0.5, 1.0),
    (2.0, 1.0),
    (1.0, 2.0),
    (0.25, 1.0),
    (1.0, 0.5),
    (0.5, 2.0),
    (4.0, 1.0),
    (2.0, 0.5),
];

/// The search for one domain size, which may span several runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tuner {
    candidate_count: usize,
    /// The steps per second of each measured candidate.
    rates: Vec<f64>,
    /// The steps and the time of the current candidate.
    sample: (u64, Duration),
    /// When the steps that are not recorded yet began. The first sweep of a run is not timed.
    start: Option<Instant>,
}

impl Tuner {
    /// Starts a search of at most `limit` candidates, or of all if it is 0.
    pub fn new(limit: u32) -> Self {
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        Self { candidate_count: CANDIDATES.len().min(limit), ..Self::default() }
    }

    /// Continues the search in a new run.
    pub fn resume(&self) -> Self {
        Self { start: None, ..self.clone() }
    }

    pub(super) fn current_scale(&self) -> TileScale {
        let measured = self.rates.len();
        let fastest = || (0..measured).max_by(|&a, &b| self.rates[a].total_cmp(&self.rates[b])).unwrap_or(0);
        CANDIDATES[if measured < self.candidate_count { measured } else { fastest() }]
    }

    /// Records that `steps` more steps finished at `now`.
    pub fn record_steps(&mut self, steps: u64, now: Instant) {
        let Some(start) = self.start.replace(now).filter(|_| self.rates.len() < self.candidate_count) else {
            return;
        };
        self.sample = (self.sample.0 + steps, self.sample.1 + (now - start));
        if self.sample.1 >= MIN_SAMPLE_TIME {
            let (steps, time) = std::mem::take(&mut self.sample);
            tracing::debug!(tile_scale = ?self.current_scale(), steps, ?time, "timed");
            self.rates.push(steps as f64 / time.as_secs_f64());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_candidates_up_to_the_limit_and_keeps_the_fastest() {
        let (mut tuner, start) = (Tuner::new(3), Instant::now());
        let scales = [0, 10, 30, 20, 99].into_iter().zip(0..).map(|(steps, index)| {
            tuner.record_steps(steps, start + index * MIN_SAMPLE_TIME);
            tuner.current_scale()
        });
        assert_eq!(scales.collect::<Vec<_>>(), [0, 1, 2, 1, 1].map(|index| CANDIDATES[index]));
    }
}
