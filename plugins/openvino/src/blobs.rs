//! The cache of compiled models.
//!
//! OpenVINO names a compiled model by a hash of the model, its weights and its settings, so none is served
//! stale. But it writes the file in place and never checks it. So it only ever sees a private directory.
//! Intact files are linked into that, and new ones are renamed out of it with a checksum in their name.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use halogrid_sdk::{Cache, Host};
use tempfile::TempDir;

use crate::options::Settings;

/// The directory's name holds the version of its layout.
const DIRECTORY: &str = "openvino-1";
const PROPERTY: &str = "CACHE_DIR";
/// Above this count, the least recently used slots are evicted.
const MAX_SLOTS: u64 = 32;

/// What was last compiled from one path with the same settings. It must live as long as the model, since a
/// GPU goes on writing kernels to the private directory.
pub struct Slot {
    directory: PathBuf,
    private: TempDir,
    /// The files that were there.
    existing: Vec<PathBuf>,
    /// The links to those that were whole.
    linked: Vec<(PathBuf, Option<SystemTime>)>,
}

fn log_error(error: &io::Error) {
    tracing::debug!("the cache of compiled models cannot be used: {error}");
}

fn list_entries(directory: &Path) -> io::Result<impl Iterator<Item = PathBuf> + use<>> {
    Ok(directory.read_dir()?.flatten().map(|entry| entry.path()))
}

fn with_modification_time(path: PathBuf) -> (PathBuf, Option<SystemTime>) {
    let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
    (path, modified)
}

fn compute_checksum(path: &Path) -> io::Result<String> {
    let (mut reader, mut sum) =
        (BufReader::with_capacity(1 << 18, File::open(path)?), crc32fast::Hasher::new());
    while let block @ [_, ..] = reader.fill_buf()? {
        let length = block.len();
        sum.update(block);
        reader.consume(length);
    }
    Ok(format!("{:08x}", sum.finalize()))
}

impl Slot {
    /// Opens the slot for the model at `path`, and adds it to `settings`. A cache that cannot be used is only slower.
    pub fn attach(settings: &mut Settings, path: &Path, host: &Host) -> Option<Self> {
        let cache = host.cache_dir.as_ref().filter(|_| !settings.properties.contains_key(PROPERTY))?;
        let key = rustc_hash::FxBuildHasher.hash_one((path, &settings.target, &settings.properties));
        let slot =
            Self::open(cache.join(DIRECTORY).join(format!("{key:016x}"))).inspect_err(log_error).ok()?;
        settings.properties.insert(PROPERTY.into(), slot.private.path().to_string_lossy().into());
        Some(slot)
    }

    /// Keeps what has been compiled, and evicts other slots. Each use modifies a slot's directory, which dates it.
    pub fn save(&self) {
        let cache = self.directory.parent().expect("a slot is in the cache");
        let _ = self.commit().and_then(|()| Cache::evict(cache, MAX_SLOTS, |_| 1)).inspect_err(log_error);
    }

    fn open(directory: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&directory)?;
        let private = tempfile::tempdir_in(&directory)?;
        let link = |file: &PathBuf| {
            let link = private.path().join(file.file_stem()?);
            let is_intact = file.extension()? == &*compute_checksum(file).ok()?;
            (is_intact && fs::hard_link(file, &link).is_ok()).then(|| with_modification_time(link))
        };
        let existing: Vec<_> = list_entries(&directory)?.filter(|path| path.is_file()).collect();
        Ok(Self { linked: existing.iter().filter_map(link).collect(), directory, private, existing })
    }

    /// Puts whatever OpenVINO has written in place of what was there.
    fn commit(&self) -> io::Result<()> {
        let files =
            list_entries(self.private.path())?.filter(|path| path.is_file()).map(with_modification_time);
        let new: Vec<_> = files.filter(|file| !self.linked.contains(file)).collect();
        if !new.is_empty() {
            // Another process may have removed one first.
            self.existing.iter().for_each(|file| _ = fs::remove_file(file));
        }
        new.into_iter().try_for_each(|(file, _)| {
            let name = self.directory.join(file.file_name().unwrap_or_default());
            fs::rename(&file, name.with_added_extension(compute_checksum(&file)?))
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_least_recently_used_slot_is_evicted() {
        let cache = tempfile::tempdir().unwrap();
        let slots = [("used again", 30), ("new", 10), ("old", 20)].map(|(name, age)| {
            let slot = cache.path().join(name);
            fs::create_dir(&slot).unwrap();
            File::open(&slot).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
            slot
        });
        Slot::open(slots[0].clone()).unwrap();
        Cache::evict(cache.path(), 2, |_| 1).unwrap();
        assert_eq!(slots.map(|slot| slot.exists()), [true, true, false]);
    }
}
