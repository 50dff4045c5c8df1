//! Writes uncompressed TIFF with the cells as they are stored, and with GeoTIFF tags where the inputs had a position.

use std::fs::File;

use anyhow::{Result, ensure};
use halogrid_core::{Element, with_element};
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKindStandard};
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation, SampleFormat, Tag};

use super::{GeoKeys, Georeference, Snapshot, Transform};
use crate::grid::{self, Grid};

/// Offsets have 32 bits, and the tags follow the cells.
const MAX_BYTES: u64 = (4 << 30) - (2 << 20);
/// About how much a reader has to take at a time.
const STRIP_BYTES: usize = 1 << 16;

pub fn check(grids: &[&Grid]) -> Result<()> {
    ensure!(grid::total_bytes(grids) <= MAX_BYTES, "a TIFF holds less than 4 GiB; use .npy");
    Ok(())
}

fn write_georeference(
    page: &mut DirectoryEncoder<&mut File, TiffKindStandard>,
    georeference: &Georeference,
) -> Result<()> {
    if let Some(transform @ Transform { origin: [x, y], column_step, row_step }) = georeference.transform {
        // GDAL ignores the sign of a pixel scale, so any raster that is not north-up needs the matrix.
        if transform.is_rotated() || column_step[0] < 0.0 || row_step[1] > 0.0 {
            let matrix = [
                [column_step[0], row_step[0], 0.0, x],
                [column_step[1], row_step[1], 0.0, y],
                [0.0; 4],
                [0.0, 0.0, 0.0, 1.0],
            ];
            page.write_tag(Tag::ModelTransformationTag, matrix.as_flattened())?;
        } else {
            page.write_tag(Tag::ModelPixelScaleTag, &[column_step[0], -row_step[1], 0.0][..])?;
            page.write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, x, y, 0.0][..])?;
        }
    }
    if let Some(GeoKeys { directory, doubles, ascii }) = georeference.crs.as_ref().map(|crs| &crs.geo_keys) {
        page.write_tag(Tag::GeoKeyDirectoryTag, &directory[..])?;
        if !doubles.is_empty() {
            page.write_tag(Tag::GeoDoubleParamsTag, &doubles[..])?;
        }
        if !ascii.is_empty() {
            page.write_tag(Tag::GeoAsciiParamsTag, &**ascii)?;
        }
    }
    Ok(())
}

pub fn write(grids: &[&Grid], snapshot: Snapshot, file: &mut File) -> Result<()> {
    let (element, size, channels) = (grids[0].element, grids[0].size, grids.len());
    let mut encoder = TiffEncoder::new(file)?;
    let (mut page, mut start) = (encoder.image_directory()?, None);
    let nodata = snapshot.metadata.nodata.choose_value(grids)?;
    grid::interleave(grids, |_, bytes| {
        // A TIFF has one nodata value, so NaN is masked only if it becomes that.
        let offset = match nodata.filter(|value| !value.is_nan() && element.range().is_none()) {
            Some(value) => with_element!(element, T => {
                let replace_nan = |&cell: &T| if cell.to_f64().is_nan() { <T as Element>::from_f64(value) } else { cell };
                let cells = Vec::from_iter(bytemuck::cast_slice(bytes).iter().map(replace_nan));
                page.write_data(bytemuck::cast_slice::<T, u8>(&cells))?
            }),
            None => page.write_data(bytes)?,
        };
        start.get_or_insert(offset as usize);
        Ok(())
    })?;

    let (start, row) = (start.expect("a grid has cells"), size.nx * channels * element.bytes());
    let rows = (STRIP_BYTES / row + 1).min(size.ny);
    let strips =
        (0..size.ny).step_by(rows).map(|y| ((start + y * row) as u32, (rows.min(size.ny - y) * row) as u32));
    let (offsets, lengths): (Vec<_>, Vec<_>) = strips.unzip();
    let format = match element.range() {
        None => SampleFormat::IEEEFP,
        Some((0, _)) => SampleFormat::Uint,
        Some(_) => SampleFormat::Int,
    };
    let (colours, extra) = match channels {
        3 | 4 => (PhotometricInterpretation::RGB, vec![ExtraSamples::UnassociatedAlpha; channels - 3]),
        _ => (PhotometricInterpretation::BlackIsZero, vec![ExtraSamples::Unspecified; channels - 1]),
    };
    page.write_tag(Tag::ImageWidth, size.nx as u32)?;
    page.write_tag(Tag::ImageLength, size.ny as u32)?;
    page.write_tag(Tag::SamplesPerPixel, u16::try_from(channels)?)?;
    page.write_tag(Tag::BitsPerSample, &vec![8 * element.bytes() as u16; channels][..])?;
    page.write_tag(Tag::SampleFormat, &vec![format; channels][..])?;
    page.write_tag(Tag::PhotometricInterpretation, colours)?;
    if !extra.is_empty() {
        page.write_tag(Tag::ExtraSamples, &extra[..])?;
    }
    page.write_tag(Tag::Compression, CompressionMethod::None)?;
    page.write_tag(Tag::RowsPerStrip, rows as u32)?;
    page.write_tag(Tag::StripOffsets, &offsets[..])?;
    page.write_tag(Tag::StripByteCounts, &lengths[..])?;
    write_georeference(&mut page, &snapshot.get_georeference(grids))?;
    if let Some(value) = nodata {
        page.write_tag(Tag::GdalNodata, &*format!("{value:?}").trim_end_matches(".0").to_lowercase())?;
    }
    Ok(page.finish()?)
}
