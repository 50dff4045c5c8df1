//! Chooses how much work makes a round, and times the rounds.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Bench;

/// Long rounds are a multiple of this, which most numbers of fused steps divide.
const BATCH: u64 = 48;

/// How much was done in a second, over several rounds.
#[derive(Debug, Clone, Copy)]
pub struct Rates {
    /// The steps or repetitions in a round.
    pub count: u64,
    pub min: f64,
    pub median: f64,
    pub max: f64,
}

pub fn timed<R>(work: impl FnOnce() -> Result<R>) -> Result<(R, Duration)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}

impl Rates {
    /// Converts the rates to another unit, of which each step or repetition does `factor`.
    pub fn times(self, factor: usize) -> Self {
        let [min, median, max] = [self.min, self.median, self.max].map(|rate| rate * factor as f64);
        Self { min, median, max, ..self }
    }
}

fn rate((done, time): (u64, Duration)) -> f64 {
    done as f64 / time.as_secs_f64().max(1e-9)
}

impl Bench {
    /// Times rounds of `work`, which is told how much to do and gives how much it did in what time.
    /// Without a `count`, one is found that fills a round.
    pub fn rates(
        &self,
        count: Option<u64>,
        mut work: impl FnMut(u64) -> Result<(u64, Duration)>,
    ) -> Result<Rates> {
        let count = match count {
            Some(count) => work(count)?.0,
            None => calibrate_count(self.seconds, &mut work)?,
        };
        let mut rates = (0..self.rounds).map(|_| work(count).map(rate)).collect::<Result<Vec<_>>>()?;
        rates.sort_by(f64::total_cmp);
        Ok(Rates { count, min: rates[0], median: rates[rates.len() / 2], max: rates[rates.len() - 1] })
    }
}

/// Returns a count that takes at least half of a `round`, or at which the work ends by itself.
fn calibrate_count(round: Duration, work: &mut impl FnMut(u64) -> Result<(u64, Duration)>) -> Result<u64> {
    let (mut count, mut is_warm) = (1, false);
    loop {
        let (done, time) = work(count)?;
        if done < count || (time >= round / 2 && is_warm) {
            return Ok(done);
        }
        // The first time that a count seems enough, warming up may be the reason.
        is_warm = time >= round / 2;
        if !is_warm {
            let enough = (rate((done, time)) * round.as_secs_f64()).min(1e12) as u64;
            count = if enough > BATCH { enough.next_multiple_of(BATCH) } else { enough.next_power_of_two() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_first_call_does_not_shorten_the_rounds_and_an_early_end_does() {
        let mut warming = Duration::from_secs(5);
        let mut work = |count| Ok((count, std::mem::take(&mut warming) + Duration::from_millis(count)));
        assert_eq!(calibrate_count(Duration::from_secs(1), &mut work).unwrap(), 1008);
        let mut ending = |count: u64| Ok((count.min(70), Duration::from_millis(count.min(70))));
        assert_eq!(calibrate_count(Duration::from_secs(1), &mut ending).unwrap(), 70);
    }
}
