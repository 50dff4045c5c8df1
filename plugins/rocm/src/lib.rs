//! Halogrid's provider for AMD GPUs: the HIP runtime for memory and launches, and hiprtc for kernels.
//! Both are loaded at run time, and one build serves ROCm 5, 6 and 7.

mod compiler;
mod driver;
mod symbols;

use std::sync::OnceLock;

use halogrid_sdk::ProviderTable;
use halogrid_sdk::vendor::VendorProvider;

/// Returns the provider's table.
pub fn provider() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(VendorProvider::<symbols::Hip>::build_table)
}

#[cfg(feature = "export")]
halogrid_sdk::export!(provider);
