//! A device that defers all work until it is waited for, and poisons memory as it is freed.
//! Any order that the host has not asked for then shows as a wrong value.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use halogrid_cpu::CpuDevice;
use halogrid_sdk::{Device, Error, Place, Result, Shape};
use parking_lot::Mutex;

use crate::Switches;

const POISON: u8 = 0xA5;

pub struct Deferred {
    cpu: Arc<CpuDevice>,
    switches: Arc<Switches>,
}

pub struct Buffer {
    rows: Arc<halogrid_cpu::Buffer>,
    bytes: usize,
    switches: Arc<Switches>,
}

/// The work that is left, and how much has been done.
#[derive(Default)]
pub struct Queue(Mutex<(VecDeque<Work>, usize)>);

type Work = Box<dyn FnOnce() + Send>;

/// A queue, and how much of its work comes before the event.
type Event = (Arc<Queue>, usize);

impl Queue {
    fn push(&self, work: impl FnOnce() + Send + 'static) {
        self.0.lock().0.push_back(Box::new(work));
    }

    fn end(&self) -> usize {
        let (left, done) = &*self.0.lock();
        done + left.len()
    }

    fn work_until(&self, end: usize) {
        let (left, done) = &mut *self.0.lock();
        for work in left.drain(..end.saturating_sub(*done)) {
            work();
            *done += 1;
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.switches.allocated.fetch_sub(self.bytes, Relaxed);
    }
}

/// A place that work can keep.
struct OwnedPlace(Arc<halogrid_cpu::Buffer>, usize, usize);

impl OwnedPlace {
    fn new(place: Place<Buffer>) -> Self {
        Self(place.buffer.rows.clone(), place.offset, place.pitch)
    }

    fn place(&self) -> Place<'_, halogrid_cpu::Buffer> {
        Place { buffer: &self.0, offset: self.1, pitch: self.2 }
    }
}

impl Deferred {
    pub fn new(switches: Arc<Switches>) -> Self {
        Self { cpu: Arc::new(CpuDevice::detect(1)), switches }
    }

    fn check_alive(&self) -> Result<()> {
        assert!(!self.switches.panics.load(Relaxed), "the fixture was told to");
        if self.switches.lost.load(Relaxed) {
            Err(Error::DeviceLost("it fell off the bus".into()))
        } else {
            Ok(())
        }
    }

    fn defer(
        &self,
        stream: &Queue,
        work: impl FnOnce(&CpuDevice) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let cpu = self.cpu.clone();
        self.check_alive().map(|()| stream.push(move || work(&cpu).expect("copies in memory cannot fail")))
    }
}

// SAFETY: host memory is the default allocation, and waiting runs all the work that is queued.
unsafe impl Device for Deferred {
    type Buffer = Buffer;
    type Stream = Arc<Queue>;
    type Event = Event;

    fn allocate(&self, shape: Shape) -> Result<(Buffer, usize)> {
        self.check_alive()?;
        let (bytes, capacity) = (shape.row_bytes * shape.rows, self.switches.capacity.load(Relaxed));
        if capacity > 0 && self.switches.allocated.load(Relaxed) + bytes > capacity {
            return Err(Error::OutOfMemory("the fixture is full".into()));
        }
        let (rows, pitch) = self.cpu.allocate(shape)?;
        self.switches.allocated.fetch_add(bytes, Relaxed);
        Ok((Buffer { rows: Arc::new(rows), bytes, switches: self.switches.clone() }, pitch))
    }

    unsafe fn free_host(&self, memory: NonNull<u8>, bytes: usize) {
        // SAFETY: it is this long. It is never really freed, so that a late read is only wrong.
        unsafe { memory.write_bytes(POISON, bytes) }
    }

    unsafe fn zero(&self, stream: &Arc<Queue>, to: Place<Buffer>, shape: Shape) -> Result<()> {
        let to = OwnedPlace::new(to);
        // SAFETY: the trait's contract.
        self.defer(stream, move |cpu| unsafe { cpu.zero(&(), to.place(), shape) })
    }

    unsafe fn upload(
        &self,
        stream: &Arc<Queue>,
        to: Place<Buffer>,
        from: *const u8,
        pitch: usize,
        shape: Shape,
    ) -> Result<()> {
        let (to, from) = (OwnedPlace::new(to), from as usize);
        // SAFETY: the trait's contract.
        self.defer(stream, move |cpu| unsafe { cpu.upload(&(), to.place(), from as *const u8, pitch, shape) })
    }

    unsafe fn download(
        &self,
        stream: &Arc<Queue>,
        to: *mut u8,
        pitch: usize,
        from: Place<Buffer>,
        shape: Shape,
    ) -> Result<()> {
        let (to, from) = (to as usize, OwnedPlace::new(from));
        // SAFETY: the trait's contract.
        self.defer(stream, move |cpu| unsafe { cpu.download(&(), to as *mut u8, pitch, from.place(), shape) })
    }

    unsafe fn copy(
        &self,
        stream: &Arc<Queue>,
        to: Place<Buffer>,
        from: Place<Buffer>,
        shape: Shape,
    ) -> Result<()> {
        let (to, from) = (OwnedPlace::new(to), OwnedPlace::new(from));
        // SAFETY: the trait's contract.
        self.defer(stream, move |cpu| unsafe { cpu.copy(&(), to.place(), from.place(), shape) })
    }

    fn stream(&self) -> Result<Arc<Queue>> {
        self.check_alive().map(|()| Arc::default())
    }

    fn synchronise(&self, stream: &Arc<Queue>) -> Result<()> {
        stream.work_until(stream.end());
        self.check_alive()
    }

    fn record(&self, stream: &Arc<Queue>) -> Result<Event> {
        self.check_alive().map(|()| (stream.clone(), stream.end()))
    }

    fn wait(&self, stream: &Arc<Queue>, (other, end): &Event) -> Result<()> {
        let (other, end) = (other.clone(), *end);
        if !Arc::ptr_eq(stream, &other) && other.0.lock().1 < end {
            stream.push(move || other.work_until(end));
        }
        self.check_alive()
    }

    fn query(&self, (queue, end): &Event, block: bool) -> Result<bool> {
        if block {
            queue.work_until(*end);
        }
        self.check_alive().map(|()| queue.0.lock().1 >= *end)
    }
}
