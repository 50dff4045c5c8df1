//! The palette indices of PNG, GIF and BMP files, which `image` would replace with their colours.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use halogrid_core::Size;
use halogrid_core::ndarray::{Array2, ArrayView2, s};
use image::codecs::bmp::BmpDecoder;
use image::{ImageDecoder, ImageFormat};

use crate::blocks::unpack_samples;

/// Returns the indices of an image of `size`, or `None` if it has no palette. GIF and BMP can store grey only through a
/// palette, so there a palette of greys counts as none.
pub fn decode_indices(file: &[u8], format: ImageFormat, size: Size) -> Result<Option<Vec<u8>>> {
    match format {
        ImageFormat::Png => decode_png(file, size),
        ImageFormat::Bmp => decode_bmp(file, size),
        ImageFormat::Gif => decode_gif(file, size),
        _ => Ok(None),
    }
}

fn has_colour(palette: &[[u8; 3]]) -> bool {
    palette.iter().any(|[red, green, blue]| red != green || green != blue)
}

fn decode_png(file: &[u8], size: Size) -> Result<Option<Vec<u8>>> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    if decoder.read_header_info()?.color_type != png::ColorType::Indexed {
        return Ok(None);
    }
    let mut reader = decoder.read_info()?;
    let mut packed = vec![0; reader.output_buffer_size().context("its size overflows")?];
    let frame = reader.next_frame(&mut packed)?;
    Ok(Some(unpack_samples(&packed[..frame.buffer_size()], frame.bit_depth as usize, size.nx)))
}

fn decode_bmp(file: &[u8], size: Size) -> Result<Option<Vec<u8>>> {
    let decoder = BmpDecoder::new(Cursor::new(file))?;
    if !decoder.get_palette().is_some_and(has_colour) {
        return Ok(None);
    }
    // In its indexed mode the decoder leaves runs and indices of fewer than 8 bits undecoded. So it gets a copy whose
    // palette maps each index to itself.
    let header_bytes = 14 + u32::from_le_bytes(file[14..18].try_into()?) as usize;
    let pixel_offset = u32::from_le_bytes(file[10..14].try_into()?) as usize;
    let entry_bytes = if header_bytes == 26 { 3 } else { 4 };
    let mut copy = file.to_vec();
    let palette = copy.get_mut(header_bytes..pixel_offset).context("its palette overlaps its pixels")?;
    palette.chunks_exact_mut(entry_bytes).zip(0..=u8::MAX).for_each(|(entry, index)| entry[..3].fill(index));
    let decoder = BmpDecoder::new(Cursor::new(&copy[..]))?;
    let mut pixels = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut pixels)?;
    Ok(Some(pixels.chunks_exact(pixels.len() / size.cells()).map(|pixel| pixel[0]).collect()))
}

fn decode_gif(file: &[u8], size: Size) -> Result<Option<Vec<u8>>> {
    let mut decoder = gif::DecodeOptions::new().read_info(file)?;
    let frame = decoder.next_frame_info()?.context("it has no frame")?;
    let [x, y, nx, ny] = [frame.left, frame.top, frame.width, frame.height].map(usize::from);
    let transparent_index = frame.transparent;
    if !has_colour(decoder.palette()?.as_chunks().0) {
        return Ok(None);
    }
    ensure!(x + nx <= size.nx && y + ny <= size.ny, "its first frame extends beyond its {size} pixels");
    let mut frame = vec![0; nx * ny];
    decoder.read_into_buffer(&mut frame)?;
    let mut indices = Array2::from_elem(size.shape(), transparent_index.unwrap_or(0));
    indices.slice_mut(s![y..y + ny, x..x + nx]).assign(&ArrayView2::from_shape((ny, nx), &frame)?);
    Ok(Some(indices.into_raw_vec_and_offset().0))
}
