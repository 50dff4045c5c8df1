//! Compiles and runs programs on the CPU.

use halogrid_sdk::parts::plans_agree;
use halogrid_sdk::{Flags, Outcome, Program, Programs, Result, Run};

use crate::CpuDevice;
use crate::compiled::Compiled;

impl Programs for CpuDevice {
    type Compiled = Compiled;

    fn compile(&self, program: &Program, flags: Flags) -> Result<Compiled> {
        Compiled::new(program, flags, self.settings.path, None)
    }

    fn describe(&self, compiled: &Compiled) -> String {
        compiled.to_string()
    }

    fn reach(&self, compiled: &Compiled) -> [usize; 2] {
        compiled.plan.reach()
    }

    fn run(&self, compiled: &Compiled, run: &mut Run<Self>) -> Result<Outcome> {
        let is_compatible = plans_agree(&compiled.plan, run)?;
        let compiled = if is_compatible { compiled } else { compiled.common(run.arrays.program())? };
        crate::executor::run_steps(self, compiled, run)
    }
}
