//! Statuses, text, and what the host hands to a provider.

use std::ffi::{c_char, c_void};

use crate::{Error, Result};

/// The result of an entry: `HG_OK`, or one of `HG_ERROR_*` after a message was written to its sink.
pub type Status = i32;

/// Success.
pub const OK: Status = 0;
/// A failure that has no code of its own.
pub const ERROR_FAILED: Status = 1;
/// The device has too little memory. The host may free some and call again.
pub const ERROR_OUT_OF_MEMORY: Status = 2;
/// The device cannot do this work.
pub const ERROR_UNSUPPORTED: Status = 3;
/// The device has stopped working.
pub const ERROR_DEVICE_LOST: Status = 4;
/// The provider refuses an argument or a setting that only it can check. A host takes a status
/// that it does not know for `HG_ERROR_FAILED`.
pub const ERROR_ARGUMENT: Status = 5;

/// Borrowed UTF-8, with no terminator. `data` may be null if `length` is 0.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Text {
    /// The first byte.
    pub data: *const c_char,
    /// The number of bytes.
    pub length: usize,
}

/// Takes text from a provider by copying it, so that no allocation crosses the interface.
#[repr(C)]
#[derive(Debug)]
pub struct Sink {
    /// Passed to `write`.
    pub context: *mut c_void,
    /// Appends text. Call it only during the entry that received the sink, on that thread.
    pub write: unsafe extern "C" fn(context: *mut c_void, text: Text),
}

/// What a provider needs from its host, since a plugin shares no statics with it. It stays valid
/// for the life of the process.
#[repr(C)]
#[derive(Debug)]
pub struct Host {
    /// The size of this struct.
    pub size: usize,
    /// Whether the host wants events of a level, from 1 (error) to 5 (trace). Any thread.
    pub log_enabled: unsafe extern "C" fn(level: u32) -> bool,
    /// Reports an event. Any thread.
    pub log: unsafe extern "C" fn(level: u32, target: Text, message: Text),
    /// The maximum number of threads that may compute at once; at least 1.
    pub threads: u32,
    /// The directory of installed runtimes; empty if there is none.
    pub home: Text,
    /// The directory for compiled kernels; empty if there is none. It may not exist yet.
    pub cache_dir: Text,
    /// May be null. Lets providers agree on something that a process has one of, such as a library's file.
    /// It writes to `answer` the first proposal for `key` that was not empty, if there was one. Any thread.
    pub settle: Option<unsafe extern "C" fn(key: Text, proposal: Text, answer: *const Sink)>,
}

// SAFETY: the table and the text that it points to are never changed or freed.
unsafe impl Send for Host {}
// SAFETY: as for `Send`.
unsafe impl Sync for Host {}

impl Text {
    /// Borrows `text`, which must outlive every use of the result.
    pub fn new(text: &str) -> Self {
        Self { data: text.as_ptr().cast(), length: text.len() }
    }

    /// A copy of the text.
    ///
    /// # Safety
    /// `data` must point to `length` readable bytes, or be null.
    pub unsafe fn to_string(self) -> String {
        // SAFETY: the caller's promise.
        String::from_utf8_lossy(unsafe { slice(self.data.cast(), self.length) }).into_owned()
    }
}

/// The items behind a pointer from C, which may be null when there are none.
///
/// # Safety
/// `first` must be null, or point to `count` items that stay unchanged for `'a`.
pub unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

impl Sink {
    /// Gives `body` a sink, and returns its result with the text that was written.
    pub fn collect<R>(body: impl FnOnce(&Self) -> R) -> (R, String) {
        unsafe extern "C" fn write(context: *mut c_void, text: Text) {
            // SAFETY: `context` is the string below, which outlives the sink; the provider vouches for `text`.
            unsafe { (*context.cast::<String>()).push_str(&text.to_string()) }
        }
        let mut text = String::new();
        (body(&Self { context: (&raw mut text).cast(), write }), text)
    }

    /// Turns a result into a status, writing the message of an error.
    ///
    /// # Safety
    /// The sink must be one that the current entry received.
    pub unsafe fn report(&self, result: Result<()>) -> Status {
        let (status, message) = match result {
            Ok(()) => return OK,
            Err(Error::OutOfMemory(message)) => (ERROR_OUT_OF_MEMORY, message),
            Err(Error::Unsupported(message)) => (ERROR_UNSUPPORTED, message),
            Err(Error::DeviceLost(message)) => (ERROR_DEVICE_LOST, message),
            Err(Error::Argument(message)) => (ERROR_ARGUMENT, message),
            Err(other) => (ERROR_FAILED, other.to_string()),
        };
        // SAFETY: the caller's promise.
        unsafe { (self.write)(self.context, Text::new(&message)) };
        status
    }
}

/// Calls an entry that takes a sink for its error, and turns its status into a result.
pub fn checked(entry: impl FnOnce(&Sink) -> Status) -> Result<()> {
    let (status, mut message) = Sink::collect(entry);
    if status != OK && message.is_empty() {
        message = format!("the provider failed with status {status} and gave no reason");
    }
    match status {
        OK => Ok(()),
        ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory(message)),
        ERROR_UNSUPPORTED => Err(Error::Unsupported(message)),
        ERROR_DEVICE_LOST => Err(Error::DeviceLost(message)),
        ERROR_ARGUMENT => Err(Error::Argument(message)),
        _ => Err(Error::Provider(message)),
    }
}

/// An open device.
#[derive(Debug)]
pub enum Device {}
