//! PNG, JPEG, BMP, GIF and PNM, which are decoded whole.

mod jpeg;
mod palette;

use std::io::Cursor;

use anyhow::{Context, Result};
use halogrid_core::{Element, Size};
use image::codecs::pnm::{PnmDecoder, PnmSubtype};
use image::{ImageDecoder, ImageFormat, ImageReader};

use crate::source::ensure_bufferable;
use crate::world_file::read_world_file;
use crate::{Channels, Metadata, Orientation, Raster, Request, Source};

const DAMAGED: &str = "it is damaged or truncated";

pub fn detect_format(start: &[u8]) -> Option<ImageFormat> {
    let format = image::guess_format(start).ok().filter(ImageFormat::reading_enabled)?;
    // These two signatures are letters, with which the header of a table can start too.
    let is_confirmed = match format {
        ImageFormat::Pnm => start.get(2).is_none_or(|byte| b" \r\n#".contains(byte)),
        ImageFormat::Bmp => start.contains(&0),
        _ => true,
    };
    is_confirmed.then_some(format)
}

pub fn open(source: &Source, format: ImageFormat, request: Request) -> Result<Raster> {
    ensure_bufferable(source.byte_count())?;
    let file = source.read_range(0, source.byte_count() as usize)?;
    if format == ImageFormat::Jpeg {
        jpeg::check_complete(&file)?;
    }
    let mut decoder = ImageReader::with_format(Cursor::new(&file), format).into_decoder().context(DAMAGED)?;
    ensure_bufferable(decoder.total_bytes())?;
    let ((nx, ny), colour) = (decoder.dimensions(), decoder.color_type());
    let mut metadata = Metadata::new(Size::new(nx as usize, ny as usize).checked()?);
    match read_world_file(request.path)? {
        Some(georeference) => metadata.georeference = georeference,
        None => metadata.orientation = Orientation::from_exif(decoder.orientation()?.to_exif()),
    }
    if request.keeps_palette_indices
        && let Some(indices) = palette::decode_indices(&file, format, metadata.size).context(DAMAGED)?
    {
        return Raster::from_samples(metadata, indices);
    }
    metadata.channel_count = colour.channel_count().into();
    metadata.channels = if colour.has_color() { Channels::Colour } else { Channels::Grey };
    let max_sample = find_max_sample(&file, format)?;
    match colour.bytes_per_pixel() / colour.channel_count() {
        1 => decode_samples::<u8>(decoder, metadata, max_sample),
        2 => decode_samples::<u16>(decoder, metadata, max_sample),
        _ => decode_samples::<f32>(decoder, metadata, max_sample),
    }
}

/// Returns the stored sample of white, where `image` scales that to the maximum of 8 or 16 bits. A bilevel image
/// stays scaled.
fn find_max_sample(file: &[u8], format: ImageFormat) -> Result<Option<u32>> {
    Ok(match format {
        ImageFormat::Png => {
            let mut decoder = png::Decoder::new(Cursor::new(file));
            let header = decoder.read_header_info()?;
            let bits = header.bit_depth as u8;
            (header.color_type == png::ColorType::Grayscale && bits > 1).then(|| (1 << bits) - 1)
        }
        ImageFormat::Pnm => {
            let decoder = PnmDecoder::new(file)?;
            let is_bilevel = decoder.original_color_type() == image::ExtendedColorType::L1
                || matches!(decoder.subtype(), PnmSubtype::Bitmap(_));
            (!is_bilevel).then(|| decoder.header().maximal_sample())
        }
        _ => None,
    })
}

fn decode_samples<V: Element>(
    decoder: impl ImageDecoder,
    mut metadata: Metadata,
    max_sample: Option<u32>,
) -> Result<Raster> {
    let mut samples = bytemuck::zeroed_vec::<V>(decoder.total_bytes() as usize / size_of::<V>());
    decoder.read_image(bytemuck::cast_slice_mut(&mut samples)).context(DAMAGED)?;
    let decoded_white = V::TYPE.range().map_or(1.0, |(_, max)| max as f64);
    let stored_white = max_sample.map_or(decoded_white, f64::from);
    if stored_white != decoded_white {
        // The decoder's factor is above 1, so rounding restores each stored sample exactly.
        let factor = stored_white / decoded_white;
        samples.iter_mut().for_each(|sample| *sample = V::from_f64(sample.to_f64() * factor + 0.5));
    }
    metadata.black_and_white = Some([0.0, stored_white]);
    Raster::from_samples(metadata, samples)
}
