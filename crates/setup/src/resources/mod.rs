//! The files of a manifest, downloaded into a directory, and its models compiled for Arm's Ethos-U with Vela.
//!
//! ```no_run
//! use halogrid_setup::resources::{Manifest, Options, set_up};
//!
//! let manifest = Manifest::read("use_case_resources.json")?;
//! let mut options = Options::default();
//! options.npus.push("ethos-u85-256".parse()?);
//! println!("{}", set_up(&manifest, "resources", &options, |event| eprintln!("{event}"))?);
//! # Ok::<(), halogrid_setup::Error>(())
//! ```

mod cleanup;
mod download;
mod headers;
mod http;
mod install_metadata;
mod layout;
mod log;
mod manifest;
mod npu;
mod options;
mod plan;
mod report;
mod run;
mod vela;

use std::path::Path;

pub use log::Event;
pub use manifest::Manifest;
pub use npu::Npu;
pub use options::Options;
pub use report::{Item, Outcome, Report};

use crate::error::IoContext;
use crate::{Error, Result, disk};

/// Brings `directory` up to date with a manifest, and redoes only what is stale or corrupt. `observe` is
/// called from several threads. A second run on the same directory waits for the first.
///
/// A file that fails does not stop the others. The error is then [`Error::Incomplete`], with the report.
pub fn set_up(
    manifest: &Manifest,
    directory: impl AsRef<Path>,
    options: &Options,
    observe: impl Fn(Event) + Sync,
) -> Result<Report> {
    let plan = plan::Plan::new(manifest, options)?;
    let directory = directory.as_ref();
    disk::create_dir(directory)?;
    let layout = layout::Layout(std::path::absolute(directory).io_context("find", directory)?);
    let _lock = disk::lock(&layout.private(""), || observe(Event::Waiting))?;
    let log = log::Log::open(&layout, &observe)?;
    // An unknown field may be a misspelt `sha256`.
    for field in &manifest.unknown_fields {
        log.note(&format!("the manifest's field {field:?} is unknown, and ignored"));
    }

    let outcome = run::run(&plan, options, &layout, &log);
    log.write(&outcome.as_ref().map_or_else(Error::to_string, Report::summary));
    outcome
}
