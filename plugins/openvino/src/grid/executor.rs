//! The interpreter's executor for OpenVINO. Each fusion group is one pass.

use halogrid_sdk::interpreter::{Executor, FusionGroup, Halt, WorkUnit, interpret};
use halogrid_sdk::{Outcome, ReductionAccumulator, Result, Run};

use super::pass::{Compiled, run_pass};
use crate::device::OpenVinoDevice;

/// A step that costs more than this is slow, so that cancellation interrupts it.
const MAX_STEP_COST: f64 = 5e7;
/// The cost of starting a pass, and of any other action.
const PASS_COST: f64 = 1e6;
const ACTION_COST: f64 = 10.0;

struct OpenVinoExecutor<'a, 'r> {
    compiled: &'a Compiled,
    run: &'a mut Run<'r, OpenVinoDevice>,
    has_slow_steps: bool,
}

/// Runs the steps of `run` with `compiled`, and blocks until they are done.
pub fn run_steps(compiled: &Compiled, run: &mut Run<OpenVinoDevice>) -> Result<Outcome> {
    let (plan, cell_count) = (&compiled.plan, run.size.cells() as f64);
    let step_cost =
        plan.estimate_step_cost(|pass| plan.pass_cost(pass) as f64 * cell_count + PASS_COST, ACTION_COST);
    interpret(plan, &mut OpenVinoExecutor { compiled, run, has_slow_steps: step_cost > MAX_STEP_COST })
}

impl<'r> Executor for OpenVinoExecutor<'_, 'r> {
    type Context = Run<'r, OpenVinoDevice>;

    fn get_context(&mut self) -> &mut Self::Context {
        self.run
    }

    fn launch(&mut self, group: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt> {
        group.allocate_results(self.run, false)?;
        run_pass(self.compiled, self.run, group)
    }

    fn is_slow(&self, work: WorkUnit) -> bool {
        work == WorkUnit::Step && self.has_slow_steps
    }
}
