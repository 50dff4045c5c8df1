//! Spreads a domain over the ranks of an MPI job. Each rank takes a device, and computes one subdomain.
//!
//! Only the `mpi` feature links MPI. Without it the crate still builds, and [`Ranks::launched`] refuses
//! to let a process run alone that was started as one of several.
//!
//! ```no_run
//! use halogrid_core::prelude::*;
//! use halogrid_core::{Role, Selector};
//! use halogrid_mpi::Ranks;
//!
//! let program = Program::parse("state u: f32 boundary edge = x * y\nu = 0.5 * (u[x-1, y] + u[x, y+1])")?;
//! let domain = Size::new(16384, 16384);
//! let mut ranks = Ranks::launched()?.expect("start this under mpirun");
//! ranks.share_cores();
//! let device = ranks.choose(&Registry::discover()?, &Selector::Best, &program, domain)?.device;
//! let compiled = device.compile(&program)?;
//! let split = ranks.split(&compiled, domain)?;
//! if let Some(mut working) = ranks.first(split.parts()) {
//!     let mut u = device.array::<f32>(split.extent(working.index()).size(), split.halo())?;
//!     let call = compiled.call().grid(Role::State, "u", &mut u, true);
//!     call.part(split, working.index(), &mut working).run(500)?;
//! }
//! ranks.finish(None);
//! # Ok::<(), halogrid_core::Error>(())
//! ```

mod communicator;
mod decomposition;
mod devices;
mod launcher;
mod ranks;
mod shutdown;
#[cfg(feature = "mpi")]
mod world;

pub use decomposition::decompose;
pub use ranks::{Ranks, Traffic};
pub use shutdown::Failure;
