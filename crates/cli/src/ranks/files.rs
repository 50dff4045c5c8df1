//! Writes one .npy file from all ranks. The first creates it under a temporary name, each writes its own
//! cells, and only when all have does the first commit it.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::Subdomain;
use crate::files::{Staged, npy_header, resolve_links};
use crate::grid::{self, Grid};

impl Subdomain {
    /// Creates a temporary file for `path` with `header`, and opens it on every rank. The first gets its [`Staged`].
    fn create(&self, path: &Path, header: &[u8]) -> Result<(Option<Staged>, File)> {
        let create = || -> Result<_> {
            let mut staged = Staged::write(path, |file| Ok(file.write_all(header)?))?;
            let name =
                staged.temporary_path()?.file_name().expect("it is a file").to_string_lossy().into_owned();
            Ok((staged, name))
        };
        let (staged, name) = self.propagate_error(self.is_first().then(create).transpose())?.unzip();
        let hidden =
            resolve_links(path).with_file_name(self.ranks.gather(&name.unwrap_or_default()).swap_remove(0));
        let file = File::options().write(true).open(hidden);
        let file =
            file.context("this rank cannot open what the first made there; use a file system that all share");
        Ok((staged, self.propagate_error(file)?))
    }

    /// Fails now if the ranks could not write a file together.
    pub fn check_writable(&self, path: &Path) -> Result<()> {
        self.create(path, &[]).map(drop)
    }

    /// Writes a .npy file with a channel for each grid. The first rank gets it, whole, to commit.
    pub fn write_npy(&self, path: &Path, grids: &[&Grid]) -> Result<Option<Staged>> {
        let header = npy_header(grids);
        let (staged, mut file) = self.create(path, &header)?;
        let (size, cell_bytes) = (grids[0].size, grids.len() * grids[0].element.bytes());
        let mut write = || -> Result<()> {
            // Every rank holds all of a table.
            if self.is_first() || grids[0].held.size() != size {
                grid::interleave(grids, |band, bytes| {
                    let (run_bytes, offsets) = grid::locate_runs(band, size.nx, cell_bytes);
                    for (run, offset) in bytes.chunks(run_bytes).zip(offsets) {
                        file.seek(SeekFrom::Start(header.len() as u64 + offset))?;
                        file.write_all(run)?;
                    }
                    Ok(())
                })?;
            }
            // Until then a network's file system may keep the cells, and any error, to itself.
            Ok(file.sync_data()?)
        };
        self.propagate_error(write()).map(|()| staged)
    }
}
