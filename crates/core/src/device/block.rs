//! A block of device memory, with the events of the work that still uses it.

use parking_lot::Mutex;

use super::connection::Resource;
use super::event::Event;
use crate::{Result, abi};

/// A provider's buffer. Dropping it waits for the work that uses it, then frees it.
pub(crate) struct Block {
    pub buffer: Resource<abi::Buffer>,
    pub pitch: usize,
    pub pending: Mutex<PendingAccesses>,
    /// The shape that it was allocated for, or `None` if it wraps the application's memory.
    pub shape: Option<abi::Shape>,
}

/// The work that may still be using a block.
#[derive(Default)]
pub(crate) struct PendingAccesses {
    pub write: Option<Event>,
    pub reads: Vec<Event>,
}

impl Block {
    pub fn size_in_bytes(&self) -> usize {
        self.shape.map_or(0, |shape| self.pitch * shape.rows)
    }

    /// Blocks until no work uses the block.
    pub fn synchronise(&self) -> Result<()> {
        let PendingAccesses { write, reads } = std::mem::take(&mut *self.pending.lock());
        write.iter().chain(&reads).map(Event::synchronise).fold(Ok(()), Result::and)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // Even after a failed wait the device no longer accesses the buffer.
        let _ = self.synchronise();
    }
}
