//! Programs. `halogrid-compiler` turns one into a plan, and the SDK's interpreter runs that plan. It handles the steps,
//! loops, scalars and cancellation, and leaves only the passes to an [`Executor`].

use halogrid_compiler::{Options, Plan};
use halogrid_sdk::interpreter::{Executor, FusionGroup, Halt, interpret};
use halogrid_sdk::{Flags, Outcome, Program, Programs, ReductionAccumulator, Result, Run};

use crate::Interpreter;
use crate::pass::PassEvaluator;

impl Programs for Interpreter {
    type Compiled = Plan;

    // A real provider turns each of the plan's kernels into its device's code here.
    fn compile(&self, program: &Program, _: Flags) -> Result<Plan> {
        Ok(halogrid_compiler::plan(program, Options::default()))
    }

    fn describe(&self, plan: &Plan) -> String {
        plan.to_string()
    }

    fn reach(&self, plan: &Plan) -> [usize; 2] {
        plan.reach()
    }

    fn run(&self, plan: &Plan, run: &mut Run<Self>) -> Result<Outcome> {
        interpret(plan, &mut SkeletonExecutor { plan, run })
    }
}

struct SkeletonExecutor<'a, 'r> {
    plan: &'a Plan,
    run: &'a mut Run<'r, Interpreter>,
}

// To compute several passes in one traversal of memory, implement `can_fuse` and `should_flush` too.
impl<'r> Executor for SkeletonExecutor<'_, 'r> {
    type Context = Run<'r, Interpreter>;

    fn get_context(&mut self) -> &mut Self::Context {
        self.run
    }

    fn launch(&mut self, group: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt> {
        group.allocate_results(self.run, false)?;
        let evaluator = PassEvaluator { plan: self.plan, run: self.run, fused: group.get_pass(0) };
        Ok(evaluator.compute(group.list_stores()))
    }
}
