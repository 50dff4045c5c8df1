//! Balances the rows among threads where each has only one tile, so that there is no work to steal.
//!
//! Threads differ in speed: cores may be heterogeneous or shared, and a worker starts late. So the splits between
//! tiles follow the times of recent sweeps. No result depends on a split.

use std::time::{Duration, Instant};

/// The fraction of a sweep's imbalance that the next one corrects.
const GAIN: f64 = 0.25;
/// The largest imbalance that one sweep counts for, since a thread may have been preempted.
const MAX_IMBALANCE: f64 = 0.25;
const MAX_WEIGHT: f64 = 1.5;
/// New splits invalidate [cached schedules](super::schedule), so they change no more often than this.
const UPDATE_PERIOD: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct LoadBalancer {
    /// Each thread's relative number of rows, which starts at 1.
    weights: Vec<f64>,
    /// The number of updates, and the start of the sweep that caused the last.
    pub revision: u64,
    last_update: Option<Instant>,
}

impl LoadBalancer {
    /// Returns the fractions of the rows at which the tiles of `thread_count` threads end.
    pub(super) fn compute_splits(&mut self, thread_count: usize) -> impl Iterator<Item = f64> {
        self.weights.resize(thread_count.max(self.weights.len()), 1.0);
        let total: f64 = self.weights[..thread_count].iter().sum();
        self.weights[..thread_count].iter().scan(0.0, move |sum, weight| {
            *sum += weight;
            Some(*sum / total)
        })
    }

    /// Returns whether a sweep that starts at `now` should be timed.
    pub fn should_measure(&self, now: Instant) -> bool {
        self.last_update.is_none_or(|last_update| now - last_update >= UPDATE_PERIOD)
    }

    /// Updates the weights from the `times` after `start` at which the threads finished their own tiles.
    pub fn update(&mut self, times: &[Duration], start: Instant) {
        (self.revision, self.last_update) = (self.revision + 1, Some(start));
        let mean = times.iter().sum::<Duration>().as_secs_f64() / times.len() as f64;
        for (weight, time) in self.weights.iter_mut().zip(times).filter(|_| mean > 0.0) {
            let imbalance = (1.0 - time.as_secs_f64() / mean).clamp(-MAX_IMBALANCE, MAX_IMBALANCE);
            *weight = (*weight * (1.0 + GAIN * imbalance)).clamp(1.0 / MAX_WEIGHT, MAX_WEIGHT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_converge_to_the_ratio_of_thread_speeds() {
        let mut balancer = LoadBalancer::default();
        for _ in 0..30 {
            let split = balancer.compute_splits(2).next().unwrap();
            balancer.update(&[split / 1.5, 1.0 - split].map(Duration::from_secs_f64), Instant::now());
        }
        let splits = Vec::from_iter(balancer.compute_splits(2));
        assert!((splits[0] - 0.6).abs() < 0.01 && splits[1] == 1.0, "{splits:?}");
    }
}
