//! Halogrid's provider for NVIDIA GPUs: the CUDA driver for memory and launches, and NVRTC for kernels.
//! Both are loaded at run time, and one build serves CUDA 12 and 13.

mod compiler;
mod driver;
mod symbols;

use std::sync::OnceLock;

use halogrid_sdk::ProviderTable;
use halogrid_sdk::vendor::VendorProvider;

/// Returns the provider's table.
pub fn provider() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(VendorProvider::<symbols::Cuda>::build_table)
}

#[cfg(feature = "export")]
halogrid_sdk::export!(provider);
