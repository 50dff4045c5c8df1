//! Errors in the use of the command line.

use clap::error::ErrorKind;

/// Creates an error with `message` that makes the command exit as it does for any other usage error.
pub fn usage_error(message: impl std::fmt::Display) -> anyhow::Error {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")).into()
}

/// Converts `error` from the setup crate, making an invalid argument a usage error.
pub fn classify_setup_error(error: halogrid_setup::Error) -> anyhow::Error {
    match error {
        halogrid_setup::Error::Argument(message) => usage_error(message),
        error => error.into(),
    }
}
