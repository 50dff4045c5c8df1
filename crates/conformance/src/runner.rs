//! Runs many checks on one device, several at a time where they allow it. Most of a check's time
//! on a GPU goes to its compiler, which runs on the CPU.

use std::num::NonZero;
use std::sync::{Mutex, mpsc};

use halogrid_core::Device;

use crate::{Check, CheckResult};

/// Runs checks on up to `threads` threads, and hands each result to `report`, in the checks' order.
/// An error from `report` stops it. Nothing else should be using the device.
pub fn run_all<E>(
    checks: &[Check],
    device: &Device,
    threads: NonZero<usize>,
    mut report: impl FnMut(&Check, CheckResult) -> Result<(), E>,
) -> Result<(), E> {
    checks.chunk_by(|a, b| a.is_concurrent && b.is_concurrent).try_for_each(|group| {
        let (senders, receivers): (Vec<_>, Vec<_>) = group.iter().map(|_| mpsc::channel()).unzip();
        let waiting = Mutex::new(group.iter().zip(senders));
        let next = || waiting.lock().expect("taking a check does not panic").next();
        std::thread::scope(|scope| {
            for _ in 0..threads.get().min(group.len()) {
                scope.spawn(|| {
                    while let Some((check, result)) = next()
                        && result.send(check.run(device)).is_ok()
                    {}
                });
            }
            group.iter().zip(receivers).try_for_each(|(check, result)| {
                report(check, result.recv().expect("a check's panic is its result"))
            })
        })
    })
}
