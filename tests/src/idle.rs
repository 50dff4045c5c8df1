//! Programs for the fixture's device, which compute nothing and claim to compile as they run.

use std::time::Duration;

use halogrid_sdk::{Flags, Outcome, Program, Programs, Result, Run};

use crate::deferred::Deferred;

impl Programs for Deferred {
    type Compiled = ();

    fn compile(&self, _: &Program, _: Flags) -> Result<()> {
        Ok(())
    }

    fn describe(&self, (): &()) -> String {
        String::new()
    }

    fn reach(&self, (): &()) -> [usize; 2] {
        [0; 2]
    }

    /// Reports a second of compiling for each step.
    fn run(&self, (): &(), run: &mut Run<Self>) -> Result<Outcome> {
        (0..run.steps).for_each(|_| run.report_compiling(Duration::from_secs(1)));
        Ok(Outcome::Steps)
    }
}
