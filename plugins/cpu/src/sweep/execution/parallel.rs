//! Distributes the tiles of a sweep among threads, and merges their reductions.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use halogrid_sdk::{ReductionAccumulator, Result};
use parking_lot::Mutex;

use super::wavefront::Workspace;
use crate::code::synchronize_instruction_stream;
use crate::sweep::layout::borders::DeferredBorders;
use crate::sweep::planning::load_balancer::LoadBalancer;
use crate::sweep::planning::schedule::CachedSchedule;
use crate::thread_pool::ThreadPool;

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

impl CachedSchedule<'_> {
    /// Computes the group with the tables and uniforms in `words`, and returns its reductions. Arrays that it overwrites
    /// are complete once `borders` are written back. If `should_abort` returns true, it stops and leaves undefined cells.
    ///
    /// # Safety
    /// The group's arrays must be alive and not otherwise in use, and it must not store to one that it reads as a table
    /// or at a far offset. `borders` must be allocated for this schedule.
    pub unsafe fn sweep(
        &self,
        words: &[u64],
        borders: &DeferredBorders,
        (pool, balancer): (&ThreadPool, &Mutex<LoadBalancer>),
        should_abort: impl Fn() -> bool + Sync,
    ) -> Result<Vec<ReductionAccumulator>> {
        let Self { graph, tiling, .. } = self;
        let now = tiling.revision.map(|_| Instant::now());
        let start = now.filter(|&now| balancer.lock().should_measure(now));
        let times = vec![Duration::ZERO; start.map_or(0, |_| tiling.thread_count)];
        let shared = Mutex::new((Ok(graph.create_accumulators()), times));
        let outcome = &shared;
        // The closure captures by value, since each cache line that a worker fetches from this thread takes about 200 ns.
        pool.parallel_for(tiling.thread_count, tiling.tile_count(), move |indices| {
            synchronize_instruction_stream();
            let (mut partials, mut last_index) = (graph.create_accumulators(), None);
            let result = WORKSPACE.with_borrow_mut(|workspace| {
                let result = indices.take_while(|_| !should_abort()).try_for_each(|index| {
                    last_index = Some(index);
                    let tile = (tiling.get_tile(index), borders.get_regions(index));
                    // SAFETY: guaranteed by the caller, and each tile goes to one thread.
                    unsafe { workspace.compute_tile((self, words), tile, &mut partials, &should_abort) }
                });
                workspace.trim();
                result
            });
            if let Some((index, start)) = last_index.zip(start) {
                outcome.lock().1[index] = start.elapsed();
            }
            match result {
                Ok(()) if partials.is_empty() => {}
                Ok(()) => outcome.lock().0.iter_mut().flatten().zip(&partials).for_each(|(a, b)| a.merge(b)),
                Err(error) => outcome.lock().0 = Err(error),
            }
        });
        let (result, times) = shared.into_inner();
        // If a tile was stolen, the times say nothing about the threads' speeds.
        if let Some(start) = start.filter(|_| !times.contains(&Duration::ZERO)) {
            balancer.lock().update(&times, start);
        }
        result
    }
}
