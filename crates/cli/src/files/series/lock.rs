//! The advisory lock that gives a series one writer. The system releases it when the process ends, also by a kill.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};

pub const IN_USE: &str = "another run is writing to it; wait until that run ends, or give another name";

/// Locks `file` until it is closed. On a file system without locks it stays unlocked.
pub fn lock_file(file: &File) -> Result<()> {
    ensure!(!matches!(file.try_lock(), Err(TryLockError::WouldBlock)), IN_USE);
    Ok(())
}

/// Opens and locks the file at `path`, if there is one.
pub fn lock_existing(path: &Path) -> Result<Option<File>> {
    let file = match File::options().read(true).write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    lock_file(&file)?;
    // Another run may have renamed its file over this one between the open and the lock.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        ensure!(file.metadata()?.ino() == path.metadata()?.ino(), IN_USE);
    }
    Ok(Some(file))
}
