//! Checks at run time what Rust's borrow checker does for core's arrays: while a call updates the caller's memory
//! in place, no call on another thread reads or writes it.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::array::{GridSource, Layout};

#[derive(Clone, Copy)]
struct Access {
    borrow_id: u64,
    layout: Layout,
    is_written: bool,
}

static NEXT_ID: AtomicU64 = AtomicU64::new(0);
static ACCESSES: Mutex<Vec<Access>> = Mutex::new(Vec::new());

/// The claim of one call to the memory of its arrays. Dropping it releases them.
pub struct Borrow {
    id: u64,
}

impl Borrow {
    /// Claims the memory of the named `sources`, unless another call's claim conflicts with that.
    pub fn acquire<'a>(
        py: Python<'_>,
        sources: impl IntoIterator<Item = (&'a str, &'a GridSource)>,
    ) -> PyResult<Self> {
        let borrow = Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed) };
        for (name, source) in sources {
            let (layout, is_written) = source.get_access();
            // Comparing layouts may release the GIL, so it follows the lock.
            let candidates = {
                let mut accesses = ACCESSES.lock();
                accesses.push(Access { borrow_id: borrow.id, layout, is_written });
                let may_conflict =
                    |other: &Access| other.borrow_id != borrow.id && (is_written || other.is_written);
                Vec::from_iter(accesses.iter().copied().filter(may_conflict))
            };
            for other in candidates {
                if layout.overlaps(py, &other.layout)? {
                    return Err(PyRuntimeError::new_err(format!(
                        "the memory of `{name}` is in use by another call, and one of the two has inplace=True; \
                         wait for that call, or pass a copy"
                    )));
                }
            }
        }
        Ok(borrow)
    }
}

impl Drop for Borrow {
    fn drop(&mut self) {
        ACCESSES.lock().retain(|access| access.borrow_id != self.id);
    }
}
