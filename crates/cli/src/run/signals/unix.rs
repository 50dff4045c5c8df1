//! Signals are blocked in every thread, and one waits for them. A handler would not do: drivers that are built
//! on LLVM install their own, which end the process.

use std::{io, iter};

use nix::sys::signal::{SigSet, Signal};

/// A launcher answers Ctrl-C by killing its ranks, and passes this one on.
pub const FROM_LAUNCHER: Option<i32> = Some(Signal::SIGUSR2 as i32);

const BLOCKED_SIGNALS: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGUSR2];

pub fn iter_signals() -> io::Result<impl Iterator<Item = i32>> {
    let blocked = SigSet::from_iter(BLOCKED_SIGNALS);
    // With this one blocked, passing the limit on a file's size is an error like a full disk.
    (blocked | Signal::SIGXFSZ).thread_block()?;
    Ok(iter::from_fn(move || Some(blocked.wait().ok()? as i32)))
}

/// Unblocks the signals in a child process, which inherits the mask and would outlive Ctrl-C.
pub fn release() {
    SigSet::from_iter(BLOCKED_SIGNALS).thread_unblock().expect("the signals are valid");
}
