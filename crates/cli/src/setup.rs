//! `halogrid setup`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use halogrid_setup::Error;
use halogrid_setup::resources::{Event, Manifest, Npu, Options, set_up};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::usage::classify_setup_error;

#[derive(Args)]
pub struct Setup {
    /// Use cases and their resources, as in Arm's ML Embedded Evaluation Kit
    #[arg(value_name = "MANIFEST.json")]
    manifest: PathBuf,
    /// Where the files go
    #[arg(long)]
    dir: PathBuf,
    /// Set up only these use cases [default: all]
    #[arg(long = "use-case", value_name = "NAME")]
    use_cases: Vec<String>,
    /// Only download
    #[arg(long)]
    skip_vela: bool,
    /// Also remove the files of earlier runs that the manifest no longer has
    #[arg(long)]
    clean: bool,
    /// Compile for this too, beside ethos-u55-128 and ethos-u65-256
    #[arg(long = "additional-ethos-u-config-name", value_name = "NAME")]
    npus: Vec<Npu>,
    /// Vela's arena; 0 means 2 MiB for Ethos-U55, and 384 KiB for the others
    #[arg(long, value_name = "BYTES", default_value_t = 0, allow_negative_numbers = true, value_parser = parse_bytes)]
    arena_cache_size: u64,
    /// More Python packages for Vela's environment
    #[arg(long, value_name = "PATH")]
    requirements_file: Option<PathBuf>,
    /// How long a server may be silent before it is asked again
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().timeout.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86400))]
    timeout: u64,
}

fn parse_bytes(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "give a whole number of bytes that is not negative, or 0 for the default")
}

pub fn setup(arguments: Setup, out: &mut impl Write) -> Result<()> {
    let mut options = Options::default();
    options.npus.extend(arguments.npus);
    options.npus.retain(|_| !arguments.skip_vela);
    options.use_cases = arguments.use_cases;
    options.arena_cache_size = arguments.arena_cache_size;
    options.requirements_file = arguments.requirements_file;
    options.clean = arguments.clean;
    options.timeout = Duration::from_secs(arguments.timeout);

    let (manifest, progress) = (Manifest::read(arguments.manifest)?, Progress::default());
    match set_up(&manifest, arguments.dir, &options, |event| progress.show(event)) {
        Ok(report) => Ok(writeln!(out, "{report}")?),
        Err(error) => {
            if let Error::Incomplete(report) = &error {
                // The failure matters more than a reader that has gone.
                let _ = writeln!(out, "{report}");
            }
            Err(classify_setup_error(error))
        }
    }
}

/// A bar for each file in progress on a terminal, and a line for each elsewhere.
#[derive(Default)]
struct Progress {
    screen: MultiProgress,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl Progress {
    fn show(&self, event: Event) {
        let style = |template| ProgressStyle::with_template(template).expect("the template is valid");
        let mut bars = self.bars.lock().expect("drawing does not panic");
        match event {
            Event::Started(name) if !self.screen.is_hidden() => {
                let bar = self.screen.add(ProgressBar::no_length().with_style(style("{wide_msg}")));
                bar.set_message(name.to_owned());
                bars.insert(name.into(), bar);
            }
            Event::Progress { name, done, total } => {
                let Some(bar) = bars.get(name) else { return };
                if bar.position() == 0 {
                    bar.set_style(style("{wide_msg} {bar:20} {bytes:>11} {bytes_per_sec:>13}"));
                }
                total.inspect(|&total| bar.set_length(total));
                bar.set_position(done);
            }
            Event::Finished(item) => bars.remove(&item.name).iter().for_each(ProgressBar::finish_and_clear),
            // Unlike `eprintln!`, this lets the work go on if nobody is reading.
            _ => _ = self.screen.suspend(|| writeln!(std::io::stderr(), "{event}")),
        }
    }
}
