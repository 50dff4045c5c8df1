//! Ctrl-C and SIGTERM. The first cancels the run, whose results are then written. A later Ctrl-C ends the process.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "fallback.rs")]
mod system;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use halogrid_core::Control;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level;
pub use system::release;

/// What every run is under.
pub static CONTROL: Control = Control::new();

/// The signals that cancel the run, once there is one. Any other does what it would to any process.
static HANDLED_SIGNALS: OnceLock<Vec<i32>> = OnceLock::new();
static TERMINATED: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The status that a shell reports for a process that Ctrl-C has ended.
const INTERRUPTED_STATUS: u8 = 128 + SIGINT as u8;

/// Signals this soon after the first are duplicates of it: `timeout` signals its child, and then its whole group.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

/// Takes the signals. It must come before any thread starts, and so before any driver.
pub fn claim() -> Result<()> {
    let signals = system::iter_signals()?;
    thread::Builder::new().spawn(|| handle_signals(signals))?;
    Ok(())
}

/// Selects the signals that cancel the run. Unless it `has_checkpoint`, SIGTERM kills, and leaves earlier outputs.
pub fn listen(has_checkpoint: bool, is_rank: bool) {
    let handled =
        [Some(SIGINT), has_checkpoint.then_some(SIGTERM), system::FROM_LAUNCHER.filter(|_| is_rank)];
    HANDLED_SIGNALS.get_or_init(|| handled.into_iter().flatten().collect());
}

fn handle_signals(signals: impl Iterator<Item = i32>) {
    let mut first: Option<Instant> = None;
    for signal in signals {
        if !HANDLED_SIGNALS.get().is_some_and(|handled| handled.contains(&signal)) {
            let _ = low_level::emulate_default_handler(signal);
            continue;
        }
        TERMINATED.fetch_or(signal == SIGTERM, Ordering::Relaxed);
        record_interruption();
        match first {
            Some(first) if signal == SIGINT && first.elapsed() >= GRACE_PERIOD => {
                low_level::exit(INTERRUPTED_STATUS.into())
            }
            Some(_) => {}
            None => {
                first = Some(Instant::now());
                CONTROL.cancel();
                // The notice is only a courtesy, and nobody may be reading.
                let _ = thread::Builder::new().spawn(|| {
                    thread::sleep(GRACE_PERIOD);
                    writeln!(io::stderr(), "still stopping and saving; another Ctrl-C exits without that")
                });
            }
        }
    }
}

/// Records that the run was stopped early, which a signal to another rank can have caused.
pub fn record_interruption() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Returns the exit status of a command that has not failed. After a signal it is not success, so that a script or a
/// scheduler does not take the run for finished. After SIGTERM the process dies of it here.
pub fn resolve_exit_code() -> ExitCode {
    if TERMINATED.load(Ordering::Relaxed) {
        let _ = low_level::emulate_default_handler(SIGTERM);
    }
    if INTERRUPTED.load(Ordering::Relaxed) { ExitCode::from(INTERRUPTED_STATUS) } else { ExitCode::SUCCESS }
}
