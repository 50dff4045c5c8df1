//! Caches the probe's responses on disk, because loading a driver only to list it takes longer than many runs.
//!
//! The key covers every observable input, and an entry expires after a few minutes to cover the rest. An entry is
//! only a hint: the registry confirms a device before it opens one.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The directory's name holds the version of the entries' format.
const DIRECTORY: &str = "probes-1";
const TIME_TO_LIVE: Duration = Duration::from_secs(600);
/// Drivers read variables of their own, so all count but these, which change from command to command.
const IGNORED_VARIABLES: [&str; 6] = ["_", "PWD", "OLDPWD", "SHLVL", "HALOGRID_LOG", "HALOGRID_DEVICE"];
/// These change when a library is installed, or when a driver binds a GPU.
const WATCHED_PATHS: [&str; 3] = ["/etc/ld.so.cache", "/dev", "/dev/dri"];

/// The cache entry of one response.
pub(super) struct ProbeCache(Option<PathBuf>);

/// Hashes the metadata that identifies the version of `path`. A directory changes with its list of names.
fn hash_metadata(path: &Path, hasher: &mut DefaultHasher) {
    (path, path.metadata().ok().map(|it| (it.len(), it.modified().ok(), it.created().ok()))).hash(hasher);
}

fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Hashes the boot, the container, and the system's libraries and devices.
fn hash_system(hasher: &mut DefaultHasher) {
    ["/proc/sys/kernel/random/boot_id", "/proc/self/cgroup"].map(|path| fs::read(path).ok()).hash(hasher);
    fs::read_link("/proc/self/ns/mnt").ok().hash(hasher);
    WATCHED_PATHS.iter().for_each(|path| hash_metadata(path.as_ref(), hasher));
}

/// Hashes the variables, and the directories where runtimes are installed.
fn hash_environment(hasher: &mut DefaultHasher) {
    let is_relevant =
        |(name, _): &(OsString, OsString)| !IGNORED_VARIABLES.iter().any(|ignored| name == ignored);
    let mut variables = Vec::from_iter(std::env::vars_os().filter(is_relevant));
    variables.sort_unstable();
    variables.hash(hasher);
    let libraries = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let runtimes = crate::provider::home().into_iter().flat_map(|home| list_directory(&home).chain([home]));
    std::env::split_paths(&libraries).chain(runtimes).for_each(|path| hash_metadata(&path, hasher));
}

fn has_expired(path: &Path) -> bool {
    let age = path.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_none_or(|age| age > TIME_TO_LIVE)
}

impl ProbeCache {
    /// Locates the entry for `query` about `plugin` in the current environment.
    pub fn new(query: &str, plugin: &Path) -> Self {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), query).hash(&mut hasher);
        hash_metadata(plugin, &mut hasher);
        hash_system(&mut hasher);
        hash_environment(&mut hasher);
        let name = format!("{:016x}.json", hasher.finish());
        Self(crate::provider::cache_dir().map(|directory| directory.join(DIRECTORY).join(name)))
    }

    /// Returns the response, unless it is missing, expired or corrupt.
    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        let path = self.0.as_ref().filter(|path| !has_expired(path))?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Stores `response` if possible, or invalidates the entry if it is `None`, and removes expired entries.
    pub fn put(&self, response: Option<&impl Serialize>) {
        let Some((path, directory)) = self.0.as_ref().and_then(|path| Some((path, path.parent()?))) else {
            return;
        };
        // Another process may remove one first.
        list_directory(directory)
            .filter(|other| other == path || has_expired(other))
            .for_each(|old| drop(fs::remove_file(old)));
        let Some(json) = response.and_then(|response| serde_json::to_vec(response).ok()) else { return };
        // A reader of a partial file finds invalid JSON, which is a miss.
        if let Err(error) = fs::create_dir_all(directory).and_then(|()| fs::write(path, json)) {
            tracing::debug!("{} cannot be cached: {error}", path.display());
        }
    }
}
