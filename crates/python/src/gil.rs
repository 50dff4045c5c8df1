//! Releases the GIL around work in core.

use pyo3::prelude::*;

use crate::error::Result;
use crate::{fork, logging};

/// Runs `work` without the GIL, and then passes its log records to `logging`.
pub fn release<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    logging::update_level(py)?;
    release_briefly(py, work)
}

/// Does what [`release`] does, with the logger's level as it was last read. That saves a call of a Python function.
pub fn release_briefly<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let active_call = fork::ActiveCall::enter()?;
    let outcome = py.detach(work);
    drop(active_call);
    logging::flush_records(py)?;
    outcome
}
