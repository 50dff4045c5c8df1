//! Moves the command line's grids to and from checkpoints, whose format is in `halogrid-checkpoint`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::CrcWriter;
use halogrid_checkpoint::{describe_failure, staged, write_checkpoint};
use halogrid_core::{Device, ir};
use serde::{Deserialize, Serialize};

use super::npz_in::{read_entry, read_size};
use super::{Conversion, FrameDigest, Georeference, Snapshot, insert_step, npy_out};
use crate::grid::{self, Grid};

pub type Checkpoint = halogrid_checkpoint::Checkpoint<FileMetadata>;
pub type Record = halogrid_checkpoint::Record<FileMetadata>;

/// What a checkpoint keeps for the run's output files.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileMetadata {
    pub run_id: Option<u32>,
    /// The last frame of each time series that the run was writing.
    pub last_frames: Vec<FrameDigest>,
    pub georeference: Georeference,
}

/// Fails now if writing a checkpoint of `snapshot` to `path` later would.
pub fn check_writable(path: &Path, snapshot: Snapshot) -> Result<()> {
    let byte_count = grid::total_bytes(&Vec::from_iter(snapshot.grids));
    staged::check_writable(&insert_step(path, snapshot.step()), byte_count)
        .with_context(|| describe_failure("write", path))
}

/// Writes `snapshot` as a checkpoint with the text `program` and `record`. `path` may hold `{step}`.
pub fn write_snapshot(path: &Path, program: &str, record: &Record, snapshot: Snapshot) -> Result<()> {
    let grids = snapshot.grids.iter().filter(|grid| snapshot.has_value(grid)).map(|grid| (&*grid.name, grid));
    let write_grid = |grid, entry: &mut dyn Write| npy_out::write(&[grid], entry);
    let path = insert_step(path, snapshot.step());
    write_checkpoint(&path, program, record, grids, write_grid, &snapshot.metadata.nodata.mask)
}

/// Returns the checksum that `grid` would have in a checkpoint.
pub fn compute_checksum(grid: &Grid) -> Result<u32> {
    let mut checksum = CrcWriter::new(io::sink());
    npy_out::write(&[grid], &mut checksum).map(|()| checksum.crc().sum())
}

/// Creates the grid `declared` on `device`, with its cells from `checkpoint`.
pub fn load_grid(checkpoint: &mut Checkpoint, device: &Device, declared: &ir::Grid) -> Result<Grid> {
    let mut grid =
        checkpoint.read_grid(&declared.name, |entry| Grid::new(device, declared, read_size(entry, 1)?))?;
    let grids = std::slice::from_mut(&mut grid);
    checkpoint.read_grid(&declared.name, |entry| read_entry(entry, grids, Conversion::default()))?;
    Ok(grid)
}
