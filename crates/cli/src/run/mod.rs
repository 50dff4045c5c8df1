//! `halogrid run`.

mod arguments;
mod divergence;
mod non_finite;
mod progress;
mod resume;
mod schedule;
mod session;
mod setup;
pub mod signals;
mod simulation;
mod summary;

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
pub use arguments::Run;
use halogrid_core::Stop;
use halogrid_mpi::Ranks;
use schedule::Schedule;
use session::Session;
use setup::Setup;
use simulation::Simulation;

use crate::files::Checkpoint;
use crate::ranks::{self, Subdomain};

pub fn run(mut arguments: Run, ranks: Option<&mut Ranks>, out: &mut impl Write) -> Result<()> {
    arguments.check_outputs()?;
    let mut checkpoint = arguments.resume.as_deref().map(Checkpoint::open).transpose()?;
    let started = Instant::now();
    let text = arguments.source.text()?;
    let (program, mut schedule) = match &checkpoint {
        Some(checkpoint) => resume::restore_arguments(&mut arguments, &text, checkpoint)?,
        None => {
            let program = arguments.source.parse(&text, &arguments.source.consts)?;
            let steps = arguments.steps.or((!program.has_until()).then_some(1));
            (program, Schedule::new(&arguments, 0, steps))
        }
    };
    let parse_time = started.elapsed();
    let mut setup = Setup::new(&arguments, &program, checkpoint.as_ref())?;
    let device = match &ranks {
        Some(ranks) => ranks::open(ranks, &arguments, &program, setup.size)?,
        None => arguments.target.open(&program, Some(setup.size))?,
    };
    let started = Instant::now();
    let compiled = device.compile(&program)?;
    let compile_time = parse_time + started.elapsed();

    let subdomain = match ranks.map(|ranks| Subdomain::assign(ranks, &compiled, setup.size)).transpose()? {
        Some(None) => {
            signals::listen(false, true);
            return Ok(());
        }
        subdomain => subdomain.flatten(),
    };
    let channels = std::mem::take(&mut setup.outputs);
    let domain = setup.load(&device, subdomain, checkpoint.as_mut())?;
    if let Some(checkpoint) = &mut checkpoint {
        if schedule.ended_by_until && resume::has_new_input(&arguments, &program, &domain.grids, checkpoint)?
        {
            schedule.ended_by_until = false;
        }
        resume::print_plan(&schedule);
    }
    // This closes the checkpoint, which the run may replace.
    let resumed = checkpoint.map(|checkpoint| checkpoint.record);
    signals::listen(arguments.checkpoint.is_some(), domain.subdomain.is_some());
    let simulation = Simulation::start(&arguments, &compiled, domain, schedule)?;
    let mut summary = Session::start(simulation, &text, channels, resumed)?.run()?;
    if summary.simulation.report.stop == Stop::Cancelled {
        signals::record_interruption();
    }
    summary.simulation.compile_time += compile_time;
    if summary.simulation.domain.is_root() {
        summary.print(out)?;
    }
    Ok(out.flush()?)
}
