//! Where signals cannot be waited for, a handler leaves Ctrl-C in a flag.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, iter, thread};

use signal_hook::consts::SIGINT;

pub const FROM_LAUNCHER: Option<i32> = None;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub fn iter_signals() -> io::Result<impl Iterator<Item = i32>> {
    static ARRIVED: AtomicBool = AtomicBool::new(false);
    signal_hook::flag::register(SIGINT, &ARRIVED)?;
    Ok(iter::repeat_with(|| {
        while !ARRIVED.swap(false, Ordering::Relaxed) {
            thread::sleep(POLL_INTERVAL);
        }
        SIGINT
    }))
}

/// Does nothing, since a child inherits no handler.
pub fn release() {}
