//! A file that grids are read from. Its format follows from its first bytes, and only that of CSV from its name.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result, bail};
use halogrid_core::Size;
use halogrid_formats::{Raster, Request, Source};

use super::alignment::AlignedInput;
use super::channels::{Origin, assign_channels};
use super::npy_header::MAGIC;
use super::npy_in::{self, ArrayReader};
use super::raster_in::read_raster;
use super::{Conversion, GridFile, npz_in};
use crate::grid::Grid;

pub struct Input<'a> {
    pub size: Size,
    file: &'a GridFile,
    conversion: Conversion,
    contents: Contents,
}

enum Contents {
    Array(ArrayReader),
    Raster(Box<Raster>, Vec<Origin>),
}

fn open_contents(file: &GridFile, conversion: Conversion) -> Result<(Size, Contents)> {
    let mut reader = BufReader::new(File::open(&file.path)?);
    let (grid_count, key) = (file.names.len(), file.key.as_deref());
    let wrap_array = |(size, reader)| (size, Contents::Array(reader));
    let start = reader.fill_buf()?;
    if start.starts_with(MAGIC) {
        if let Some(key) = key {
            bail!("it holds one array; remove `:{key}`");
        }
        return npy_in::open(reader, grid_count).map(wrap_array);
    }
    if npz_in::SIGNATURES.iter().any(|signature| start.starts_with(signature)) {
        return npz_in::open(Source::from_file(reader)?, key, grid_count).map(wrap_array);
    }
    let request =
        Request { path: &file.path, key, keeps_palette_indices: grid_count == 1 && !conversion.grey };
    let raster = halogrid_formats::open(Source::from_file(reader)?, request)?;
    let origins = assign_channels(&raster.metadata, grid_count, conversion.grey)?;
    let size = raster.metadata.orientation.map_size(raster.metadata.size);
    Ok((size, Contents::Raster(Box::new(raster), origins)))
}

impl<'a> Input<'a> {
    pub fn open(file: &'a GridFile, conversion: Conversion) -> Result<Self> {
        let (size, contents) =
            open_contents(file, conversion).with_context(|| file.describe_failure("read", "from"))?;
        Ok(Self { file, conversion, size, contents })
    }

    /// Returns its metadata, if its format can have georeferencing.
    pub fn borrow_for_alignment(&mut self) -> Option<AlignedInput<'_>> {
        let Contents::Raster(raster, _) = &mut self.contents else { return None };
        Some(AlignedInput { label: self.file.path.display().to_string(), metadata: &mut raster.metadata })
    }

    /// Returns the file's nodata value, if its nodata cells hold that in the grids.
    pub fn get_kept_nodata(&self) -> Option<f64> {
        let Contents::Raster(raster, _) = &self.contents else { return None };
        let declared = raster.metadata.georeference.nodata;
        declared.filter(|&value| self.conversion.nodata.is_none_or(|fill| fill == value))
    }

    /// Fills one grid for each name.
    pub fn read_into(self, grids: &mut [Grid]) -> Result<()> {
        let read = match self.contents {
            Contents::Array(read_grids) => read_grids(grids, self.conversion),
            Contents::Raster(raster, origins) => read_raster(*raster, &origins, grids, self.conversion),
        };
        read.with_context(|| self.file.describe_failure("read", "from"))
    }
}
