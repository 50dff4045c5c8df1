//! A run that keeps its arrays on the device between calls.

mod checkpoint;
mod class;
mod state;

pub use class::{Frames, Simulation};
