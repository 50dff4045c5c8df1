//! One frame of a series as bytes: its step, the vars, and then each grid, all big-endian.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::Result;
use flate2::CrcWriter;
use halogrid_core::{ElementType, Report, f16};
use serde::{Deserialize, Serialize};

use crate::files::swap_bytes;
use crate::grid::{Grid, bands};

/// Each variable's part of a record is padded to a multiple of this many bytes.
const ALIGNMENT: usize = 4;

/// Identifies a frame. A checkpoint keeps that of the last frame of each series.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub struct FrameDigest {
    pub step: i64,
    checksum: u32,
}

/// Writes `bytes`, which are values in native byte order, and returns the number of bytes written.
fn write_values(element: ElementType, bytes: &[u8], to: &mut impl Write) -> io::Result<usize> {
    if element == ElementType::F16 {
        let wide = Vec::from_iter(bytemuck::cast_slice::<_, f16>(bytes).iter().map(|value| value.to_f32()));
        return write_values(ElementType::F32, bytemuck::cast_slice(&wide), to);
    }
    let mut bytes = bytes.to_vec();
    if cfg!(target_endian = "little") {
        swap_bytes(&mut bytes, element.bytes());
    }
    to.write_all(&bytes).map(|()| bytes.len())
}

pub fn write_record(grids: &[&Grid], report: &Report, to: impl Write) -> Result<FrameDigest> {
    let (mut record, mut buffer, step) = (CrcWriter::new(to), Vec::new(), report.next_step());
    record.write_all(&(step as f64).to_be_bytes())?;
    for (_, value) in report.vars() {
        record.write_all(&value.bits().to_be_bytes()[8 - value.ty().element().bytes()..])?;
    }
    for grid in grids {
        let mut length = 0;
        for band in bands(grid.size) {
            length += write_values(grid.element, grid.bytes(band, &mut buffer)?, &mut record)?;
        }
        record.write_all(&[0; ALIGNMENT][..length.next_multiple_of(ALIGNMENT) - length])?;
    }
    record.flush()?;
    Ok(FrameDigest { step, checksum: record.crc().sum() })
}

/// Reads the step of the record that starts at `offset`.
pub fn read_step(mut file: &File, offset: u64) -> io::Result<i64> {
    let mut bytes = [0; 8];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes))?;
    Ok(f64::from_be_bytes(bytes) as i64)
}

/// Computes the digest of the record of `record_bytes` that starts at `offset`.
pub fn read_digest(mut file: &File, offset: u64, record_bytes: u64) -> io::Result<FrameDigest> {
    let (step, mut record) = (read_step(file, offset)?, CrcWriter::new(io::sink()));
    file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut file.take(record_bytes), &mut record)?;
    Ok(FrameDigest { step, checksum: record.crc().sum() })
}
