//! Generates kernels for GPUs.
//!
//! An executor collects passes in a [`FusionGroup`], and scalar work in [`DeferredScalarOps`]. A fusion group becomes two
//! kernels that each read and write memory once: the [`StripKernel`] streams the interior through registers and
//! has no boundary rules, and the [`TileKernel`] computes the rest in shared memory, with every rule.
//!
//! Each generator builds the typed `ir` through a `KernelBuilder`, and `print` turns that into C or WGSL.

mod angle;
mod bit_sliced;
mod dataflow;
mod deferred_scalars;
mod division;
mod fusion_group;
mod interface;
mod ir;
mod kernel_builder;
mod library;
mod primitives;
mod print;
mod reduction;
mod signed_zeros;
mod strips;
mod target;
mod tiles;
mod window;

pub use bit_sliced::{BitSlicedCost, CELLS_PER_WORD, estimate_bit_sliced_cost};
pub use deferred_scalars::{DeferredScalarOps, ScalarOp, ScalarOperand};
pub use fusion_group::{FusedPass, FusionGroup, Input, Operand};
pub use interface::*;
pub use primitives::estimate_operation_count;
pub use reduction::{DeviceAccumulator, PartialResult};
pub use strips::{StripKernel, StripShape};
pub use target::{Dialect, KERNEL_NAME, Target};
pub use tiles::{TileKernel, TileShape};
pub use window::{Window, rewrite_for_window};
