//! Events, which mark the completion of work in a stream.

use std::sync::Arc;

use super::connection::{Resource, invoke};
use crate::{Result, abi};

/// A point in a [`Stream`](super::Stream). Clones share it.
#[derive(Clone)]
pub struct Event(pub(super) Arc<Resource<abi::Event>>);

impl Event {
    fn query(&self, block: bool) -> Result<bool> {
        let (Resource { connection, raw, .. }, mut is_complete) = (&*self.0, false);
        // SAFETY: the event belongs to the device, and both are alive.
        unsafe { invoke!(connection, connection.provider.streams.query, *raw, block, &raw mut is_complete) }?;
        Ok(is_complete)
    }

    /// Returns whether the work before the event has finished. Never blocks.
    pub fn is_complete(&self) -> Result<bool> {
        self.query(false)
    }

    /// Blocks until the work before the event has finished.
    pub fn synchronise(&self) -> Result<()> {
        self.query(true).map(drop)
    }
}
