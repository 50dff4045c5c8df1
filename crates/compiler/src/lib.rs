//! Compiles a program to a [`Plan`] that any back end can run, and a plan's passes to GPU source.
//!
//! Data moves one way:
//!
//! 1. `lower` walks the statements once and builds a `graph` of [`Primitive`]s, which is simplified as it grows. `maths`
//!    and [`boundary`] expand everything that is not a primitive, so every back end computes the same bits.
//! 2. `schedule` partitions the graph into passes over the grid, chooses the stages of each pass, and extracts a
//!    straight-line [`Kernel`] for each stage.
//! 3. [`bit_slicing`] turns such a kernel into logic gates, and [`gpu`] prints fused passes as CUDA, HIP, OpenCL C or WGSL.
//!
//! The first two steps know no domain size and no device: a back end states what it needs in [`Options`]. It also
//! decides which passes are fused, since that depends on its caches. Only [`gpu`] has code for particular vendors.

mod angle;
pub mod bit_slicing;
pub mod boundary;
pub mod evaluate;
pub mod gpu;
mod graph;
mod lower;
mod maths;
mod options;
pub mod plan;
mod primitive;
mod schedule;

pub use angle::AngleReduction;
pub use lower::{LoweredProgram, carries_grids};
pub use options::Options;
pub use plan::{Kernel, Plan};
pub use primitive::{Binary, Bounds, Fusion, Primitive, Unary};

/// Plans `program` with `options`, for every domain size.
pub fn plan(program: &halogrid_core::Program, options: Options) -> Plan {
    LoweredProgram::new(program, options).schedule(options)
}
