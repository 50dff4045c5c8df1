//! Readers of images, rasters and tables, for the command line.
//!
//! [`open`] parses the header of a file into [`Metadata`]. [`Raster::read_blocks`] then decodes the samples as they
//! are stored, one block at a time and on several threads, so no copy of a large grid is held. The crate knows no
//! device and converts no value: nodata, packing and orientation are for the caller to apply.

mod ascii_grid;
mod blocks;
mod crs;
mod csv;
mod georeference;
mod image;
mod netcdf;
mod raster;
mod source;
mod tiff;
mod world_file;

use anyhow::{Result, bail, ensure};
pub use blocks::{Block, emit_samples, intersect_extents, swap_bytes};
pub use georeference::{Crs, GeoKeys, Georeference, Transform};
pub use raster::{Channels, Metadata, Nodata, Orientation, Packing, Raster, Request};
pub use source::{Source, ensure_memory};

/// How many of a file's first bytes identify its format.
const SIGNATURE_BYTES: u64 = 1024;

/// Detects the format of `source` and parses its header.
pub fn open(source: Source, request: Request) -> Result<Raster> {
    ensure!(source.byte_count() > 0, "it is empty");
    let start = source.read_range(0, source.byte_count().min(SIGNATURE_BYTES) as usize)?;
    let reject_key = || match request.key {
        Some(key) => bail!("it has no variables, arrays or columns to choose from; remove `:{key}`"),
        None => Ok(()),
    };
    let mut raster = if netcdf::has_signature(&start) {
        netcdf::open(source, request.key)?
    } else if tiff::has_signature(&start) {
        reject_key().and_then(|()| tiff::open(source, request).map_err(tiff::explain_error))?
    } else if ascii_grid::has_signature(&start) {
        reject_key().and_then(|()| ascii_grid::open(source, request.path))?
    } else if let Some(format) = image::detect_format(&start) {
        reject_key().and_then(|()| image::open(&source, format, request))?
    } else if csv::has_extension(request.path) {
        csv::open(&source, request.key)?
    } else {
        bail!(
            "it is not a .npy, PNG, JPEG, TIFF, BMP, GIF, PNM, .npz, NetCDF or ESRI ASCII file; \
             if it is a table of text, end its name with .csv"
        )
    };
    raster.metadata.size.checked()?;
    let georeference = &mut raster.metadata.georeference;
    georeference
        .transform
        .take_if(|transform| *transform == Transform::IDENTITY && georeference.crs.is_none());
    Ok(raster)
}
