//! `halogrid run` as one of several ranks of an MPI job. Each does the same as a run on its own would,
//! on its part of every grid.

mod files;
mod subdomain;

use anyhow::{Context, Result, bail, ensure};
use halogrid_core::{Choice, Device, Program, Size};
use halogrid_mpi::{Failure, Ranks};
use subdomain::RemoteFailure;
pub use subdomain::Subdomain;

use crate::devices::{note_passed_over, registry};
use crate::run::Run;

/// Does `work`, with the job's ranks if a launcher has started several. An error on one ends them all.
pub fn run_on_ranks(work: impl FnOnce(Option<&mut Ranks>) -> Result<()>) -> Result<()> {
    let Some(mut ranks) = Ranks::launched()? else { return work(None) };
    let failure = work(Some(&mut ranks)).err().map(|error| match error.downcast_ref::<clap::Error>() {
        Some(usage) => {
            Failure { code: 2, message: usage.to_string().trim().trim_start_matches("error: ").into() }
        }
        None if error.is::<RemoteFailure>() => Failure { code: 1, message: String::new() },
        None => Failure { code: 1, message: format!("{error:#}") },
    });
    match ranks.finish(failure) {
        0 => Ok(()),
        code => std::process::exit(code.into()),
    }
}

/// Rejects what cannot be done on a split grid, and opens this rank's device.
pub fn open(ranks: &Ranks, arguments: &Run, program: &Program, size: Size) -> Result<Device> {
    program.check_splittable().with_context(|| arguments.source.file.display().to_string())?;
    ensure!(
        arguments.checkpoint.is_none() && arguments.resume.is_none(),
        "several ranks cannot write or resume a checkpoint; write the states to .npy with --out, \
         and go on with --in, --set and --first-step"
    );
    if let Some(path) = arguments.outputs.iter().find(|file| !file.is_npy()).map(|file| file.path.display()) {
        bail!("several ranks can write only .npy files, and {path} is none; end it with .npy");
    }
    ranks.share_cores();
    arguments.target.set_flags();
    let Choice { device, passed_over } =
        ranks.choose(&registry()?, &arguments.target.device.selector, program, size)?;
    if ranks.index() == 0 {
        note_passed_over(&passed_over);
    }
    let flags = ranks.gather(&arguments.target.deterministic.to_string());
    let agree = flags.iter().all(|flag| *flag == flags[0]);
    ensure!(agree, "only some ranks have --deterministic; give it to all or none");
    Ok(device)
}
