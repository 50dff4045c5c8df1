//! A named check of a device, and its outcomes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use halogrid_core::{Device, Error};

/// Why a check did not pass.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub enum Failure {
    /// The device declined the work, for this reason.
    Declined(String),
    /// The device failed, with this message.
    Wrong(String),
}

/// The result of a check, or of a part of one.
pub type CheckResult<T = ()> = Result<T, Failure>;

impl Failure {
    /// Adds the `arrays` that a wrong result was found on, and the program's `source`, to its message.
    pub(crate) fn with_context(self, arrays: &str, source: &str) -> Self {
        let Self::Wrong(message) = self else { return self };
        Self::Wrong(format!("on {arrays}, {message}; the program is\n{source}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsupported(reason) => Self::Declined(reason),
            other => Self::Wrong(other.to_string()),
        }
    }
}

/// Fails a check with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Failure::Wrong(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

pub(crate) trait Body: Fn(&Device) -> CheckResult + Send + Sync + 'static {}
impl<F: Fn(&Device) -> CheckResult + Send + Sync + 'static> Body for F {}

/// One part of the suite.
pub struct Check {
    name: String,
    body: Box<dyn Body>,
    /// Whether other checks may use the device at the same time.
    pub(crate) is_concurrent: bool,
}

impl Check {
    pub(crate) fn new(name: impl Into<String>, body: impl Body) -> Self {
        Self { name: name.into(), body: Box::new(body), is_concurrent: false }
    }

    /// Marks a check that neither counts the device's memory nor depends on when others wait for it.
    pub(crate) fn concurrent(self) -> Self {
        Self { is_concurrent: true, ..self }
    }

    /// Returns its name, as `group/subject`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs it. Nothing else should be using the device, since some checks count its memory.
    pub fn run(&self, device: &Device) -> CheckResult {
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.body)(device)));
        outcome.unwrap_or_else(|_| Err(Failure::Wrong("it panicked".into())))
    }
}
