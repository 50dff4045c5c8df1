//! Vendors' runtimes, unpacked from their official wheels into `runtimes/NAME/lib` of Halogrid's home.
//!
//! ```no_run
//! use halogrid_setup::runtimes::{Machine, Runtimes};
//!
//! let machine = Machine::detect();
//! Runtimes::new("/opt/halogrid").install(&machine.needs(), &machine, |event| println!("{event}"))?;
//! # Ok::<(), halogrid_setup::Error>(())
//! ```

mod catalogue;
mod machine;
mod pip;
mod record;
mod wheel;
mod wheel_name;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub use catalogue::Runtime;
use derive_more::Display;
pub use machine::Machine;
pub use record::Record;
use wheel::Wheel;

use crate::error::IoContext;
use crate::{Error, Result, disk};

/// What has happened. A process keeps the libraries that it has loaded, and looks for them once, so an
/// application that is running must restart to see any change.
#[derive(Debug, Clone, Display)]
#[non_exhaustive]
pub enum Event {
    /// Another run is changing the same directory, and this one waits for it.
    #[display("waiting for another installation to end")]
    Waiting,
    /// The runtime is now in place.
    #[display("installed {_0} {}", _1.version)]
    Installed(Runtime, Record),
    /// It was in place already.
    #[display("{_0} {} is already installed", _1.version)]
    Unchanged(Runtime, Record),
    /// It is gone.
    #[display("removed {_0}")]
    Removed(Runtime),
    /// There was nothing to remove.
    #[display("{_0} is not installed")]
    Absent(Runtime),
}

/// The runtimes of one home. Each has a directory of its own, so none disturbs another.
#[derive(Debug, Clone)]
pub struct Runtimes(PathBuf);

impl Runtimes {
    /// Opens the runtimes of `home`. Plugins look in the one that `halogrid_core::home` gives.
    pub fn new(home: impl AsRef<Path>) -> Self {
        Self(home.as_ref().join("runtimes"))
    }

    /// Returns where a runtime is or would be.
    pub fn directory(&self, runtime: Runtime) -> PathBuf {
        self.0.join(runtime.name())
    }

    /// Returns what is installed. A corrupt runtime has no record.
    pub fn list(&self) -> Vec<(Runtime, Option<Record>)> {
        let present = Runtime::ALL.into_iter().filter(|&runtime| self.directory(runtime).exists());
        present.map(|runtime| (runtime, Record::read_if_intact(&self.directory(runtime)))).collect()
    }

    /// Installs the pinned builds of these runtimes and of those that they need, through pip, which writes
    /// to stderr. Nothing is touched unless the machine can have them all.
    pub fn install(
        &self,
        runtimes: &[Runtime],
        machine: &Machine,
        mut report: impl FnMut(Event),
    ) -> Result<()> {
        let with_needs = runtimes.iter().flat_map(|runtime| [runtime].into_iter().chain(runtime.needs()));
        let plan = with_needs.map(|&runtime| Ok((runtime, runtime.wheels_for(machine)?)));
        let plan: BTreeMap<_, _> = plan.collect::<Result<_>>()?;
        let _lock = self.lock(plan.keys(), &mut report)?;
        for (runtime, pins) in plan {
            let digests = pins.iter().map(|pin| pin.sha256).collect();
            report(self.replace(runtime, digests, |scratch| {
                pip::download(&pins, scratch)?.iter().map(|path| Wheel::open(path, machine)).collect()
            })?);
        }
        Ok(())
    }

    /// Installs the runtimes that these wheels hold, of any version, without Python or the network.
    /// Each of `expected` must be among them.
    pub fn install_from(
        &self,
        wheels: &[PathBuf],
        expected: &[Runtime],
        machine: &Machine,
        mut report: impl FnMut(Event),
    ) -> Result<()> {
        let wheels: Vec<_> = wheels.iter().map(|path| Wheel::open(path, machine)).collect::<Result<_>>()?;
        let plan = assign_wheels(&wheels, expected, machine)?;
        let _lock = self.lock(plan.keys(), &mut report)?;
        for (runtime, wheels) in plan {
            let digests = wheels.iter().map(|wheel| wheel.sha256.as_str()).collect();
            report(self.replace(runtime, digests, |_| Ok(wheels.clone()))?);
        }
        Ok(())
    }

    /// Removes these runtimes, and no others.
    pub fn remove(&self, runtimes: &[Runtime], mut report: impl FnMut(Event)) -> Result<()> {
        let _lock = self.lock(runtimes, &mut report)?;
        for &runtime in runtimes {
            let existed = self.with_scratch_directory(|scratch| self.move_out(runtime, scratch))?;
            report(if existed { Event::Removed(runtime) } else { Event::Absent(runtime) });
        }
        Ok(())
    }

    /// Takes the lock, and checks that none of `runtimes` has a directory that Halogrid did not create.
    fn lock<'a>(
        &self,
        runtimes: impl IntoIterator<Item = &'a Runtime>,
        report: &mut impl FnMut(Event),
    ) -> Result<File> {
        let lock = disk::lock(&self.0, || report(Event::Waiting))?;
        let foreign = |directory: &PathBuf| directory.exists() && !directory.join(record::FILE).exists();
        if let Some(directory) = runtimes.into_iter().map(|&runtime| self.directory(runtime)).find(foreign) {
            let reason =
                format!("it has no {}, so it was not installed by Halogrid; move it away", record::FILE);
            return Err(Error::invalid(&directory, reason));
        }
        Ok(lock)
    }

    /// Calls `job` with an empty directory on the same file system, which a killed run may have left.
    fn with_scratch_directory<T>(&self, job: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let scratch = self.0.join(".work");
        disk::remove_dir(&scratch)?;
        disk::create_dir(&scratch)?;
        let outcome = job(&scratch);
        // Windows keeps a library that is in use. The next run tries again.
        let _ = disk::remove_dir(&scratch);
        outcome
    }

    /// Moves `runtime` into `scratch` atomically, and returns whether it existed.
    fn move_out(&self, runtime: Runtime, scratch: &Path) -> Result<bool> {
        let directory = self.directory(runtime);
        let present = directory.exists();
        if present {
            fs::rename(&directory, scratch.join("old"))
                .io_context("move (close any application that uses it)", &directory)?;
        }
        Ok(present)
    }

    /// Replaces `runtime` unless it is already from wheels with these `digests`. `fetch_wheels` gets a
    /// scratch directory.
    fn replace(
        &self,
        runtime: Runtime,
        digests: BTreeSet<&str>,
        fetch_wheels: impl FnOnce(&Path) -> Result<Vec<Wheel>>,
    ) -> Result<Event> {
        let directory = self.directory(runtime);
        let current = |record: &Record| digests == record.wheels.values().map(String::as_str).collect();
        if let Some(record) = Record::read_if_intact(&directory).filter(current) {
            return Ok(Event::Unchanged(runtime, record));
        }
        self.with_scratch_directory(|scratch| {
            let new = scratch.join("new");
            let record = Record::unpack(runtime, &fetch_wheels(scratch)?, &new)?;
            self.move_out(runtime, scratch)?;
            fs::rename(new, &directory).io_context("create", &directory)?;
            Ok(Event::Installed(runtime, record))
        })
    }
}

/// Groups `wheels` by runtime, each with its main wheel first.
fn assign_wheels(
    wheels: &[Wheel],
    expected: &[Runtime],
    machine: &Machine,
) -> Result<BTreeMap<Runtime, Vec<Wheel>>> {
    let mut plan = BTreeMap::new();
    for runtime in Runtime::ALL {
        let (mut own, others): (Vec<_>, Vec<_>) =
            wheels.iter().cloned().partition(|wheel| runtime.is_main_wheel(&wheel.name()));
        match own[..] {
            [] if expected.contains(&runtime) => {
                return Err(Error::Argument(format!("none of the wheels that were given is of {runtime}")));
            }
            [] => continue,
            [_] => {}
            _ => return Err(Error::Argument(format!("several wheels are of {runtime}; give one"))),
        }
        let is_dependency =
            |wheel: &Wheel| runtime.pins_on(machine).any(|pin| pin.wheel.family() == wheel.name().family());
        own.extend(others.into_iter().filter(is_dependency));
        plan.insert(runtime, own);
    }
    let used = |wheel: &Wheel| plan.values().flatten().any(|it| it.path == wheel.path);
    if let Some(wheel) = wheels.iter().find(|wheel| !used(wheel)) {
        let reason = "it is of no runtime, and goes with none of the other wheels";
        return Err(Error::invalid(&wheel.path, reason));
    }
    Ok(plan)
}
