//! Rejects the work that a forked child cannot do. The child has only the thread that forked, so it cannot use a
//! GPU driver that its parent had loaded, or a lock that another thread held. The cpu provider needs neither.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use halogrid_core::{Error, Registry, Selector};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::error::Result;

const REMEDY: &str = "start it with multiprocessing's \"spawn\" or \"forkserver\" method";

static ACTIVE_CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
static HAS_LOADED_DRIVER: AtomicBool = AtomicBool::new(false);
static FORKED_DURING_CALL: AtomicBool = AtomicBool::new(false);
static FORKED_WITH_DRIVER: AtomicBool = AtomicBool::new(false);

/// Counts a call into core while it lives.
pub struct ActiveCall(());

impl ActiveCall {
    /// Starts a call, unless this process was forked during one.
    pub fn enter() -> Result<Self> {
        if FORKED_DURING_CALL.load(Relaxed) {
            let message =
                format!("this process was forked while another thread was in a Halogrid call; {REMEDY}");
            return Err(Error::Unsupported(message).into());
        }
        ACTIVE_CALL_COUNT.fetch_add(1, Relaxed);
        Ok(Self(()))
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        ACTIVE_CALL_COUNT.fetch_sub(1, Relaxed);
    }
}

#[pyfunction]
fn record_fork() {
    FORKED_DURING_CALL.store(ACTIVE_CALL_COUNT.load(Relaxed) > 0, Relaxed);
    FORKED_WITH_DRIVER.store(HAS_LOADED_DRIVER.load(Relaxed), Relaxed);
}

/// Registers the handler that runs in a forked child.
pub fn register_handler(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    if cfg!(unix) {
        let handlers = [("after_in_child", wrap_pyfunction!(record_fork, module)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&handlers))?;
    }
    Ok(())
}

/// Returns whether the device `id` is of the cpu provider.
pub fn is_cpu_provider(id: &str) -> bool {
    id.starts_with("cpu:")
}

/// Records that the device `id` has been opened.
pub fn record_device(id: &str) {
    HAS_LOADED_DRIVER.fetch_or(!is_cpu_provider(id), Relaxed);
}

/// Succeeds if this process can use the device `id`.
pub fn check_device(id: &str) -> Result<()> {
    if FORKED_WITH_DRIVER.load(Relaxed) && !is_cpu_provider(id) {
        let cause = "this process was forked after its parent had loaded a driver";
        let message = format!("{id} cannot be used, as {cause}; pass device=\"cpu\", or {REMEDY}");
        return Err(Error::Unsupported(message).into());
    }
    Ok(())
}

/// Succeeds if this process can use the best device of `registry` that `selector` names.
pub fn check_selector(registry: &Registry, selector: &Selector) -> Result<()> {
    if FORKED_WITH_DRIVER.load(Relaxed) {
        check_device(&registry.candidates(selector)?[0].id())
    } else {
        Ok(())
    }
}
