//! Write a 2D grid computation once, and run it on the best device that the machine has.
//!
//! A [`Program`] describes one step. A [`Registry`] finds providers at run time and ranks their
//! devices. A [`Device`] holds [`Array`]s and compiles programs, and a [`Call`] runs many steps.
//! It loads a [`Model`] too.
//!
//! ```no_run
//! use halogrid_core::prelude::*;
//!
//! let program = Program::parse(
//!     "param alpha: f32
//!      state u: f32 boundary edge
//!      u = u + alpha * (u[x-1, y] + u[x+1, y] + u[x, y-1] + u[x, y+1] - 4 * u)",
//! )?;
//! let device = Registry::from_dir("plugins")?.best_for(&program)?;
//! let initial = ndarray::Array2::from_shape_fn((480, 640), |(y, x)| (x ^ y) as f32);
//! let mut u = device.array_from(initial.view(), Halo::new(1, 1))?;
//! device.compile(&program)?.call().state("u", &mut u).param("alpha", 0.2).run(1000)?;
//! let result = u.download()?;
//! # Ok::<(), halogrid_core::Error>(())
//! ```

pub mod abi;
mod array;
mod builder;
mod call;
mod device;
mod diagnostic;
mod element;
mod error;
mod flags;
mod float_mode;
mod geometry;
mod interop;
pub mod ir;
mod kernel;
mod library;
pub mod limits;
mod model;
mod named_enum;
mod parser;
mod program;
mod provider;
mod registry;
mod shared_library;
pub mod trace;

pub use array::{
    Array, ArrayGroup, ArrayLayout, ArrayRead, ArrayWrite, RawHandle, ReadArgument, View, ViewMut,
    WriteArgument, convert_cells,
};
pub use builder::{Builder, Number, Operand, Value, Variable};
pub use call::{Call, Combination, Compiled, Control, Parcel, Peers, Report, Split, Stop};
pub use device::{
    Device, DeviceInfo, DeviceKind, Event, Features, HostBuffer, MemoryUsage, Stream, Tier, Transfer,
};
pub use diagnostic::Diagnostic;
pub use element::{Element, ElementType};
pub use error::{Error, Result};
pub use flags::Flags;
pub use float_mode::FloatMode;
pub use geometry::{Extent, Halo, Pitch, Size};
pub use half::f16;
pub use ir::{Boundary, Role, Rule, Scalar, Side, Type};
pub use kernel::{Kernel, KernelLaunch};
pub use library::{Library, Version};
pub use model::{Dimension, ExecutionProvider, Model, Outputs, Port, Tensor, TensorElement, TensorType};
pub use ndarray;
pub use program::Program;
pub use provider::{ProviderTable, home, set_default_threads};
pub use registry::{
    Choice, Listed, ModelChoice, Registry, RegistryBuilder, Selector, Survey, Unavailable, probe,
};
pub use shared_library::SharedLibrary;

/// The traits, and the types that nearly every application names.
pub mod prelude {
    pub use crate::{
        Array, ArrayLayout, ArrayRead, ArrayWrite, Device, Extent, Flags, Halo, Program, Registry, Size,
        ndarray,
    };
}
