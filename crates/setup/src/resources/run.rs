//! A run: clean, download, compile.

use std::collections::BTreeSet;
use std::num::NonZero;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::download::{Download, get_partial_stem};
use super::install_metadata::{Compiled, Entry, FileStatus, InstallMetadata, Origin};
use super::layout::Layout;
use super::log::{Event, Log};
use super::manifest::Resource;
use super::plan::{Compilation, Plan};
use super::vela::{self, Vela};
use super::{Item, Options, Outcome, Report};
use crate::error::IoContext;
use crate::{Error, Result, disk};

const MAX_CONCURRENT_DOWNLOADS: usize = 8;
pub const PARTIAL_DIRECTORY: &str = "unfinished";
const SCRATCH_DIRECTORY: &str = "work";

/// Why a file must be made, if it must.
type Staleness = Option<&'static str>;

pub struct Run<'a> {
    pub plan: &'a Plan<'a>,
    options: &'a Options,
    pub layout: &'a Layout,
    log: &'a Log<'a>,
    pub metadata: &'a InstallMetadata<'a>,
    vela: Vela<'a>,
}

pub fn run(plan: &Plan, options: &Options, layout: &Layout, log: &Log) -> Result<Report> {
    let metadata = InstallMetadata::open(layout, log)?;
    let outcome =
        Run { plan, options, layout, log, metadata: &metadata, vela: Vela::new(layout, log) }.execute();
    let closed = metadata.close();
    let report = outcome.and_then(|report| closed.map(|()| report))?;
    if report.count(Outcome::Failed) == 0 { Ok(report) } else { Err(Error::Incomplete(report)) }
}

/// Maps `items` on up to `max_threads` threads, and keeps their order.
fn map_in_parallel<T: Sync>(items: &[T], max_threads: usize, job: impl Fn(&T) -> Item + Sync) -> Vec<Item> {
    let pool = ThreadPoolBuilder::new().num_threads(items.len().clamp(1, max_threads)).build();
    // Each item is a task of its own, so that a slow one delays no other.
    pool.expect("threads can be spawned").install(|| items.par_iter().with_max_len(1).map(&job).collect())
}

impl Run<'_> {
    fn execute(&self) -> Result<Report> {
        // Python is slow to start, so a run with nothing to do never starts it.
        let is_current = |it: &Compilation| {
            matches!(self.download_staleness(it.model), Ok(None))
                && matches!(self.compiled_staleness(it), Ok((None, _)))
        };
        let requirements = self.plan.requirements.as_ref();
        let needs_vela = !self.plan.compilations.iter().all(is_current)
            || requirements.is_some_and(|it| !self.vela.has(it));
        let needs_install = needs_vela && !self.vela.is_installed();
        if needs_install {
            self.vela.check_python()?;
        }

        let mut items = if self.options.clean { self.clean() } else { Vec::new() };
        let downloads = map_in_parallel(&self.plan.downloads, MAX_CONCURRENT_DOWNLOADS, |it| {
            self.report_item(&it.name, self.download(it))
        });
        let failed: BTreeSet<_> =
            downloads.iter().filter(|it| it.outcome == Outcome::Failed).map(|it| &it.name).collect();
        let compilations: Vec<_> =
            self.plan.compilations.iter().filter(|it| !failed.contains(&it.model.name)).collect();

        if needs_install && (!compilations.is_empty() || requirements.is_some()) {
            self.vela.install()?;
        }
        if let Some(requirements) = requirements.filter(|it| !self.vela.has(it)) {
            self.vela.add(requirements)?;
        }
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let compiled =
            map_in_parallel(&compilations, cores, |it| self.report_item(&it.name, self.compile(it)));
        // A Vela that outlived a killed run may still be writing there. The next run tries again.
        let _ = disk::remove_dir(&self.layout.private(SCRATCH_DIRECTORY));

        items.extend(downloads.into_iter().chain(compiled));
        items.extend(self.find_outdated(&items));
        Ok(Report { items })
    }

    /// Reports what became of a file.
    pub fn report_item(&self, name: &str, result: Result<(Outcome, &str)>) -> Item {
        let (outcome, reason) = result
            .map_or_else(|error| (Outcome::Failed, error.to_string()), |(it, reason)| (it, reason.into()));
        let item = Item { name: name.into(), outcome, reason };
        self.log.emit(Event::Finished(&item));
        item
    }

    /// Returns why `resource` must be downloaded. A file with the manifest's digest is valid, whatever its origin.
    fn download_staleness(&self, resource: &Resource) -> Result<Staleness> {
        let (origin, expected) = (get_origin(resource), resource.sha256.as_ref());
        let (sha256, written_here, reason) = match self.metadata.check_file(&resource.name)? {
            FileStatus::Missing => return Ok(Some("missing")),
            FileStatus::Intact(entry)
                if entry.origin == origin && expected.is_none_or(|it| *it == entry.sha256) =>
            {
                return Ok(None);
            }
            FileStatus::Intact(entry) => (entry.sha256, entry.written_here, "its source has changed"),
            FileStatus::Altered(sha256) => (sha256, false, "damaged"),
            FileStatus::Foreign(sha256) => (sha256, false, "not recorded"),
        };
        if expected != Some(&sha256) {
            return Ok(Some(reason));
        }
        self.metadata.record(&resource.name, origin, sha256, written_here).map(|()| None)
    }

    fn download(&self, resource: &Resource) -> Result<(Outcome, &'static str)> {
        let Some(reason) = self.download_staleness(resource)? else {
            return Ok((Outcome::Skipped, "up to date"));
        };
        self.log.emit(Event::Started(&resource.name));
        let directory = self.layout.private(PARTIAL_DIRECTORY);
        disk::create_dir(&directory)?;
        let partial = &directory.join(get_partial_stem(resource));
        let sha256 = Download { resource, partial, timeout: self.options.timeout, log: self.log }.run()?;
        self.metadata.install(partial, &resource.name, get_origin(resource), sha256)?;
        Ok((Outcome::Downloaded, reason))
    }

    fn compiled_staleness(&self, compilation: &Compilation) -> Result<(Staleness, Origin)> {
        let Compilation { model, name, options } = compilation;
        let FileStatus::Intact(Entry { sha256: source_sha256, .. }) =
            self.metadata.check_file(&model.name)?
        else {
            return Err(Error::invalid(model.name.as_ref(), "it has changed during the run"));
        };
        let new = Compiled { source_sha256, version: vela::VERSION.into(), options: options.clone() };
        let reason = match self.metadata.check_file(name)? {
            FileStatus::Missing => Some("missing"),
            FileStatus::Altered(_) => Some("damaged"),
            FileStatus::Foreign(_) => Some("not recorded"),
            FileStatus::Intact(entry) => match entry.origin.vela {
                Some(old) if old == new && entry.origin.source == model.name => None,
                Some(old) if old.version != new.version => Some("Vela has changed"),
                Some(old) if old.options != new.options => Some("its options have changed"),
                _ => Some("its source has changed"),
            },
        };
        Ok((reason, Origin { source: model.name.clone(), vela: Some(new) }))
    }

    fn compile(&self, compilation: &Compilation) -> Result<(Outcome, &'static str)> {
        let (Some(reason), origin) = self.compiled_staleness(compilation)? else {
            return Ok((Outcome::Skipped, "up to date"));
        };
        self.log.emit(Event::Started(&compilation.name));
        let directory = self.layout.private(SCRATCH_DIRECTORY);
        disk::create_dir(&directory)?;
        let scratch = tempfile::tempdir_in(&directory).io_context("write in", &directory)?;
        let model = self.layout.file(&compilation.model.name)?;
        let file = self.vela.compile(&model, &compilation.options, scratch.path())?;
        self.metadata.install(&file, &compilation.name, origin, disk::sha256(&file)?)?;
        Ok((Outcome::Compiled, reason))
    }
}

fn get_origin(resource: &Resource) -> Origin {
    Origin { source: resource.url.clone(), vela: None }
}
