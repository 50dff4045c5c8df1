//! How the benchmarks time a piece of work.

use std::time::{Duration, Instant};

use halogrid_core::Result;

const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(50);

/// Returns the median seconds that `work` takes.
pub fn seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    in_turns([&mut work]).map(|[seconds]| seconds)
}

/// The same for several pieces of work, which take turns so that a busy machine slows them alike.
pub fn in_turns<const N: usize>(mut works: [&mut dyn FnMut() -> Result<()>; N]) -> Result<[f64; N]> {
    let mut times = [[0.0; ROUNDS]; N];
    for round in 0..ROUNDS {
        for (work, times) in works.iter_mut().zip(&mut times) {
            let (started, mut count) = (Instant::now(), 0);
            while started.elapsed() < ROUND {
                let batch = count + 1;
                (0..batch).try_for_each(|_| work())?;
                count += batch;
            }
            times[round] = started.elapsed().as_secs_f64() / f64::from(count);
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    }))
}
