//! Orders work on a device. Rust's borrows order the calls. A block records the events of work that outlives
//! its call, and every later access waits for them here.

use std::sync::Arc;

use super::block::{Block, PendingAccesses};
use super::connection::{Connection, Resource, invoke};
use super::event::Event;
use crate::{Result, abi};

/// A provider's stream.
pub(crate) type Queue = Resource<abi::Stream>;

impl Queue {
    pub fn new(connection: &Arc<Connection>) -> Result<Arc<Self>> {
        let streams = connection.provider.streams;
        // SAFETY: the device is open, and `destroy` accepts what `create` writes.
        unsafe { connection.create(streams.destroy, |out| invoke!(connection, streams.create, out)) }
            .map(Arc::new)
    }

    fn entries(&self) -> &abi::StreamTable {
        self.connection.provider.streams
    }

    pub fn synchronise(&self) -> Result<()> {
        // SAFETY: the stream belongs to the device, and both are open.
        unsafe { invoke!(self.connection, self.entries().synchronise, self.raw) }
    }

    pub fn record(&self) -> Result<Event> {
        // SAFETY: as in `synchronise`.
        let record = |out| unsafe { invoke!(self.connection, self.entries().record, self.raw, out) };
        // SAFETY: `destroy_event` accepts what `record` writes.
        Ok(Event(Arc::new(unsafe { self.connection.create(self.entries().destroy_event, record) }?)))
    }

    pub fn wait(&self, event: &Event) -> Result<()> {
        if !Arc::ptr_eq(&event.0.connection, &self.connection) {
            return event.synchronise();
        }
        // SAFETY: the stream and the event belong to the device, and all three are alive.
        unsafe { invoke!(self.connection, self.entries().wait, self.raw, event.0.raw) }
    }

    /// Makes the next work wait for the accesses to `block` that conflict with a read, or with a write if `is_write`.
    pub fn wait_for_hazards(&self, block: &Block, is_write: bool) -> Result<()> {
        let pending = block.pending.lock();
        let reads = if is_write { &pending.reads[..] } else { &[] };
        pending.write.iter().chain(reads).try_for_each(|event| self.wait(event))
    }

    fn submit(&self, read: &[&Block], written: &[&Block], work: impl FnOnce() -> Result<()>) -> Result<()> {
        read.iter().try_for_each(|block| self.wait_for_hazards(block, false))?;
        written.iter().try_for_each(|block| self.wait_for_hazards(block, true))?;
        work()
    }

    /// Enqueues `work` on the blocks `read` and `written`, and waits for it. Even after an error, it no longer
    /// accesses host memory.
    pub fn run(&self, read: &[&Block], written: &[&Block], work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.submit(read, written, work).and(self.synchronise())?;
        written.iter().for_each(|block| *block.pending.lock() = PendingAccesses::default());
        Ok(())
    }

    /// Enqueues `work`, and records its event in the blocks `read` and `written`. After an error nothing is in flight.
    pub fn enqueue(
        &self,
        read: &[&Block],
        written: &[&Block],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Event> {
        let event = self.submit(read, written, work).and_then(|()| self.record());
        let event = event.inspect_err(|_| drop(self.synchronise()))?;
        for block in read {
            let reads = &mut block.pending.lock().reads;
            reads.retain(|earlier| earlier.is_complete() == Ok(false));
            reads.push(event.clone());
        }
        for block in written {
            *block.pending.lock() = PendingAccesses { write: Some(event.clone()), reads: Vec::new() };
        }
        Ok(event)
    }
}
