//! Streams and events. Work is done only when something waits for it, so a missing wait gives wrong results.

use std::collections::VecDeque;
use std::mem;

use crate::machine::{Machine, current, gpu};
use crate::{ApiError, Status, give, settings};

/// The point at which a stream has done this many tasks.
#[derive(Clone, Copy)]
struct Point {
    stream: usize,
    tasks: usize,
}

enum Task {
    Work(Box<dyn FnOnce() + Send>),
    Wait(Point),
}

#[derive(Default)]
pub struct Stream {
    queued: VecDeque<Task>,
    done: usize,
}

#[derive(Default)]
pub struct Event {
    point: Option<Point>,
    asked: bool,
}

/// The handle of CUDA's legacy default stream.
const LEGACY_STREAM: usize = 1;

impl Machine {
    /// Returns the stream that `handle` names on the current GPU. A default stream is created when it is first named.
    fn resolve_stream(&mut self, handle: usize) -> usize {
        if handle != LEGACY_STREAM || settings::is_hip() {
            return handle;
        }
        *self.default_streams[current()].get_or_insert_with(|| self.streams.add(Stream::default()))
    }

    pub fn queue(&mut self, stream: usize, work: impl FnOnce() + Send + 'static) -> Status {
        let stream = self.resolve_stream(stream);
        self.streams.get(stream).queued.push_back(Task::Work(Box::new(work)));
        Ok(())
    }

    fn end(&mut self, stream: usize) -> Point {
        let stream = self.resolve_stream(stream);
        let Stream { queued, done } = self.streams.get(stream);
        Point { stream, tasks: *done + queued.len() }
    }

    fn point(&mut self, event: usize) -> Point {
        self.events.get(event).point.expect("the event was recorded")
    }

    /// A stream that was destroyed has done all its work.
    fn reached(&mut self, point: Point) -> bool {
        !self.streams.contains(point.stream) || self.streams.get(point.stream).done >= point.tasks
    }

    fn reach(&mut self, point: Point) -> Status {
        while !self.reached(point) {
            let stream = self.streams.get(point.stream);
            stream.done += 1;
            match stream.queued.pop_front().expect("a point is within its stream") {
                Task::Wait(other) => self.reach(other)?,
                Task::Work(_) if self.fault_after == Some(0) => {
                    self.lost = true;
                    return Err(ApiError::IllegalAddress);
                }
                Task::Work(work) => {
                    self.fault_after = self.fault_after.map(|left| left - 1);
                    work();
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, stream: usize) -> Status {
        let end = self.end(stream);
        self.reach(end)
    }

    pub fn finish_all(&mut self) -> Status {
        self.streams.on(current()).into_iter().rev().try_for_each(|stream| self.finish(stream))
    }
}

entries! {
    [cuStreamCreate, hipStreamCreateWithFlags](stream: *mut usize, flags: u32) {
        assert_eq!(flags, 1, "only streams that ignore the default stream are emulated");
        give(stream, gpu()?.streams.add(Stream::default()))
    }
    [cuStreamDestroy_v2, hipStreamDestroy](stream: usize) {
        let mut gpu = gpu()?;
        gpu.finish(stream).map(|()| drop(gpu.streams.remove(stream)))
    }
    [cuStreamSynchronize, hipStreamSynchronize](stream: usize) {
        gpu()?.finish(stream)
    }
    [cuCtxSynchronize, hipDeviceSynchronize]() {
        gpu()?.finish_all()
    }
    [cuStreamWaitEvent, hipStreamWaitEvent](stream: usize, event: usize, flags: u32) {
        assert_eq!(flags, 0);
        let mut gpu = gpu()?;
        let point = gpu.point(event);
        gpu.streams.get(stream).queued.push_back(Task::Wait(point));
        Ok(())
    }
    [cuEventCreate, hipEventCreateWithFlags](event: *mut usize, flags: u32) {
        assert_eq!(flags, 2, "only events without timing are emulated");
        give(event, gpu()?.events.add(Event::default()))
    }
    [cuEventDestroy_v2, hipEventDestroy](event: usize) {
        gpu()?.events.remove(event);
        Ok(())
    }
    [cuEventRecord, hipEventRecord](event: usize, stream: usize) {
        let mut gpu = gpu()?;
        gpu.events.get(event).point = Some(gpu.end(stream));
        Ok(())
    }
    [cuEventSynchronize, hipEventSynchronize](event: usize) {
        let mut gpu = gpu()?;
        let point = gpu.point(event);
        gpu.reach(point)
    }
    [cuEventQuery, hipEventQuery](event: usize) {
        let mut gpu = gpu()?;
        let (point, asked) = (gpu.point(event), mem::replace(&mut gpu.events.get(event).asked, true));
        // The second question gets the work done, so that a caller who polls comes to an end.
        if asked || gpu.reached(point) { gpu.reach(point) } else { Err(ApiError::NotReady) }
    }
}
