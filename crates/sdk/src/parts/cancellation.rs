//! Collective cancellation. A poll is an all-reduce, which blocks until the slowest rank arrives, so the ranks poll
//! only periodically, and agree each time on the number of epochs until the next.

use std::time::{Duration, Instant};

use super::subdomain::Subdomain;
use crate::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The first epochs may be faster than later ones, so an interval is at most this many times the last.
const MAX_GROWTH: f64 = 4.0;

pub(super) struct CancellationPoller {
    /// The epochs since the last poll.
    pub epoch_count: u64,
    /// The value of `epoch_count` at which the ranks poll again.
    next_poll: u64,
    last_poll_time: Instant,
}

impl CancellationPoller {
    pub fn new() -> Self {
        Self { epoch_count: 0, next_poll: 0, last_poll_time: Instant::now() }
    }

    /// Returns whether a poll was due, and `is_cancelled` held on some rank.
    pub fn poll(&mut self, subdomain: &Subdomain, is_cancelled: bool) -> Result<bool> {
        if self.epoch_count < self.next_poll {
            return Ok(false);
        }
        let growth = POLL_INTERVAL.div_duration_f64(self.last_poll_time.elapsed()).min(MAX_GROWTH);
        let mut words = [is_cancelled.into(), -((self.epoch_count as f64 * growth) as i64).max(1)];
        subdomain.all_reduce_max(&mut words)?;
        *self = Self { next_poll: words[1].unsigned_abs(), ..Self::new() };
        Ok(words[0] != 0)
    }
}
