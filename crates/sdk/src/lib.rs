//! For plugin authors. Implement [`Provider`] and [`Device`], add [`Programs`], [`Models`] and
//! [`Interop`] where they apply (the [`interpreter`] runs a program's plan), and [`export!`] the [`Table`]. The SDK keeps the C interface's rules: it boxes handles,
//! catches panics, carries errors across, and forwards `tracing` events to the host.

mod arrays;
mod cache;
pub mod gpu;
mod host;
mod host_memory;
pub mod interpreter;
mod models;
pub mod parts;
mod programs;
mod reduction;
mod run;
mod table;
mod traits;
pub mod vendor;

pub use arrays::{Array, ArrayId, Arrays};
pub use cache::Cache;
pub use halogrid_core::abi::Shape;
pub use halogrid_core::{
    DeviceInfo, DeviceKind, Dimension, Error, ExecutionProvider, Features, Flags, FloatMode, Library, Port,
    Program, ProviderTable, Result, Size, Tensor, TensorType, Version,
};
pub use host::Host;
pub use host_memory::HostMemory;
pub use models::{Model, ModelSource, Models};
pub use programs::Programs;
pub use reduction::{ExactSum, ReductionAccumulator};
pub use run::{Outcome, Run};
pub use table::Table;
#[doc(hidden)]
pub use table::{RawProvider, negotiate};
pub use traits::{Device, Interop, Place, Provider};

/// Makes a cdylib a plugin. The argument is a function that gives its [`ProviderTable`], and the
/// same one each time.
#[macro_export]
macro_rules! export {
    ($table:expr) => {
        /// The plugin's one exported symbol.
        ///
        /// # Safety
        /// `provider` must be writable.
        // In a unit test binary, the symbol would keep all of the plugin's code, and double its compile time.
        #[cfg_attr(not(test), unsafe(no_mangle))]
        pub unsafe extern "C" fn halogrid_provider(
            host_version: u32,
            provider: *mut *const $crate::RawProvider,
        ) -> u32 {
            // SAFETY: the caller's promise.
            unsafe { $crate::negotiate(host_version, provider, $table) }
        }
    };
}
