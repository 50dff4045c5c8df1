//! Streams, and transfers that run while the caller does something else.

use std::sync::Arc;

use super::{Device, Event, HostBuffer, Queue};
use crate::array::Region;
use crate::error::require;
use crate::{ArrayRead, ArrayWrite, Element, Result};

/// A queue of work on one device. Work in one stream runs in order, and work on one array runs in
/// the order of the calls whichever streams it is in. Use a view to move part of an array.
#[derive(Clone)]
pub struct Stream {
    pub(crate) device: Device,
    pub(crate) queue: Arc<Queue>,
}

/// A transfer in flight. It owns its host buffer until it is complete: dropping it waits, and
/// forgetting it leaks the buffer.
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<T: Element> {
    event: Event,
    buffer: Option<HostBuffer<T>>,
}

impl Device {
    /// Returns the stream that arrays and calls use unless they are given another.
    pub fn default_stream(&self) -> Stream {
        Stream { device: self.clone(), queue: self.0.queue.clone() }
    }

    /// Creates a stream.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream { device: self.clone(), queue: Queue::new(self.connection())? })
    }
}

impl Stream {
    pub(crate) fn check_device<'a>(&self, array: Region<'a>) -> Result<Region<'a>> {
        let (array_device, stream_device) = (array.device().id(), self.device.id());
        require!(
            *array.device() == self.device,
            "the array is on {array_device} and the stream is on {stream_device}; use `copy_from` to move it"
        );
        Ok(array)
    }

    /// Enqueues a copy of `from` into the interior of `to`.
    pub fn upload<T: Element>(
        &self,
        to: &mut impl ArrayWrite<Element = T>,
        from: HostBuffer<T>,
    ) -> Result<Transfer<T>> {
        let to = self.check_device(to.region())?.check_size(from.size(), "the host buffer")?;
        // SAFETY: the buffer has the region's size and type, and the transfer keeps it until the event.
        let work = || unsafe { to.enqueue_upload(&self.queue, from.memory.cast(), from.pitch()) };
        Ok(Transfer { event: self.queue.enqueue(&[], &[to.block()], work)?, buffer: Some(from) })
    }

    /// Enqueues a copy of the interior of `from` into `to`.
    pub fn download<T: Element>(
        &self,
        from: &impl ArrayRead<Element = T>,
        to: HostBuffer<T>,
    ) -> Result<Transfer<T>> {
        let from = self.check_device(from.region())?.check_size(to.size(), "the host buffer")?;
        // SAFETY: the buffer has the region's size and type, and the transfer keeps it until the event.
        let work = || unsafe { from.enqueue_download(&self.queue, to.memory.cast(), to.pitch()) };
        Ok(Transfer { event: self.queue.enqueue(&[from.block()], &[], work)?, buffer: Some(to) })
    }

    /// Enqueues a copy of the interior of `from` into that of `to`.
    pub fn copy<T: Element>(
        &self,
        from: &impl ArrayRead<Element = T>,
        to: &mut impl ArrayWrite<Element = T>,
    ) -> Result<Event> {
        let from = self.check_device(from.region())?;
        let to = self.check_device(to.region())?.check_size(from.layout.size, "the source")?;
        self.queue.enqueue(&[from.block()], &[to.block()], || to.enqueue_copy(&self.queue, from))
    }

    /// Records an event that completes with the work queued so far.
    pub fn record(&self) -> Result<Event> {
        self.queue.record()
    }

    /// Makes later work wait for an event. For an event of another device, the caller waits.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.queue.wait(event)
    }

    /// Blocks until the work queued so far is complete.
    pub fn synchronise(&self) -> Result<()> {
        self.queue.synchronise()
    }
}

impl<T: Element> Transfer<T> {
    /// Returns the event that completes with it.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Blocks until it is complete, and returns the buffer.
    pub fn wait(mut self) -> Result<HostBuffer<T>> {
        self.event.synchronise()?;
        Ok(self.buffer.take().expect("only `wait` takes the buffer"))
    }
}

impl<T: Element> Drop for Transfer<T> {
    fn drop(&mut self) {
        // Even after a failed wait the device no longer accesses the buffer.
        let _ = self.event.synchronise();
    }
}
