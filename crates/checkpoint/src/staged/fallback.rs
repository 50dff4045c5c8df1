//! Other systems have no files without a name, and are not asked for the free space on a disk.

use std::fs::File;
use std::io;
use std::path::Path;

pub fn create_anonymous(_: &Path) -> Option<File> {
    None
}

pub fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn get_free_bytes(_: &File) -> Option<u64> {
    None
}
