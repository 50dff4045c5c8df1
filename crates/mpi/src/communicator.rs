//! The subset of MPI that this crate needs. Everything else builds without MPI.

use std::time::Duration;

use halogrid_core::Peers;

/// A group of ranks. Every method that involves the others is collective.
pub(crate) trait Communicator: Peers {
    fn index(&self) -> usize;

    fn count(&self) -> usize;

    /// Returns the `text` of each rank, in rank order.
    fn all_gather(&self, text: &str) -> Vec<String>;

    /// Returns the ranks that share this rank's memory.
    fn split_by_node(&self) -> Box<dyn Communicator>;

    /// Returns the ranks for which `is_member` is true, in the same order, if this is one.
    fn subset(&self, is_member: bool) -> Option<Box<dyn Communicator>>;

    /// Waits until all have called this, without using the CPU, and returns whether they did within
    /// `timeout`. If not, only [`Communicator::abort`] may follow.
    fn barrier(&self, timeout: Duration) -> bool;

    /// Makes MPI finalise when the last of its transports is dropped.
    fn finish(&self);

    /// Ends every rank of the job.
    fn abort(&self, code: u8) -> !;
}
