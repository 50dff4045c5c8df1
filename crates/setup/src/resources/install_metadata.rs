//! The metadata file: where each file came from, and what it held. All files are placed and removed here.
//!
//! A run appends each change to a journal, and folds that into the metadata at its end. So a run that is
//! killed forgets nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::layout::{self, Layout, METADATA};
use super::log::Log;
use crate::error::IoContext;
use crate::{Error, Result, disk};

const FORMAT: u32 = 1;
const JOURNAL: &str = "journal";
/// File systems keep time in ticks up to this long, and a change within a fingerprint's own tick would not show.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(20);

/// All that a file's contents depend on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// An address, or the name of the model that it was compiled from.
    pub source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vela: Option<Compiled>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    pub source_sha256: String,
    pub version: String,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub origin: Origin,
    pub sha256: String,
    /// False for a file that was found in place with the right digest.
    pub written_here: bool,
    /// While this stays the same, the file need not be read to know its digest.
    #[serde(rename = "stamp")]
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Metadata<Files> {
    format: u32,
    #[serde(default)]
    files: Files,
}

/// The state of a file, compared with its entry.
pub enum FileStatus {
    Missing,
    /// What the entry says.
    Intact(Entry),
    /// Something else, with this digest, where this tool had written a file.
    Altered(String),
    /// Someone else's file, with this digest.
    Foreign(String),
}

pub struct InstallMetadata<'a> {
    layout: &'a Layout,
    log: &'a Log<'a>,
    entries: Mutex<BTreeMap<String, Entry>>,
}

fn read_fingerprint(path: &Path) -> Result<String> {
    let metadata = path.symlink_metadata().io_context("read", path)?;
    if !metadata.is_file() {
        return Err(Error::invalid(path, "something that is not a plain file has that name"));
    }
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let fingerprint = format!("{} {}", metadata.len(), modified.unwrap_or_default().as_nanos());
    // Programs can put the time of modification back, but not that of the inode's last change.
    #[cfg(unix)]
    let fingerprint = {
        use std::os::unix::fs::MetadataExt;
        format!("{fingerprint} {}.{:09}", metadata.ctime(), metadata.ctime_nsec())
    };
    Ok(fingerprint)
}

impl<'a> InstallMetadata<'a> {
    pub fn open(layout: &'a Layout, log: &'a Log<'a>) -> Result<Self> {
        let (path, mut entries) = (layout.0.join(METADATA), BTreeMap::new());
        if path.exists() {
            let text = fs::read(&path).io_context("read", &path)?;
            let header = serde_json::from_slice::<Metadata<serde::de::IgnoredAny>>(&text);
            if let Ok(Metadata { format: format @ 2.., .. }) = header {
                let reason =
                    format!("its format is {format}, and this version knows {FORMAT}; update Halogrid");
                return Err(Error::invalid(&path, reason));
            }
            match serde_json::from_slice::<Metadata<_>>(&text) {
                Ok(metadata) => entries = metadata.files,
                Err(cause) => {
                    log.note(&format!("{} is damaged ({cause}), and is made again", path.display()))
                }
            }
        }
        let journal = fs::read(layout.private(JOURNAL)).unwrap_or_default();
        for (name, entry) in journal.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice) {
            apply(&mut entries, name, entry);
        }
        entries.retain(|name, _| layout::name(name).as_ref() == Ok(name) && !layout::is_reserved(name));
        Ok(Self { layout, log, entries: Mutex::new(entries) })
    }

    /// Folds the journal into the metadata.
    pub fn close(self) -> Result<()> {
        let (journal, new) = (self.layout.private(JOURNAL), self.layout.private("metadata"));
        if !journal.exists() {
            return Ok(());
        }
        let metadata = Metadata { format: FORMAT, files: self.entries.into_inner() };
        let text = serde_json::to_string_pretty(&metadata).expect("it is plain data") + "\n";
        disk::write(&new, &text)?;
        disk::commit(&new, &self.layout.0.join(METADATA))?;
        std::thread::sleep(TIMESTAMP_RESOLUTION);
        fs::remove_file(&journal).io_context("remove", &journal)
    }

    pub fn entries(&self) -> BTreeMap<String, Entry> {
        self.entries.lock().clone()
    }

    fn set(&self, name: &str, entry: Option<Entry>) -> Result<()> {
        // The break comes first, to end a line that a killed run left unfinished.
        let line = format!("\n{}", serde_json::to_string(&(name, &entry)).expect("it is plain data"));
        let (mut entries, path) = (self.entries.lock(), self.layout.private(JOURNAL));
        let journal = File::options().create(true).append(true).open(&path);
        journal.and_then(|mut journal| journal.write_all(line.as_bytes())).io_context("write", &path)?;
        apply(&mut entries, name.into(), entry);
        Ok(())
    }

    /// Records the current contents of the file `name`.
    pub fn record(&self, name: &str, origin: Origin, sha256: String, written_here: bool) -> Result<()> {
        let fingerprint = read_fingerprint(&self.layout.file(name)?)?;
        self.set(name, Some(Entry { origin, sha256, written_here, fingerprint }))
    }

    pub fn check_file(&self, name: &str) -> Result<FileStatus> {
        let path = self.layout.file(name)?;
        if path.symlink_metadata().is_err() {
            return Ok(FileStatus::Missing);
        }
        let (entry, fingerprint) = (self.entries.lock().get(name).cloned(), read_fingerprint(&path)?);
        if let Some(entry) = entry.clone().filter(|entry| entry.fingerprint == fingerprint) {
            return Ok(FileStatus::Intact(entry));
        }
        let sha256 = disk::sha256(&path)?;
        Ok(match entry {
            Some(entry) if entry.sha256 == sha256 => {
                self.set(name, Some(Entry { fingerprint, ..entry.clone() }))?;
                FileStatus::Intact(entry)
            }
            Some(Entry { written_here: true, .. }) => FileStatus::Altered(sha256),
            _ => FileStatus::Foreign(sha256),
        })
    }

    /// Renames `finished` to `name`. A foreign file with other contents is backed up first.
    pub fn install(&self, finished: &Path, name: &str, origin: Origin, sha256: String) -> Result<()> {
        let path = self.layout.file(name)?;
        if let FileStatus::Foreign(existing_sha256)
        | FileStatus::Intact(Entry { written_here: false, sha256: existing_sha256, .. }) =
            self.check_file(name)?
            && existing_sha256 != sha256
        {
            let digest_prefix = existing_sha256.get(..12).unwrap_or_default();
            let backup = self.layout.private("replaced").join(digest_prefix).join(name);
            disk::commit(&path, &backup)?;
            self.log.note(&format!("{name} was not written by this tool, and is now {}", backup.display()));
        }
        disk::commit(finished, &path)?;
        self.record(name, origin, sha256, true)
    }

    /// Removes the entry `name`, and its file if that is unmodified. Returns whether a file remains.
    pub fn remove(&self, name: &str) -> Result<bool> {
        let path = self.layout.file(name)?;
        if let Ok(FileStatus::Intact(Entry { written_here: true, .. })) = self.check_file(name) {
            fs::remove_file(&path).io_context("remove", &path)?;
            self.layout.prune(name);
        }
        self.set(name, None)?;
        Ok(path.symlink_metadata().is_ok())
    }
}

fn apply(entries: &mut BTreeMap<String, Entry>, name: String, entry: Option<Entry>) {
    match entry {
        Some(entry) => entries.insert(name, entry),
        None => entries.remove(&name),
    };
}
