//! Rollback points: the one mechanism behind speculation past `until`, and behind cancellation within a step.
//!
//! A point copies no cells. It names the arrays of a step boundary, which stay intact for as long as launches retain them.
//!
//! | use | retained by | after the rollback |
//! |---|---|---|
//! | speculation | the launch that holds the speculative steps | the steps up to the true last one are replayed |
//! | a step that the device may find to be the last | the launch that finishes the step | the run ends |
//! | cancellation of slow work | every launch until the next point | the run ends |

use smallvec::SmallVec;

use super::fusion_group::SlotState;
use super::scalars::ScalarValue;

/// The state of a run between two steps.
#[derive(Clone, Default)]
pub(super) struct RollbackPoint {
    pub step_count: u64,
    pub grids: SmallVec<SlotState, 8>,
    pub vars: SmallVec<ScalarValue, 8>,
}

/// The rollback points that a run may still need.
#[derive(Default)]
pub(super) struct RollbackLog {
    /// The latest step boundary at which nothing was enqueued.
    pub base: RollbackPoint,
    /// Whether nothing has been launched since `base`, so that its arrays are intact.
    pub is_base_current: bool,
    /// Whether cancellation rolls back to `base`.
    pub is_base_pinned: bool,
    /// The targets of the `until` conditions whose values the host has not seen, in the order of their steps.
    pub targets: Vec<RollbackPoint>,
    /// How many of `targets` precede the last launch.
    launched_count: usize,
    /// The steps of the current group that have been speculated past.
    pub speculated_step_count: u64,
    /// Whether the current group ends in a step that is its own target. No later result may join the group.
    pub is_group_closed: bool,
}

impl RollbackLog {
    /// Lists the grids of each point that the next launch must retain.
    pub fn list_retained_grids(&mut self) -> impl Iterator<Item = &mut [SlotState]> {
        let pinned = self.is_base_pinned.then_some(&mut self.base);
        self.targets[self.launched_count..].iter_mut().chain(pinned).map(|point| &mut point.grids[..])
    }

    /// Records a launch. Later ones need not retain its targets, since a device that has stopped skips them.
    #[inline]
    pub fn record_launch(&mut self) {
        self.launched_count = self.targets.len();
        (self.is_base_current, self.speculated_step_count, self.is_group_closed) = (false, 0, false);
    }

    /// Drops all targets, once no condition of theirs has held.
    #[inline]
    pub fn commit(&mut self) {
        self.targets.clear();
        self.launched_count = 0;
    }

    /// Returns the target of the `until` condition that held at `step_count`.
    pub fn find_target(&mut self, step_count: u64) -> &mut RollbackPoint {
        let target = self.targets.iter_mut().rfind(|point| point.step_count <= step_count);
        target.expect("every deferred `until` has a target")
    }
}
