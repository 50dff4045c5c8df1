//! `halogrid install`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use halogrid_setup::runtimes::{Event, Machine, Runtime, Runtimes};

use crate::usage::classify_setup_error;

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
pub struct Install {
    /// auto for what the hardware needs, or onnxruntime, onnxruntime-gpu, onnxruntime-openvino,
    /// onnxruntime-directml, openvino, nvrtc or cudnn; rocm says what to install for AMD
    #[arg(value_name = "RUNTIME", required_unless_present = "wheels")]
    runtimes: Vec<String>,
    /// Install from this file, without Python or the network
    #[arg(long = "from", value_name = "WHEEL")]
    wheels: Vec<PathBuf>,
    /// The CUDA to get NVIDIA's libraries for, 12 or 13 [default: the newest that the GPUs can run]
    #[arg(long, value_name = "MAJOR", conflicts_with = "wheels")]
    #[arg(value_parser = clap::value_parser!(u32).range(12..=13))]
    cuda: Option<u32>,
    #[command(subcommand)]
    other: Option<Other>,
}

#[derive(Subcommand)]
enum Other {
    /// List the installed runtimes
    #[command(long_flag = "list")]
    List,
    /// Remove runtimes
    #[command(long_flag = "remove")]
    Remove {
        #[arg(value_name = "RUNTIME", required = true)]
        runtimes: Vec<Runtime>,
    },
}

pub fn install(arguments: &Install, out: &mut impl Write) -> Result<()> {
    let home = halogrid_core::home().context("this user has no home directory; set HALOGRID_HOME")?;
    let (runtimes, mut changed, mut written) = (Runtimes::new(home), false, Ok(()));
    let report = |event| {
        changed |= matches!(event, Event::Installed(..) | Event::Removed(_));
        match event {
            Event::Waiting => eprintln!("{event}"),
            _ => written = writeln!(out, "{event}"),
        }
    };
    let outcome = match &arguments.other {
        Some(Other::List) => return list(&runtimes, out),
        Some(Other::Remove { runtimes: names }) => runtimes.remove(names, report),
        None => add(arguments, &runtimes, report),
    };
    if changed {
        let advice = "Restart any application that is running: it keeps the libraries that it has found.";
        written = writeln!(out, "{advice}");
    }
    outcome.map_err(classify_setup_error)?;
    Ok(written?)
}

fn add(arguments: &Install, runtimes: &Runtimes, report: impl FnMut(Event)) -> halogrid_setup::Result<()> {
    let mut machine = Machine::detect();
    machine.cuda = arguments.cuda.or(machine.cuda);
    let mut requested = Vec::new();
    for name in &arguments.runtimes {
        if name == "auto" {
            requested.extend(machine.needs());
            machine.advice().iter().for_each(|advice| eprintln!("note: {advice}"));
        } else {
            requested.push(name.parse()?);
        }
    }
    match &arguments.wheels[..] {
        [] => runtimes.install(&requested, &machine, report),
        wheels => runtimes.install_from(wheels, &requested, &machine, report),
    }
}

fn list(runtimes: &Runtimes, out: &mut impl Write) -> Result<()> {
    let installed = runtimes.list();
    if installed.is_empty() {
        eprintln!("No runtime is installed. `halogrid install auto` gets what this machine needs.");
    }
    for (runtime, record) in installed {
        let version = record.map_or("damaged".into(), |record| record.version);
        writeln!(out, "{runtime:20}  {version:10}  {}", runtimes.directory(runtime).display())?;
    }
    Ok(())
}
