//! The progress bar. It is drawn only on a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use halogrid_core::Control;
use indicatif::{ProgressBar, ProgressStyle};

const REFRESH: Duration = Duration::from_millis(50);

/// Shows how many steps `work` has done under `control`, out of `limit` if there is one.
pub fn show<R>(control: &Control, limit: Option<u64>, work: impl FnOnce() -> R) -> R {
    let (bar, template) = match limit {
        Some(steps) => (ProgressBar::new(steps), "{wide_bar} {human_pos}/{human_len} steps, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {human_pos} steps in {elapsed}"),
    };
    if bar.is_hidden() {
        return work();
    }
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    let (finished, wait) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while wait.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(control.steps_done());
            }
            bar.finish_and_clear();
        });
        let _finished = finished;
        work()
    })
}
