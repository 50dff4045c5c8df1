//! One array of NumPy's .npz archive, compressed or not.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, bail};
use halogrid_core::Size;
use halogrid_formats::Source;
use zip::ZipArchive;

use super::Conversion;
use super::npy_header::Header;
use super::npy_in::ArrayReader;
use crate::grid::Grid;

/// How a ZIP archive starts, with entries and without.
pub const SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];

/// Finds the array called `key`, or the only one, and checks that it has `channel_count` channels.
pub fn open(source: Source, key: Option<&str>, channel_count: usize) -> Result<(Size, ArrayReader)> {
    let mut archive = ZipArchive::new(BufReader::new(source)).context("it is damaged or truncated")?;
    let entry_names = archive.file_names().collect::<Result<Vec<_>, _>>()?;
    let keys = Vec::from_iter(entry_names.iter().filter_map(|name| name.strip_suffix(".npy")));
    let entry_name = match (key, &keys[..]) {
        (_, []) => {
            bail!("it is an archive with no .npy array; unpack it, and name the file that you want")
        }
        (Some(key), _) if keys.contains(&key) => format!("{key}.npy"),
        (Some(key), _) => bail!("it has no array `{key}`; it has: {}", keys.join(", ")),
        (None, [key]) => format!("{key}.npy"),
        (None, _) => bail!("it has several arrays: {}; choose one with FILE:KEY", keys.join(", ")),
    };
    let size = read_size(archive.by_name(&entry_name)?, channel_count)?;
    let read_grids: ArrayReader =
        Box::new(move |grids, conversion| read_entry(archive.by_name(&entry_name)?, grids, conversion));
    Ok((size, read_grids))
}

/// Reads the size of the array in `entry`, and checks that it has `channel_count` channels.
pub fn read_size(entry: impl Read, channel_count: usize) -> Result<Size> {
    Header::read(&mut BufReader::new(entry))?.get_grid_size(channel_count)
}

/// Fills a grid for each channel. A compressed `entry` cannot seek, so it is read whole.
pub fn read_entry(entry: impl Read, grids: &mut [Grid], conversion: Conversion) -> Result<()> {
    let mut reader = BufReader::new(entry);
    let header = Header::read(&mut reader)?;
    header
        .read_cells(grids[0].size.into(), grids, conversion, |_, run| header.read_values(&mut reader, run))?;
    // The checksum is compared at the end.
    io::copy(&mut reader, &mut io::sink()).map(drop).context("it is damaged")
}
