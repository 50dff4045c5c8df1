//! The C interface between a host and a provider. `include/halogrid.h` is generated from here.
//!
//! Plugin authors who write Rust use `halogrid-sdk` instead. The rules that hold for every entry
//! are at the head of the header, and come from `cbindgen.toml`.

mod common;
mod kernel;
mod library;
mod memory;
mod model;
mod program;
mod provider;
/// cbindgen:ignore
mod size_prefix;
mod stream;

pub use common::*;
pub use kernel::*;
pub use library::*;
pub use memory::*;
pub use model::*;
pub use program::*;
pub use provider::*;
pub use size_prefix::{SizePrefixed, read, write_back};
pub use stream::*;
