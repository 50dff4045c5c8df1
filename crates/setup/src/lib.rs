//! Gets a machine ready: [`runtimes`] installs vendors' libraries where Halogrid's plugins find them, and
//! [`resources`] downloads the files of a manifest and compiles its models.
//!
//! Whatever is written gets its final name only once it is whole, so a run may be killed at any time.

mod disk;
mod error;
mod python;
pub mod resources;
pub mod runtimes;

pub use error::{Error, Result};
