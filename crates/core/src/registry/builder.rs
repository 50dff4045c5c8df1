//! Configures where a registry's providers come from, and resolves name conflicts between them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::discovery::{self, Directory};
use super::entry::Entry;
use super::probe::Probe;
use super::{Registry, Unavailable, map_in_parallel};
use crate::{Error, ProviderTable, Result};

/// Where providers come from. Of two with one name, a registered one wins, then the one in the
/// earlier directory, then the built-in one.
#[derive(Debug, Default)]
#[must_use]
pub struct RegistryBuilder {
    registered: Vec<ProviderTable>,
    dirs: Vec<Directory>,
    built_in: Vec<ProviderTable>,
    probe: Option<Probe>,
    probe_timeout: Option<Duration>,
}

impl RegistryBuilder {
    /// Adds a provider that is linked in, and that takes precedence over plugins.
    pub fn register(mut self, provider: ProviderTable) -> Self {
        self.registered.push(provider);
        self
    }

    /// Adds a provider that is linked in, and that a plugin of the same name replaces.
    pub fn built_in(mut self, provider: ProviderTable) -> Self {
        self.built_in.push(provider);
        self
    }

    /// Searches a directory, which must exist.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dirs.push(Directory::Named(dir.as_ref().into()));
        self
    }

    /// Searches `HALOGRID_PLUGIN_PATH` if it is set. Otherwise searches `../lib/halogrid` from the
    /// executable, the executable's own directory, and `HALOGRID_HOME`.
    pub fn default_dirs(mut self) -> Self {
        self.dirs.extend(discovery::default_dirs());
        self
    }

    /// Probes with a program that passes what follows `arguments` to [`probe::main`](super::probe::main),
    /// instead of a `halogrid-probe` beside the plugins.
    pub fn probe_with(self, program: impl Into<PathBuf>, arguments: &[&str]) -> Self {
        Self { probe: Some(Probe::new(program.into(), arguments)), ..self }
    }

    /// Sets how long a plugin may take to answer the probe. The default is 10 seconds.
    pub fn probe_timeout(self, timeout: Duration) -> Self {
        Self { probe_timeout: Some(timeout), ..self }
    }

    /// Finds the plugins and reads their names.
    pub fn build(self) -> Result<Registry> {
        crate::provider::host()?;
        let (mut files, mut unusable) = (Vec::new(), Vec::new());
        for dir in &self.dirs {
            match (dir.plugins(), dir) {
                (Ok(found), _) => files.extend(found),
                (Err(error), Directory::Named(path)) => {
                    let path = path.display();
                    return Err(Error::Argument(format!("cannot read the plugin directory {path}: {error}")));
                }
                (Err(error), Directory::FromVariable(path)) => unusable.push(Unavailable {
                    plugin: path.display().to_string(),
                    reason: format!("the directory cannot be read ({error}); correct HALOGRID_PLUGIN_PATH"),
                }),
                (Err(_), Directory::Optional(_) | Directory::Shared(_)) => {}
            }
        }
        let files = discovery::deduplicate_paths(files);
        let mut probe = self.probe.or_else(|| Some(Probe::new(discovery::probe_program(&self.dirs)?, &[])));
        if let (Some(probe), Some(timeout)) = (&mut probe, self.probe_timeout) {
            probe.timeout = timeout;
        }
        let mut found = self.registered.into_iter().map(Entry::linked).collect::<Result<Vec<_>>>()?;
        let plugins = map_in_parallel(&files, |path| Entry::plugin(path, probe.clone()));
        for (path, entry) in files.iter().zip(plugins) {
            match entry {
                Ok(entry) => found.push(entry),
                Err(reason) => unusable.push(Unavailable { plugin: path.display().to_string(), reason }),
            }
        }
        let mut entries: Vec<Entry> = Vec::new();
        for entry in found {
            match entries.iter().find(|earlier| earlier.name == entry.name) {
                Some(earlier) => {
                    let reason =
                        format!("`{}` is shadowed by {}; remove one of them", entry.name, earlier.label());
                    unusable.push(Unavailable { plugin: entry.label(), reason });
                }
                None => entries.push(entry),
            }
        }
        // A plugin is meant to replace a built-in provider, so that is not reported.
        for entry in self.built_in.into_iter().map(Entry::linked) {
            let entry = entry?;
            if entries.iter().all(|earlier| earlier.name != entry.name) {
                entries.push(entry);
            }
        }
        Ok(Registry { entries, unusable })
    }
}

impl Registry {
    /// Starts to describe where providers come from.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// Finds the plugins in the default directories. See [`RegistryBuilder::default_dirs`].
    pub fn discover() -> Result<Self> {
        Self::builder().default_dirs().build()
    }

    /// Finds the plugins in `dir`.
    pub fn from_dir(dir: impl AsRef<Path>) -> Result<Self> {
        Self::builder().dir(dir).build()
    }
}
