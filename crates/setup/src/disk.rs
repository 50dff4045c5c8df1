//! File system operations whose errors name their path.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::error::IoContext;

/// Returns the SHA-256 of the file at `path`, in lower-case hexadecimal.
pub fn sha256(path: &Path) -> Result<String> {
    let mut hash = IoWrapper(Sha256::new());
    File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash)).io_context("read", path)?;
    Ok(hex::encode(hash.0.finalize()))
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).io_context("create", path)
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).io_context("write", path)
}

/// Syncs the file `from` and renames it to `to`, so that even a power failure leaves no partial file.
pub fn commit(from: &Path, to: &Path) -> Result<()> {
    // Windows flushes only what is open for writing.
    let file = File::options().read(true).write(cfg!(windows)).open(from);
    file.and_then(|file| file.sync_all()).io_context("write", from)?;
    create_dir(to.parent().expect("a file is in a directory"))?;
    fs::rename(from, to).io_context("write", to)
}

/// Removes the directory `path` recursively, if it exists.
pub fn remove_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.io_context("remove", path),
    }
}

/// Locks `directory` until the returned file is dropped, or the process ends in any way.
/// Calls `on_wait` first if another run holds the lock.
pub fn lock(directory: &Path, on_wait: impl FnOnce()) -> Result<File> {
    create_dir(directory)?;
    let path = directory.join(".lock");
    let file = File::create(&path).io_context("create", &path)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        on_wait();
    }
    file.lock().io_context("lock", &path)?;
    Ok(file)
}
