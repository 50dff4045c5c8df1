//! The `Array` class, and the conversion of Python objects to the grids of a call.
//!
//! An argument goes through three stages. `import` finds its memory, by whichever protocol it has. `source` gives that
//! the grid's type. `argument` makes it available on the call's device, and copies a result back where it must.

mod argument;
mod class;
mod cuda_array_interface;
mod dlpack;
mod gpu_tensor;
mod host_array;
mod import;
mod layout;
mod source;
mod tensor;
mod untyped;

pub use argument::GridArgument;
pub use class::Array;
pub use layout::Layout;
pub use source::{GridSource, resolve_overlaps};
pub use untyped::UntypedArray;
