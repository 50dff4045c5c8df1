//! The vendors' libraries that a provider uses.

use std::ffi::c_void;

use super::{Host, Sink, Status, Text};

/// A description of a library, borrowed for the call that reports it.
#[repr(C)]
#[derive(Debug)]
pub struct Library {
    /// The size of this struct.
    pub size: usize,
    /// The name that its vendor gives it.
    pub name: Text,
    /// Its major, minor and patch numbers; zeros if it could not be loaded.
    pub version: [u32; 3],
    /// The file that was loaded, or nothing.
    pub path: Text,
    /// Why it cannot be used and what to do about it, or nothing.
    pub problem: Text,
    /// The execution providers that it has, with spaces between them.
    pub execution_providers: Text,
}

/// Describing libraries.
#[repr(C)]
#[derive(Debug)]
pub struct LibraryTable {
    /// The size of this struct.
    pub size: usize,
    /// Loads each library and calls `report` for it on this thread, also for one that is missing. It is
    /// the one entry that may come before the devices are listed, and it needs none. Blocks.
    pub list: unsafe extern "C" fn(
        context: *mut c_void,
        host: *const Host,
        report: unsafe extern "C" fn(list: *mut c_void, library: *const Library),
        list: *mut c_void,
        error: *const Sink,
    ) -> Status,
}
