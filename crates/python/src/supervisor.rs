//! Runs steps without the GIL, while signals are handled and progress is reported.
//!
//! Python handles signals only on its main thread, between calls. So a long run moves to a worker thread, and the calling
//! thread polls. A short run stays on the calling thread, since starting a thread would take longer than many of them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use halogrid_core::{Control, Device, Error, Size};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::definition::Definition;
use crate::error::Result;
use crate::{fork, gil, logging};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long a run takes before it gets the default progress bar.
const DEFAULT_PROGRESS_DELAY: Duration = Duration::from_millis(500);
/// The most operations of a short run on the cpu provider. They take tens of milliseconds.
const MAX_SHORT_OPERATIONS: u64 = 1 << 30;
/// The factor by which another provider may be slower, as a software driver is.
const DRIVER_SLOWDOWN: u64 = 64;
/// The fixed cost of a step, in cells.
const MIN_CELLS: u64 = 4096;
/// The usual stack size of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// The `progress=` argument.
enum Progress {
    Disabled,
    /// The default, until the run has taken [`DEFAULT_PROGRESS_DELAY`].
    Deferred,
    /// What `halogrid._progress` has created. It is closed when the run ends.
    Default(Py<PyAny>),
    Callback(Py<PyAny>),
}

/// The supervision of one run.
pub struct Supervisor {
    progress: Progress,
    /// `None` if only `until` ends the run.
    step_count: Option<u64>,
    is_short: bool,
}

impl Supervisor {
    /// Prepares for up to `step_count` steps of `definition` on `size` cells of `device`. `progress` is the caller's.
    pub fn new(
        definition: &Definition,
        device: &Device,
        size: Size,
        step_count: Option<u64>,
        progress: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let progress = match progress {
            None => Progress::Deferred,
            Some(callback) if callback.is_callable() => Progress::Callback(callback.clone().unbind()),
            Some(other) => match other.cast::<PyBool>().map(PyBoolMethods::is_true) {
                Ok(true) => Progress::Deferred,
                Ok(false) => Progress::Disabled,
                Err(_) => {
                    let message =
                        format!("progress is {other:?}; give False, or a function of (steps_done, steps)");
                    return Err(PyTypeError::new_err(message).into());
                }
            },
        };
        let slowdown = if fork::is_cpu_provider(device.id()) { 1 } else { DRIVER_SLOWDOWN };
        let cell_count = MIN_CELLS.max(size.cells() as u64);
        let factors = [definition.cell_operation_count, cell_count, step_count.unwrap_or(u64::MAX)];
        let is_short = factors.into_iter().fold(slowdown, u64::saturating_mul) <= MAX_SHORT_OPERATIONS;
        Ok(Self { progress, step_count, is_short })
    }

    /// Runs `work` under the control that it is given. If a signal handler or the progress callback raises an
    /// exception, the run is cancelled, and the exception is returned beside the result of `work`.
    pub fn run<T: Send>(
        mut self,
        py: Python<'_>,
        work: impl FnOnce(&Control) -> Result<T> + Send,
    ) -> Result<(T, Option<PyErr>)> {
        let control = Control::new();
        let outcome = if self.is_short {
            gil::release_briefly(py, || Ok((work(&control)?, None)))
        } else {
            gil::release(py, || self.run_on_worker(&control, work))
        };
        let reported = match &outcome {
            Ok((_, None)) => self.report_progress(py, &control),
            _ => Ok(()),
        };
        let closed = self.close_progress(py);
        outcome.map(|(value, interruption)| (value, interruption.or(reported.and(closed).err())))
    }

    fn run_on_worker<T: Send>(
        &mut self,
        control: &Control,
        work: impl FnOnce(&Control) -> Result<T> + Send,
    ) -> Result<(T, Option<PyErr>)> {
        thread::scope(|scope| {
            // The channel disconnects when the worker returns or panics.
            let (sender, receiver) = mpsc::channel::<()>();
            let builder = thread::Builder::new().name("halogrid-run".into()).stack_size(STACK_BYTES);
            let worker = builder.spawn_scoped(scope, move || {
                let _sender = sender;
                work(control)
            });
            let worker =
                worker.map_err(|error| Error::OutOfMemory(format!("cannot start a thread: {error}")))?;
            let (start_time, mut interruption) = (Instant::now(), None);
            while interruption.is_none()
                && receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
            {
                interruption = Python::try_attach(|py| self.poll(py, control, start_time).err()).flatten();
            }
            if interruption.is_some() {
                control.cancel();
            }
            let outcome = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.map(|value| (value, interruption))
        })
    }

    /// Runs pending signal handlers, and passes on the log and the progress of the run that began at `start_time`.
    fn poll(&mut self, py: Python<'_>, control: &Control, start_time: Instant) -> PyResult<()> {
        py.check_signals()?;
        logging::flush_records(py)?;
        if matches!(self.progress, Progress::Deferred) && start_time.elapsed() >= DEFAULT_PROGRESS_DELAY {
            let callback = py.import("halogrid._progress")?.call_method0("create_default_progress")?;
            self.progress =
                if callback.is_none() { Progress::Disabled } else { Progress::Default(callback.unbind()) };
        }
        self.report_progress(py, control)
    }

    fn report_progress(&self, py: Python<'_>, control: &Control) -> PyResult<()> {
        if let Progress::Default(callback) | Progress::Callback(callback) = &self.progress {
            callback.call1(py, (control.steps_done(), self.step_count))?;
        }
        Ok(())
    }

    fn close_progress(&self, py: Python<'_>) -> PyResult<()> {
        if let Progress::Default(callback) = &self.progress
            && let Some(close) = callback.bind(py).getattr_opt("close")?
        {
            close.call0()?;
        }
        Ok(())
    }
}
