//! Writes NumPy's .npy files. One grid has shape `(ny, nx)`, and several `(ny, nx, channels)`.

use std::io::Write;

use anyhow::Result;

use super::npy_header;
use crate::grid::{self, Grid};

/// Returns the header of a file with a channel for each grid.
pub fn encode_header(grids: &[&Grid]) -> Vec<u8> {
    let shape = [grids[0].size.ny, grids[0].size.nx, grids.len()];
    npy_header::encode(grids[0].element.into(), &shape[..if grids.len() == 1 { 2 } else { 3 }])
}

pub fn write(grids: &[&Grid], file: &mut dyn Write) -> Result<()> {
    file.write_all(&encode_header(grids))?;
    grid::interleave(grids, |_, bytes| Ok(file.write_all(bytes)?))
}
