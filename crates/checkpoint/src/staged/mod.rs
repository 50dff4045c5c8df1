//! Files that appear whole or not at all. Each is written in its directory and then renamed over its name,
//! so a failure leaves an earlier file as it was. On Linux it has no name until then, so a kill leaves nothing.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "fallback.rs")]
mod system;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

/// A file that is not yet under its name. Dropping it removes it.
pub struct Staged {
    /// The file, open for writing.
    pub file: File,
    temporary: Option<TempPath>,
    /// The path that it will be committed to.
    pub path: PathBuf,
}

/// Returns the directory that a file goes in.
pub fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Returns where a path leads that may be a link, though not a loop of them.
pub fn resolve_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = path.read_link() {
        path = get_directory(&path).join(target);
    }
    path
}

/// Fails now if writing a file of at least this many bytes later would.
pub fn check_writable(path: &Path, bytes: u64) -> Result<()> {
    ensure!(get_directory(path).is_dir(), "there is no directory {}", get_directory(path).display());
    let mut test_file = Staged::create(path)?;
    test_file.temporary_path()?;
    if let Some(free) = system::get_free_bytes(&test_file.file) {
        ensure!(bytes <= free, "no space: it takes {bytes} bytes, and the disk has {free} free");
    }
    Ok(())
}

/// Calls `make` with hidden names beside a path, until one is free.
fn create_beside<R>(path: &Path, make: impl FnMut(&Path) -> io::Result<R>) -> io::Result<(R, TempPath)> {
    Ok(tempfile::Builder::new().prefix(".halogrid-").make_in(get_directory(path), make)?.into_parts())
}

/// Returns the first of `STEM.LABEL.EXTENSION`, `STEM.LABEL-2.EXTENSION` and so on that does not exist.
fn find_unused_path(path: &Path, label: &str) -> PathBuf {
    let build_path = |number: u64| {
        let suffix = if number == 1 { label.into() } else { format!("{label}-{number}") };
        path.with_extension(suffix).with_added_extension(path.extension().unwrap_or_default())
    };
    (1..).map(build_path).find(|path| path.symlink_metadata().is_err()).expect("the numbers do not end")
}

/// Copies the file at `path` to a new one beside it, and returns the path of that.
pub fn back_up(path: &Path) -> Result<PathBuf> {
    let backup_path = find_unused_path(path, "earlier");
    Staged::write(&backup_path, |file| Ok(io::copy(&mut File::open(path)?, file).map(drop)?))?.commit()?;
    Ok(backup_path)
}

impl Staged {
    /// Creates an empty file that will replace `path`.
    pub fn create(path: &Path) -> Result<Self> {
        let earlier = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            earlier => Some(earlier?),
        };
        let names_file = !path.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(names_file, "that is the name of a directory");
        if let Some(earlier) = &earlier {
            ensure!(earlier.is_file(), "something that is not a plain file has that name");
            // Renaming would replace it all the same.
            ensure!(!earlier.permissions().readonly(), "it is read-only");
            File::options().write(true).open(path)?;
        }
        // A link stays a link, and the file behind it is replaced.
        let path = resolve_links(path);
        let (file, temporary) = match system::create_anonymous(get_directory(&path)) {
            Some(file) => (file, None),
            None => {
                create_beside(&path, |name| File::create_new(name)).map(|(file, name)| (file, Some(name)))?
            }
        };
        if let Some(earlier) = earlier {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Self { file, temporary, path })
    }

    /// Creates a file that will replace `path`, and lets `contents` write it.
    pub fn write(path: &Path, contents: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let mut staged = Self::create(path)?;
        contents(&mut staged.file)?;
        Ok(staged)
    }

    /// Takes its hidden name, which an anonymous file gets now.
    fn take_temporary(&mut self) -> io::Result<TempPath> {
        let link_file = || Ok(create_beside(&self.path, |name| system::link(&self.file, name))?.1);
        self.temporary.take().map_or_else(link_file, Ok)
    }

    /// Returns a hidden name that it has until it is committed.
    pub fn temporary_path(&mut self) -> io::Result<&Path> {
        self.take_temporary().map(|temporary| &**self.temporary.insert(temporary))
    }

    /// Gives it a new path beside its own if a file exists there. Returns the path that it will be committed to.
    pub fn avoid_overwrite(&mut self) -> PathBuf {
        if self.path.exists() {
            self.path = find_unused_path(&self.path, "partial");
        }
        self.path.clone()
    }

    /// Commits it unless a file exists at its path, and returns whether it did.
    pub fn commit_new(mut self) -> io::Result<bool> {
        match self.take_temporary()?.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            result => result.map(|()| true).map_err(io::Error::from),
        }
    }

    /// Renames it to its path.
    pub fn commit(mut self) -> Result<()> {
        let mut commit = || {
            // A network's file system has no anonymous files, and reports a full disk only when it is flushed.
            if self.temporary.is_some() && self.path.exists() {
                self.file.sync_data()?;
            }
            self.take_temporary()?.persist(&self.path).map_err(io::Error::from)
        };
        commit().with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Commits it so that a loss of power too leaves this file or the earlier one.
    pub fn commit_durably(self) -> Result<()> {
        self.file.sync_data()?;
        self.commit()
    }
}
