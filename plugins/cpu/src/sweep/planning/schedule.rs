//! The schedule of a sweep, and a cache of short ones. The next steps or the next call will likely repeat a short
//! sweep, whose tiles take about as long to select and lay out as to compute.

use std::mem::transmute;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use halogrid_sdk::Result;
use parking_lot::Mutex;

use super::load_balancer::LoadBalancer;
use super::tiling::Tiling;
use crate::sweep::task::{RowLayout, TaskKind};
use crate::sweep::task_graph::TaskGraph;

/// Arrays alternate as the destination, and a step may have several sweeps.
const CACHE_CAPACITY: usize = 8;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A group and its tiles. The alignment prevents false sharing, so that every thread keeps it in cache.
#[repr(align(128))]
pub(crate) struct CachedSchedule<'p> {
    /// The queued group, rewritten for the tiling. Its words are out of date.
    pub graph: TaskGraph<'p>,
    pub tiling: Tiling,
    /// A unique number, if the schedule is in a cache.
    pub id: Option<u64>,
}

impl<'p> CachedSchedule<'p> {
    /// Rewrites `queued` for `tiling`, and compiles the variants of its kernels that it needs.
    pub fn new(queued: &TaskGraph<'p>, tiling: Tiling) -> Result<Self> {
        let layout = tiling.wavefront.row_layout;
        let mut graph =
            if layout == RowLayout::Natural { queued.clone() } else { queued.with_layout(layout) };
        // A tile of whole rows wraps them by copying cells, as for any other rule.
        graph.periodic[0] &= !graph.is_spanned(0, tiling.get_tile(0)[0]);
        if graph.is_mixed(1) {
            graph = graph.with_wraparound_buffers();
        }
        for task in &graph.tasks {
            let TaskKind::Stage(code, _) = task.kind else { continue };
            let streaming = code.all().filter_map(|code| code.streaming.as_deref());
            let mut variants = code.all().chain(streaming.filter(|_| tiling.wavefront.exceeds_cache));
            variants.try_for_each(|code| code.compile().map(drop))?;
        }
        Ok(Self { graph, tiling, id: None })
    }
}

/// A queued group, and its schedule.
type CacheEntry<'p> = (TaskGraph<'p>, Arc<CachedSchedule<'p>>);

/// The schedules of one program's latest short sweeps, oldest first.
#[derive(Default)]
pub(crate) struct ScheduleCache(Mutex<Vec<CacheEntry<'static>>>);

impl ScheduleCache {
    /// Returns the schedule of `queued` from `create`, unless one is cached whose rows `balancer` has not moved since.
    ///
    /// # Safety
    /// The code that `queued` borrows must live as long as this cache.
    pub unsafe fn get<'p>(
        &self,
        queued: &TaskGraph<'p>,
        balancer: &Mutex<LoadBalancer>,
        create: impl FnOnce() -> Result<CachedSchedule<'p>>,
    ) -> Result<Arc<CachedSchedule<'p>>> {
        let mut entries = self.0.lock();
        if let Some((_, schedule)) = entries.iter().rfind(|(graph, _)| graph.is_like(queued))
            && schedule.tiling.revision.is_none_or(|revision| revision == balancer.lock().revision)
        {
            return Ok(schedule.clone());
        }
        if entries.len() == CACHE_CAPACITY {
            entries.remove(0);
        }
        let id = Some(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let schedule = Arc::new(CachedSchedule { id, ..create()? });
        let entry = (queued.clone(), schedule.clone());
        // SAFETY: only the code is borrowed, which the caller keeps alive. Only a group with the same arrays uses it.
        entries.push(unsafe { transmute::<CacheEntry<'p>, CacheEntry<'static>>(entry) });
        Ok(schedule)
    }
}
