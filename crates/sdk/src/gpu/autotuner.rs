//! Implements the `benchmark` flag. A greedy search times fusion depths and shapes on scratch arrays, one parameter at
//! a time, and caches the result on disk for the device and the program. Domains are classified only as small or
//! large, so a new size does not restart the search.

use std::time::{Duration, Instant};

use super::cpu_heuristics::CpuThreadModel;
use super::heuristics::{self, GROUP_CAPACITY};
use super::tuning::{Parameter, Tuning};
use super::{Compiled, Gpu, launcher};
use crate::{Error, Result, Run};

/// The minimum time for which each candidate runs.
const BENCHMARK_DURATION: Duration = Duration::from_millis(30);
/// The speedup over the best candidate so far that is taken to exceed measurement noise.
const MIN_SPEEDUP: f64 = 1.02;

/// Selects the tuning of `run`, and searches for it if the flags ask and none is cached.
pub(super) fn select_tuning<G: Gpu>(device: &G, compiled: &Compiled<G>, run: &mut Run<G>) -> Result<Tuning> {
    if !compiled.flags.benchmark {
        return Ok(compiled.get_default_tuning(device));
    }
    let is_large = heuristics::should_use_strips(device.target(), Tuning::default(), run.size.cells());
    let autotuned = &compiled.autotuned[usize::from(is_large)];
    if let Some(&tuning) = autotuned.get() {
        return Ok(tuning);
    }
    let (start, program) = (Instant::now(), compiled.program.to_bytes());
    let (flags, overrides) = (compiled.flags, &compiled.tuning_overrides);
    let settings = format!("{} {is_large} {flags:?} {overrides:?}", env!("CARGO_PKG_VERSION"));
    let key = [b"tuning", device.target().identity.as_bytes(), settings.as_bytes(), &program];
    let cached = device.cache().get(&key).and_then(|text| str::from_utf8(&text).ok()?.parse().ok());
    let best: Tuning = match cached {
        Some(best) => best,
        None => {
            let measure = |tuning: Tuning| {
                launcher::measure_step_rate(device, compiled, tuning.resolve(device), run, BENCHMARK_DURATION)
            };
            let mutations = list_mutations(device, compiled, is_large);
            let best = match find_fastest(&mutations, overrides, flags.benchmark_limit, measure) {
                // Benchmarks need one more copy of the states than the run does.
                Err(Error::OutOfMemory(_)) => None,
                other => Some(other?),
            };
            run.report_compiling(start.elapsed());
            let Some(best) = best.filter(|_| !run.is_cancelled()) else {
                return Ok(Tuning::default().resolve(device));
            };
            device.cache().put(&key, best.to_string().as_bytes());
            best
        }
    };
    tracing::debug!("tuned: {best}");
    Ok(*autotuned.get_or_init(|| best.resolve(device)))
}

/// Lists the parameter values to try, the most promising first. `is_large` is whether the domain suits strips.
fn list_mutations<G: Gpu>(device: &G, compiled: &Compiled<G>, is_large: bool) -> Vec<(Parameter, u32)> {
    use Parameter::*;

    let pass_count = GROUP_CAPACITY / compiled.weights.iter().copied().fold(GROUP_CAPACITY, u32::min);
    let depths = [(Passes, (3 * pass_count).div_ceil(2)), (Passes, 2 * pass_count / 3)];
    let cpu_model = CpuThreadModel::detect(device.target(), Tuning::default().resolve(device));
    let shapes: &[_] = if cpu_model == Some(CpuThreadModel::Loop) {
        &[(TileWidth, 512), (TileHeight, 32), (TileHeight, 128), (TileWidth, 128)]
    } else if is_large {
        &[
            (Columns, 2),
            (Columns, 4),
            (Columns, 8),
            (Prefetch, 4),
            (Prefetch, 1),
            (Height, 64),
            (Lanes, 128),
            (Columns, 1),
            (Unroll, 1),
            (Height, 512),
            (Strips, 0),
        ]
    } else {
        &[
            (TileWidth, 16),
            (TileHeight, 8),
            (TileHeight, 32),
            (TileWidth, 64),
            (TileThreads, 128),
            (Strips, 1),
        ]
    };
    [&depths[..if compiled.plan.carries_grids { 2 } else { 0 }], shapes].concat()
}

/// Returns the candidate for which `measure` gives the highest rate. The candidates are the `overrides`, or else the
/// default tuning and then each of the `mutations` of the best so far. At most `limit` are measured, unless it is 0.
fn find_fastest(
    mutations: &[(Parameter, u32)],
    overrides: &[Tuning],
    limit: u32,
    mut measure: impl FnMut(Tuning) -> Result<f64>,
) -> Result<Tuning> {
    let (mut best, mut best_rate) = (Tuning::default(), 0.0);
    let count = if overrides.is_empty() { 1 + mutations.len() } else { overrides.len() };
    for index in 0..if limit == 0 { count } else { count.min(limit as usize) } {
        let mutate =
            || index.checked_sub(1).map_or(best, |index| best.with(mutations[index].0, mutations[index].1));
        let candidate = overrides.get(index).copied().unwrap_or_else(mutate);
        let rate = measure(candidate)?;
        tracing::debug!("timed {candidate}: {rate:.1} steps a second");
        if rate > best_rate * MIN_SPEEDUP {
            (best, best_rate) = (candidate, rate);
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::Parameter::*;
    use super::find_fastest;

    #[test]
    fn search_keeps_faster_mutations_and_stops_at_the_limit() {
        let mutations = [(Passes, 4), (Columns, 2), (Unroll, 3), (Height, 9)];
        for (limit, expected) in [(1, "rules"), (4, "passes=4,unroll=3"), (0, "passes=4,unroll=3,height=9")] {
            let mut rates = [10.0, 20.0, 20.1, 30.0, 40.0].into_iter();
            let best = find_fastest(&mutations, &[], limit, |_| Ok(rates.next().unwrap())).unwrap();
            assert_eq!(best.to_string(), expected);
            assert_eq!(rates.len(), if limit == 0 { 0 } else { 5 - limit as usize });
        }
    }
}
