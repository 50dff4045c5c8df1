//! Forwards the log of core and of the plugins to Python's logger `halogrid`.
//!
//! Any thread may log, also while it holds a driver's lock, so none waits for the GIL to do so. Records are queued,
//! and a thread that holds the GIL passes them on.

use std::fmt::Write;
use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Each level with its number in `logging`, most verbose first.
const LEVELS: [(Level, i32); 5] =
    [(Level::TRACE, 5), (Level::DEBUG, 10), (Level::INFO, 20), (Level::WARN, 30), (Level::ERROR, 40)];

/// The logger's effective level when it was last read.
static MIN_LEVEL: AtomicI32 = AtomicI32::new(30);
/// The level and the message of each record that has yet to be passed on.
static RECORDS: Mutex<Vec<(i32, String)>> = Mutex::new(Vec::new());

struct QueueLayer;

fn to_python_level(level: Level) -> i32 {
    LEVELS.iter().find(|(other, _)| *other == level).expect("every level is listed").1
}

impl<S: Subscriber> Layer<S> for QueueLayer {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.is_event() && to_python_level(*metadata.level()) >= MIN_LEVEL.load(Ordering::Relaxed)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let enabled = LEVELS.iter().find(|(_, number)| *number >= MIN_LEVEL.load(Ordering::Relaxed));
        Some(enabled.map(|(level, _)| *level).into())
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            // Writing to a string cannot fail.
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        RECORDS.lock().push((to_python_level(*event.metadata().level()), message));
    }
}

/// Installs the subscriber, which is private to this extension module.
pub fn install_subscriber() {
    // It fails only if an earlier import has installed it.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(QueueLayer));
}

fn get_logger(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static LOGGER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || py.import("logging")?.call_method1("getLogger", ("halogrid",)).map(Bound::unbind);
    Ok(LOGGER.get_or_try_init(py, create)?.bind(py))
}

/// Reads the logger's effective level, so that records below it are never formatted.
pub fn update_level(py: Python<'_>) -> PyResult<()> {
    let level = get_logger(py)?.call_method0(intern!(py, "getEffectiveLevel"))?.extract()?;
    if MIN_LEVEL.load(Ordering::Relaxed) != level {
        MIN_LEVEL.store(level, Ordering::Relaxed);
        tracing::callsite::rebuild_interest_cache();
    }
    Ok(())
}

/// Passes the queued records to the logger.
pub fn flush_records(py: Python<'_>) -> PyResult<()> {
    let records = std::mem::take(&mut *RECORDS.lock());
    records.into_iter().try_for_each(|record| get_logger(py)?.call_method1("log", record).map(drop))
}
