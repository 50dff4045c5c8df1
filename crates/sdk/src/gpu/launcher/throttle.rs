//! Limits the work in flight between two synchronizations. Synchronizing idles the device for a few microseconds, and
//! queued work delays cancellation, so batches grow until they take [`TARGET_BATCH_DURATION`]. A launch that would
//! exceed [`CANCELLATION_LATENCY`] by itself is split into slices.

use std::time::{Duration, Instant};

const TARGET_BATCH_DURATION: Duration = Duration::from_millis(25);
/// Work that is queued after the device has stopped is wasted, so a batch grows by at most this factor.
const MAX_GROWTH_FACTOR: f64 = 4.0;
const INITIAL_LAUNCH_COUNT: u64 = 2;
/// How long a cancelled run may continue.
const CANCELLATION_LATENCY: Duration = Duration::from_millis(200);
/// The throughputs, in cost units per second, that are assumed until the first measurement.
const INITIAL_GPU_THROUGHPUT: f64 = 5e11;
const INITIAL_CPU_THROUGHPUT: f64 = 2e9;
/// The loop iterations that count as one launch, for programs that seldom launch a kernel.
const ITERATIONS_PER_LAUNCH: u64 = 64;

pub(super) struct Throttle {
    /// The duration of all completed batches.
    pub elapsed: Duration,
    batch_start: Instant,
    /// The size of the current batch and its limit, in loop iterations.
    batch_size: u64,
    max_batch_size: u64,
    batch_cost: f64,
    /// In cost units per second.
    throughput: f64,
}

impl Throttle {
    pub fn new(batch_start: Instant, is_cpu: bool) -> Self {
        Self {
            elapsed: Duration::ZERO,
            batch_start,
            batch_size: 0,
            max_batch_size: INITIAL_LAUNCH_COUNT * ITERATIONS_PER_LAUNCH,
            batch_cost: 0.0,
            throughput: if is_cpu { INITIAL_CPU_THROUGHPUT } else { INITIAL_GPU_THROUGHPUT },
        }
    }

    /// Estimates the duration of work of this `cost`, as a multiple of [`CANCELLATION_LATENCY`].
    pub fn estimate_slice_count(&self, cost: f64) -> f64 {
        cost / (self.throughput * CANCELLATION_LATENCY.as_secs_f64())
    }

    pub fn record_cost(&mut self, cost: f64) {
        self.batch_cost += cost;
    }

    pub fn record_launch(&mut self) {
        self.batch_size += ITERATIONS_PER_LAUNCH;
    }

    /// Counts one loop iteration, and returns whether the batch is full.
    pub fn record_iteration(&mut self) -> bool {
        self.batch_size += 1;
        self.batch_size >= self.max_batch_size
    }

    /// Excludes `idle_time` from the duration of the current batch.
    pub fn exclude_idle_time(&mut self, idle_time: Duration) {
        self.batch_start += idle_time;
    }

    /// Ends the batch at `now`, updates the throughput, and sizes the next batch.
    pub fn finish_batch(&mut self, now: Instant) {
        let duration = now.saturating_duration_since(std::mem::replace(&mut self.batch_start, now));
        self.elapsed += duration;
        if self.batch_cost > 0.0 {
            // One batch may have been preempted, or have been too small to measure.
            let measured = std::mem::take(&mut self.batch_cost) / duration.as_secs_f64();
            self.throughput =
                measured.clamp(self.throughput / MAX_GROWTH_FACTOR, self.throughput * MAX_GROWTH_FACTOR);
        }
        let growth_factor = TARGET_BATCH_DURATION.div_duration_f64(duration).min(MAX_GROWTH_FACTOR);
        self.max_batch_size = (std::mem::take(&mut self.batch_size) as f64 * growth_factor) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_converge_to_the_target_duration() {
        for (launch_duration, expected) in [(Duration::from_micros(10), 2500), (Duration::from_secs(1), 1)] {
            let mut now = Instant::now();
            let (mut throttle, mut launch_count) = (Throttle::new(now, false), 0);
            for _ in 0..8 {
                launch_count =
                    (1..).find(|_| (throttle.record_launch(), throttle.record_iteration()).1).unwrap();
                now += launch_duration * launch_count;
                throttle.finish_batch(now);
            }
            assert_eq!(launch_count, expected);
        }
    }
}
