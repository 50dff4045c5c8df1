//! The reasons for which interpretation leaves a step early.

use crate::Error;

/// Unwinds the interpreter to its loop over steps.
#[derive(Debug, derive_more::From)]
pub enum Halt {
    /// After this many whole steps, the program's check with this index failed.
    Check(u64, u32),
    /// A deferred `until` condition held in the step that brought the run to this step count. Later steps were
    /// enqueued speculatively, and are rolled back.
    Until(u64),
    /// The run was cancelled, and is rolled back to its latest rollback point.
    Cancelled,
    /// The executor failed.
    #[from]
    Failed(Error),
}
