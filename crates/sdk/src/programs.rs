//! What a provider implements to run grid programs.

use crate::{Device, Flags, Outcome, Program, Result, Run, Size};

/// A device that runs grid programs.
pub trait Programs: Device {
    /// A program in the device's own code.
    type Compiled: Send + Sync;

    /// Rejects, with [`crate::Error::Unsupported`], a program that the device cannot run for a reason that
    /// its features do not show.
    fn accepts(&self, _program: &Program, _size: Option<Size>, _flags: Flags) -> Result<()> {
        Ok(())
    }

    /// Compiles a program for every size.
    fn compile(&self, program: &Program, flags: Flags) -> Result<Self::Compiled>;

    /// Returns the plan and the generated code, for people to read.
    fn describe(&self, compiled: &Self::Compiled) -> String;

    /// Returns the stencil footprint: how many columns and rows away from a cell one pass reads.
    fn reach(&self, compiled: &Self::Compiled) -> [usize; 2];

    /// Runs steps, and returns when the device has finished them.
    fn run(&self, compiled: &Self::Compiled, run: &mut Run<Self>) -> Result<Outcome>;
}
