//! The one executor for GPUs. A device that implements [`Gpu`] gets [`Programs`] from it.
//!
//! The `executor` lowers the interpreter's fusion groups and deferred scalar operations, and knows no driver. The
//! `launcher` launches them, with kernels that are generated when first needed.

mod autotuner;
mod bit_slicing;
mod compiled;
mod cpu_heuristics;
mod driver;
mod executor;
mod group_kernels;
mod heuristics;
mod launcher;
mod lazy_kernel;
mod listing;
pub(crate) mod native;
mod tuning;

pub use compiled::Compiled;
pub use driver::{Argument, Arithmetic, Gpu, Launch, Resources};
pub use halogrid_compiler::gpu::{Dialect, Target};

use halogrid_core::Role;

use crate::{Error, Flags, Outcome, Program, Programs, Result, Run, Size};

impl<G: Gpu> Programs for G {
    type Compiled = Compiled<G>;

    fn accepts(&self, program: &Program, size: Option<Size>, _: Flags) -> Result<()> {
        let domain_grids = program.grids().iter().filter(|grid| grid.role != Role::Table);
        let cell_bytes = domain_grids.map(|grid| grid.element.bytes()).max().unwrap_or(0);
        let (bytes, max_bytes) = (
            size.map_or(0, |size| size.nx.saturating_mul(size.ny)).saturating_mul(cell_bytes),
            self.buffer_bytes(),
        );
        if bytes > max_bytes {
            let (bytes, max_bytes) = (bytes.div_ceil(1 << 20), max_bytes >> 20);
            return Err(Error::Unsupported(format!(
                "a grid takes {bytes} MiB, and a buffer holds at most {max_bytes} MiB"
            )));
        }
        Ok(())
    }

    fn compile(&self, program: &Program, flags: Flags) -> Result<Compiled<G>> {
        Compiled::new(program, flags)
    }

    fn describe(&self, compiled: &Compiled<G>) -> String {
        listing::format_program(self, compiled)
    }

    fn reach(&self, compiled: &Compiled<G>) -> [usize; 2] {
        compiled.plan.reach()
    }

    fn run(&self, compiled: &Compiled<G>, run: &mut Run<G>) -> Result<Outcome> {
        // The autotuner treats a subdomain as a whole domain, so that each rank tunes independently.
        let subdomain = run.subdomain.take();
        let compiled = if subdomain.is_some() { compiled } else { compiled.select_variant(self, run.size) };
        let tuning = autotuner::select_tuning(self, compiled, run);
        run.subdomain = subdomain;
        let outcome = tuning.and_then(|tuning| launcher::execute_run(self, compiled, tuning, run));
        // Even after an error, the host may reuse the run's memory as soon as this returns.
        let idle = self.synchronise(run.stream);
        outcome.and_then(|outcome| idle.map(|()| outcome))
    }
}
