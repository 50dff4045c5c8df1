//! Grid programs. Each pass of the plan becomes one graph whose shapes are dynamic, so it is compiled once
//! for every size.
//!
//! `lower` writes a pass as `graph` nodes, with `floats` and `integers` for the primitives that OpenVINO
//! lacks or computes otherwise. Under the `executor`, a `pass` gives its graph one `tile` at a
//! time, already extended by the boundary rules. Scalars and each reduction's accumulator stay on the host,
//! where they are exact.

mod executor;
mod floats;
mod graph;
mod integers;
mod lower;
mod node;
mod pass;
mod tile;

use halogrid_compiler::{Options, Plan};
use halogrid_sdk::{Error, Flags, Outcome, Program, Programs, Result, Run, Size};

use self::graph::Ir;
use self::pass::Compiled;
use crate::device::OpenVinoDevice;
use crate::options::{self, Settings};

/// OpenVINO takes about a millisecond over each layer, and longer in a large graph.
const MAX_LAYERS: usize = 20_000;

impl OpenVinoDevice {
    fn lower_program(&self, program: &Program) -> Result<(Plan, Vec<Ir>)> {
        if options::includes(&self.target, "NPU") {
            return Err(Error::Unsupported(
                "an NPU computes in f16, and a program's f32 is never narrowed".into(),
            ));
        }
        let (plan, mut remaining_layers) = (halogrid_compiler::plan(program, Options::default()), MAX_LAYERS);
        let graph = |pass| {
            let graph = lower::lower(&plan, pass, remaining_layers)?;
            remaining_layers -= graph.layers;
            Some(graph)
        };
        let graphs = plan.passes.iter().map(graph).collect::<Option<_>>().ok_or_else(|| {
            Error::Unsupported(format!(
                "it takes over {MAX_LAYERS} layers, which OpenVINO is too slow to compile"
            ))
        })?;
        Ok((plan, graphs))
    }
}

impl Programs for OpenVinoDevice {
    type Compiled = Compiled;

    fn accepts(&self, program: &Program, _: Option<Size>, _: Flags) -> Result<()> {
        self.lower_program(program).map(drop)
    }

    fn compile(&self, program: &Program, _: Flags) -> Result<Compiled> {
        let (plan, graphs) = self.lower_program(program)?;
        // The flags that lower the precision are for models only.
        let settings =
            Settings::new(&options::execution_provider(&self.target, Flags::default()), self.threads)?;
        let compile = |graph: &Ir| {
            // SAFETY: the graphs are kept beside what is compiled from them.
            self.core.compile(&unsafe { self.core.read_ir(&graph.xml, &graph.weights) }?, &settings)
        };
        Ok(Compiled { executables: graphs.iter().map(compile).collect::<Result<_>>()?, plan, graphs })
    }

    fn describe(&self, Compiled { plan, graphs, .. }: &Compiled) -> String {
        let describe_graph =
            |(pass, graph): (usize, &Ir)| format!("\npass {pass} in OpenVINO IR\n{}", graph.xml);
        [plan.to_string()].into_iter().chain(graphs.iter().enumerate().map(describe_graph)).collect()
    }

    fn reach(&self, compiled: &Compiled) -> [usize; 2] {
        compiled.plan.reach()
    }

    fn run(&self, compiled: &Compiled, run: &mut Run<Self>) -> Result<Outcome> {
        executor::run_steps(compiled, run)
    }
}
