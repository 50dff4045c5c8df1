//! The crate's error type.

use std::io;
use std::path::{Path, PathBuf};

use crate::resources::Report;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be set up. Each message is complete, with the remedy where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request itself is wrong, such as a name that does not exist.
    #[error("{0}")]
    Argument(String),
    /// This machine cannot have what was asked for.
    #[error("{0}")]
    Unavailable(String),
    /// A file is invalid.
    #[error("{}: {reason}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Python, pip or Vela is missing or has failed.
    #[error("{0}")]
    Tool(String),
    /// A server did not give a file.
    #[error("cannot download {url}: {reason}")]
    Download {
        /// Its address.
        url: String,
        /// What went wrong at the last attempt.
        reason: String,
    },
    /// Some files failed. The others are in place.
    #[error("not every file could be set up:{}", .0.failures())]
    Incomplete(Report),
    /// A file system operation failed.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was being done, such as `read`.
        action: &'static str,
        /// To what.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn invalid(path: &Path, reason: impl ToString) -> Self {
        Self::Invalid { path: path.into(), reason: reason.to_string() }
    }
}

/// Names the file in an error of the file system.
pub(crate) trait IoContext<T> {
    fn io_context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn io_context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.into(), cause })
    }
}
