//! The threads that share a sweep. A sweep of a small grid takes microseconds, so workers spin briefly after each,
//! and the caller never waits for one that has not started.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a thread spins before it sleeps or yields.
const SPIN_TIMEOUT: Duration = Duration::from_micros(200);

pub(crate) struct ThreadPool {
    thread_count: usize,
    /// The holder of the lock has exclusive use of them.
    workers: Mutex<Workers>,
}

/// The threads of one process, which are spawned on first use.
#[derive(Default)]
struct Workers {
    process_id: u32,
    shared: Arc<SharedState>,
    handles: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct SharedState {
    /// Incremented for each job, and at shutdown.
    epoch: AtomicUsize,
    job: AtomicPtr<Job<'static>>,
    /// The workers that may be using the job.
    active_count: AtomicUsize,
    is_shutting_down: AtomicBool,
    panic: Mutex<Option<Box<dyn std::any::Any + Send>>>,
}

struct Job<'a> {
    thread_count: usize,
    work: &'a (dyn Fn(usize) + Sync),
}

/// Spins until `is_done`, and after [`SPIN_TIMEOUT`] calls `block` between polls.
fn wait_until(is_done: impl Fn() -> bool, block: fn()) {
    let mut start = None;
    while !(0..64).any(|_| {
        std::hint::spin_loop();
        is_done()
    }) {
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN_TIMEOUT {
            block();
        }
    }
}

impl SharedState {
    fn run_job(&self, job: &Job, thread: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.work)(thread))) {
            *self.panic.lock() = Some(panic);
        }
    }

    fn run_worker(&self, thread: usize) {
        let mut last_epoch = 0;
        loop {
            wait_until(|| self.epoch.load(SeqCst) != last_epoch, thread::park);
            last_epoch = self.epoch.load(SeqCst);
            if self.is_shutting_down.load(SeqCst) {
                return;
            }
            self.active_count.fetch_add(1, SeqCst);
            // SAFETY: the caller withdraws the job and waits until no worker is active before it drops it.
            let job = unsafe { self.job.load(SeqCst).as_ref() };
            if let Some(job) = job.filter(|job| thread < job.thread_count) {
                self.run_job(job, thread);
            }
            self.active_count.fetch_sub(1, SeqCst);
        }
    }
}

impl ThreadPool {
    pub fn new(thread_count: usize) -> Self {
        Self { thread_count, workers: Mutex::default() }
    }

    /// Distributes the indices below `count` among up to `thread_count` calls of `work`. A thread starts with the same
    /// indices each time, whose cells its cache may still hold, and then steals from the far end of the others'.
    pub fn parallel_for(
        &self,
        thread_count: usize,
        count: usize,
        work: impl Fn(&mut dyn Iterator<Item = usize>) + Sync,
    ) {
        if thread_count.min(count) <= 1 {
            return work(&mut (0..count));
        }
        let is_claimed: &[_] = &Vec::from_iter((0..count).map(|_| AtomicBool::new(false)));
        self.broadcast(thread_count, &move |thread| {
            let own = thread * count / thread_count..(thread + 1) * count / thread_count;
            let order = own.clone().chain((0..own.start).rev()).chain((own.end..count).rev());
            let claim = |&it: &usize| !is_claimed[it].load(Relaxed) && !is_claimed[it].swap(true, Relaxed);
            work(&mut order.filter(claim));
        });
    }

    /// Calls `work(0)` on this thread, and `work(n)` on any of `thread_count - 1` workers that are free. So `work` must
    /// complete the job whichever of those calls happen.
    fn broadcast(&self, thread_count: usize, work: &(dyn Fn(usize) + Sync)) {
        let job = Job { thread_count: thread_count.min(self.thread_count), work };
        let Some(mut workers) = (job.thread_count > 1).then(|| self.workers.try_lock()).flatten() else {
            return work(0);
        };
        workers.forget_if_forked();
        let Workers { shared, handles, .. } = &mut *workers;
        for thread in handles.len() + 1..job.thread_count {
            let shared = shared.clone();
            let builder = thread::Builder::new().name(format!("halogrid-{thread}"));
            let Ok(handle) = builder.spawn(move || shared.run_worker(thread)) else { break };
            handles.push(handle);
        }
        shared.job.store((&raw const job).cast_mut().cast(), SeqCst);
        shared.epoch.fetch_add(1, SeqCst);
        handles.iter().take(job.thread_count - 1).for_each(|handle| handle.thread().unpark());
        shared.run_job(&job, 0);
        shared.job.store(std::ptr::null_mut(), SeqCst);
        wait_until(|| shared.active_count.load(SeqCst) == 0, thread::yield_now);
        let panic = shared.panic.lock().take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }
}

impl Workers {
    /// Starts afresh in a forked child. It has none of its parent's threads, and would wait for one that was active.
    fn forget_if_forked(&mut self) {
        let process_id = std::process::id();
        if std::mem::replace(&mut self.process_id, process_id) != process_id {
            std::mem::forget(std::mem::take(&mut self.handles));
            self.shared = Arc::default();
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.forget_if_forked();
        self.shared.is_shutting_down.store(true, SeqCst);
        self.shared.epoch.fetch_add(1, SeqCst);
        for handle in self.handles.drain(..) {
            handle.thread().unpark();
            // A worker catches every panic, so it has nothing to report.
            let _ = handle.join();
        }
    }
}
