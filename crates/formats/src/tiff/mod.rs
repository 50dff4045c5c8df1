//! TIFF, BigTIFF and GeoTIFF. The `image` crate would take only the sample types of photographs, and decode the whole
//! file at once.

mod decoder;
mod geotiff;
mod page;
mod stack;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use halogrid_core::{Element, TensorType, f16};
use tiff::TiffError;
use tiff::tags::PhotometricInterpretation::{BlackIsZero, RGB, RGBPalette, WhiteIsZero, YCbCr};
use tiff::tags::Tag;

use self::decoder::{Decoder, open_decoder};
use self::page::{Page, PageCursor};
use crate::blocks::{Tiling, emit_samples};
use crate::world_file::read_world_file;
use crate::{Block, Channels, Georeference, Metadata, Nodata, Orientation, Raster, Request, Source};

pub fn has_signature(start: &[u8]) -> bool {
    matches!(start, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

/// How stored samples become the grey levels or colours of 8 bits that they stand for.
enum ColourMapping {
    /// The levels of the samples 0 and 1.
    Bilevel([u8; 2]),
    Palette(Vec<[u8; 3]>),
    YCbCr,
}

/// Adds what the user can do to an `error` of the library.
pub fn explain_error(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(TiffError::UnsupportedError(kind)) => anyhow!(
            "{kind}; save it with 8, 16, 32 or 64 bits, and with no compression, LZW, Deflate, ZSTD or PackBits"
        ),
        Some(cause) => anyhow!("it is damaged or truncated: {cause}"),
        None => error,
    }
}

pub fn open(source: Source, request: Request) -> Result<Raster> {
    let mut decoder = open_decoder(&source, 0)?;
    let mut page = Page::open(source.clone(), 0)?;
    let mut metadata = Metadata { channel_count: page.channel_count, ..Metadata::new(page.size) };
    metadata.georeference = geotiff::read_georeference(&mut decoder)?;
    if metadata.georeference.transform.is_none() {
        if let Some(Georeference { transform, crs, .. }) = read_world_file(request.path)? {
            metadata.georeference.transform = transform;
            metadata.georeference.crs = metadata.georeference.crs.or(crs);
        } else if let Some(code) = decoder.find_tag_unsigned(Tag::Orientation)? {
            metadata.orientation = Orientation::from_exif(code);
        }
    }
    let colour_mapping = interpret_colours(&page, &mut decoder, request, &mut metadata)?;
    if let Some(value) = metadata.georeference.nodata {
        page.sparse_value = value;
        metadata.nodata = match (page.sample_type, &colour_mapping) {
            (_, Some(ColourMapping::Palette(_))) => Nodata::default(),
            (TensorType::F16, _) => Nodata::from_values([<f16 as Element>::from_f64(value).to_f64()]),
            (TensorType::F32 | TensorType::F64, _) => Nodata::from_rounded_value(value),
            _ => Nodata::from_values([value]),
        };
    }
    let mask = match stack::find_mask_page(decoder)? {
        Some(page_index) => Some(Page::open(source, page_index)?),
        None => open_mask_file(request.path)?,
    };
    if let Some(mask) = &mask {
        ensure!(
            (mask.size, mask.channel_count, mask.sample_type) == (page.size, 1, TensorType::U8),
            "its mask is not one band of {} bits or bytes; save it again, with a nodata value",
            page.size
        );
    }
    Ok(Raster::new(metadata, move |window, sink| {
        let open_cursors = || Ok((page.open_cursor()?, mask.as_ref().map(Page::open_cursor).transpose()?));
        let decode_block = |(cursor, mask_cursor): &mut (PageCursor, Option<PageCursor>), extent| {
            let mask = mask.as_ref().zip(mask_cursor.as_mut());
            let mask = mask.map(|(mask, cursor)| mask.read_region(cursor, extent)).transpose()?;
            let emit_block = |block: Block| sink(block.with_mask(mask.as_deref()));
            let samples = page.read_region(cursor, extent)?;
            match &colour_mapping {
                Some(mapping) => emit_block(Block::new(extent, &mapping.map_samples(samples))),
                None => emit_samples(extent, page.sample_type, samples, emit_block),
            }
        };
        Tiling::group_chunks(window, page.get_read_unit())
            .decode_in_parallel(page.get_cell_bytes(), open_cursors, decode_block)
            .map_err(explain_error)
    }))
}

/// Opens the mask that GDAL stores beside the file at `path`, if there is one.
fn open_mask_file(path: &Path) -> Result<Option<Page>> {
    let mask_path = path.with_added_extension("msk");
    let open_page = || Page::open(Source::from_file(BufReader::new(File::open(&mask_path)?))?, 0);
    let page = mask_path.is_file().then(open_page).transpose();
    page.map_err(explain_error).with_context(|| format!("cannot read {}", mask_path.display()))
}

/// Sets the channels and the levels in `metadata`, and returns the mapping that the samples need.
fn interpret_colours(
    page: &Page,
    decoder: &mut Decoder,
    request: Request,
    metadata: &mut Metadata,
) -> Result<Option<ColourMapping>> {
    let extra_samples = decoder.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?;
    let is_bilevel = page.bits == 1 && metadata.georeference.transform.is_none();
    let (channels, mapping) = match (page.photometric, page.channel_count, page.sample_type) {
        (RGBPalette, 1, _) if request.keeps_palette_indices => return Ok(None),
        (RGBPalette, 1, TensorType::U8) => {
            let (entries, colour_count) = (decoder.get_tag_u16_vec(Tag::ColorMap)?, 1 << page.bits);
            ensure!(entries.len() == 3 * colour_count, "its palette is damaged");
            let get_colour =
                |index| [0, 1, 2].map(|channel| (entries[channel * colour_count + index] >> 8) as u8);
            metadata.channel_count = 3;
            (Channels::Colour, Some(ColourMapping::Palette((0..colour_count).map(get_colour).collect())))
        }
        (YCbCr, 3, TensorType::U8) => (Channels::Colour, Some(ColourMapping::YCbCr)),
        (BlackIsZero, 1, _) if is_bilevel => (Channels::Grey, Some(ColourMapping::Bilevel([0, 255]))),
        (WhiteIsZero, 1, _) if is_bilevel => (Channels::Grey, Some(ColourMapping::Bilevel([255, 0]))),
        (BlackIsZero | WhiteIsZero, 1, _) => (Channels::Grey, None),
        (BlackIsZero, 2, _) if matches!(extra_samples.as_deref(), Some([1 | 2])) => (Channels::Grey, None),
        (RGB, 3 | 4, _) => (Channels::Colour, None),
        (BlackIsZero | WhiteIsZero | RGB, ..) => (Channels::Bands, None),
        (other, ..) => bail!("its colours are {other:?} of {} bits; save it as RGB or grey", page.bits),
    };
    let max_sample = match page.sample_type {
        _ if mapping.is_some() => 255.0,
        TensorType::F16 | TensorType::F32 | TensorType::F64 => 1.0,
        TensorType::I8 | TensorType::I16 | TensorType::I32 | TensorType::I64 => {
            (u64::MAX >> (65 - page.bits)) as f64
        }
        _ => (u64::MAX >> (64 - page.bits)) as f64,
    };
    let is_inverted = page.photometric == WhiteIsZero && mapping.is_none();
    metadata.black_and_white = Some(if is_inverted { [max_sample, 0.0] } else { [0.0, max_sample] });
    metadata.channels = channels;
    Ok(mapping)
}

impl ColourMapping {
    fn map_samples(&self, samples: &[u8]) -> Vec<u8> {
        match self {
            Self::Bilevel(levels) => samples.iter().map(|&bit| levels[usize::from(bit != 0)]).collect(),
            Self::Palette(colours) => {
                let get_colour = |&index| colours.get(usize::from(index)).copied().unwrap_or_default();
                samples.iter().flat_map(get_colour).collect()
            }
            Self::YCbCr => samples.as_chunks().0.iter().flat_map(convert_ycbcr).collect(),
        }
    }
}

/// Converts the YCbCr of JPEG, which the decoder leaves as it is, to RGB.
fn convert_ycbcr(pixel: &[u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = [f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0];
    [luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue]
        .map(|value| (value + 0.5) as u8)
}
