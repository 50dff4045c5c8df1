//! Queues of work, and points in them.

use super::{Device, Sink, Status};

/// A queue whose work runs in order. Several threads may use one at the same time.
#[derive(Debug)]
pub enum Stream {}

/// A point in a stream.
#[derive(Debug)]
pub enum Event {}

/// Streams and events. A provider that does all its work at once may give null for both.
#[repr(C)]
#[derive(Debug)]
pub struct StreamTable {
    /// The size of this struct.
    pub size: usize,
    /// Makes a stream, which the host owns until `destroy`. May block.
    pub create:
        unsafe extern "C" fn(device: *mut Device, stream: *mut *mut Stream, error: *const Sink) -> Status,
    /// Releases a stream. Its queued work still completes, and its events stay valid. May block.
    pub destroy: unsafe extern "C" fn(device: *mut Device, stream: *mut Stream),
    /// Blocks until the work queued so far is complete. When it returns, even with an error, none of
    /// that work touches host memory any more.
    pub synchronise:
        unsafe extern "C" fn(device: *mut Device, stream: *mut Stream, error: *const Sink) -> Status,
    /// Makes an event that completes with the work queued so far. The host owns it until
    /// `destroy_event`. Never blocks.
    pub record: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        event: *mut *mut Event,
        error: *const Sink,
    ) -> Status,
    /// Makes work that is queued later wait for an event of the same device. May block.
    pub wait: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        event: *mut Event,
        error: *const Sink,
    ) -> Status,
    /// Reports whether an event is complete. With `block` it waits until it is, and makes the promise
    /// that `synchronise` makes.
    pub query: unsafe extern "C" fn(
        device: *mut Device,
        event: *mut Event,
        block: bool,
        complete: *mut bool,
        error: *const Sink,
    ) -> Status,
    /// Releases an event, complete or not. Never blocks.
    pub destroy_event: unsafe extern "C" fn(device: *mut Device, event: *mut Event),
}
