//! The bridge to ONNX Runtime, for every provider that runs its models there.
//!
//! Such a provider implements [`Models`](halogrid_sdk::Models) with its row of [`providers`] and a
//! [`Session`], and lists [`describe_runtime`] among its libraries.

mod dependencies;
mod inference;
pub mod providers;
mod registration;
mod runtime;
mod session;

pub use dependencies::{check_cudnn, check_miopen, describe_runtime, require_provider};
pub use session::Session;
