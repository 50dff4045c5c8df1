//! The `halogrid` command. Results go to stdout, progress and logs to stderr. It exits with 0 on
//! success, 2 for wrong usage, 130 after Ctrl-C, and 1 for any other failure.

mod arguments;
mod bench;
mod check;
mod declarations;
mod devices;
mod doctor;
mod emit;
mod files;
mod grid;
mod infer;
mod install;
mod ranks;
mod run;
mod setup;
mod source;
mod usage;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use arguments::{Arguments, Command};
use clap::Parser;
use devices::PROBE;
use halogrid_workspace_hack as _;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args_os());
    if words.get(1..=PROBE.len()).is_some_and(|words| *words == PROBE) {
        run::signals::release();
        return halogrid_core::probe::main(&words[1 + PROBE.len()..]);
    }
    let command = Arguments::parse_from(words).command;
    let outcome = start_log().and_then(|()| dispatch(command, &mut io::stdout().lock()));
    let Err(error) = outcome else { return run::signals::resolve_exit_code() };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // The reader of stdout, such as `head`, has closed it early, which is no error.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return run::signals::resolve_exit_code();
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn dispatch(command: Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::Run(arguments) => {
            run::signals::claim()?;
            ranks::run_on_ranks(|ranks| run::run(*arguments, ranks, out))
        }
        Command::Infer(arguments) => arguments.run(out),
        Command::Doctor { json } => doctor::doctor(json, out),
        Command::Devices { json } => devices::list(json, out),
        Command::Check { source, json } => check::check(&source, json, out),
        Command::Emit { source, target } => emit::emit(&source, &target, out),
        Command::Verify(arguments) => verify::verify(&arguments, out),
        Command::Bench(arguments) => bench::bench(&arguments, out),
        Command::Install(arguments) => install::install(&arguments, out),
        Command::Setup(arguments) => setup::setup(arguments, out),
        Command::Completions { shell } => Ok(out.write_all(&arguments::generate_completions(shell))?),
    }
}

fn start_log() -> Result<()> {
    let filter =
        std::env::var("HALOGRID_LOG").ok().filter(|filter| !filter.is_empty()).unwrap_or("warn".into());
    let targets: Targets =
        filter.parse().with_context(|| format!("HALOGRID_LOG is {filter:?}; give a level, such as debug"))?;
    let printer = tracing_subscriber::fmt::layer().with_writer(io::stderr).without_time();
    tracing_subscriber::registry().with(printer).with(targets).init();
    Ok(())
}
