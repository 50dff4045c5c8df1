//! Providers that stand in for hardware in the end-to-end tests.

mod deferred;
mod fixture;
mod idle;
mod timing;

pub use fixture::{Fixture, Switches};
pub use timing::{in_turns, seconds};
