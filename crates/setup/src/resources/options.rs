//! The options of a run.

use std::path::PathBuf;
use std::time::Duration;

use super::npu::Npu;

/// What to set up, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The use cases to set up. Empty, the default, means all.
    pub use_cases: Vec<String>,
    /// What to compile each model for: [`Npu::DEFAULTS`] at first. Empty means that Vela is skipped.
    pub npus: Vec<Npu>,
    /// Vela's arena in bytes. Zero, the default, means each NPU's own.
    pub arena_cache_size: u64,
    /// More packages for Vela's environment, in pip's format.
    pub requirements_file: Option<PathBuf>,
    /// Whether to remove the files of earlier runs that the manifest no longer has.
    pub clean: bool,
    /// How long a server may be silent before it is asked again.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            use_cases: Vec::new(),
            npus: Npu::DEFAULTS.into(),
            arena_cache_size: 0,
            requirements_file: None,
            clean: false,
            timeout: Duration::from_secs(15),
        }
    }
}
