//! Files with no name, and the free space on their disk, on Linux.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::sys::statvfs::fstatvfs;
use nix::unistd::linkat;

fn get_descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Returns a file that `link` can give a name, if the file system has such files.
pub fn create_anonymous(directory: &Path) -> Option<File> {
    let file = File::options().read(true).write(true).custom_flags(OFlag::O_TMPFILE.bits()).open(directory);
    file.ok().filter(|file| get_descriptor_path(file).exists())
}

pub fn link(file: &File, name: &Path) -> io::Result<()> {
    Ok(linkat(AT_FDCWD, &get_descriptor_path(file), AT_FDCWD, name, AtFlags::AT_SYMLINK_FOLLOW)?)
}

/// Returns the free space on a file's disk, if it has a size.
pub fn get_free_bytes(file: &File) -> Option<u64> {
    let disk = fstatvfs(file).ok().filter(|disk| disk.blocks() > 0)?;
    Some((disk.blocks_free() as u64).saturating_mul(disk.fragment_size() as u64))
}
