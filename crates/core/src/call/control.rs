//! Watches and cancels a run from another thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Shared between a run and whoever watches it. See [`Call::control`](crate::Call::control).
#[derive(Debug, Default)]
pub struct Control {
    pub(super) cancelled: AtomicBool,
    pub(super) steps: AtomicU64,
}

impl Control {
    /// Creates a control with no steps done that is not cancelled.
    pub const fn new() -> Self {
        Self { cancelled: AtomicBool::new(false), steps: AtomicU64::new(0) }
    }

    /// Makes every run under this control stop soon, after a whole step.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Returns whether [`Control::cancel`] was called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    /// Returns the steps that runs under this control have finished so far.
    pub fn steps_done(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }
}
