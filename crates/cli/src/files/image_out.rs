//! Encodes frames as PNG, JPEG and GIF.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use image::ColorType;
use image::codecs::jpeg::JpegEncoder;

use super::colours::Colours;
use super::ensure_memory;
use super::names::Format;
use super::spool::Spool;
use super::staged::Staged;
use crate::grid::Grid;

/// Hundredths of a second for each frame of a GIF.
const FRAME_DELAY: u16 = 6;
/// From 1, the best, to 30, the fastest.
const QUANTISER_SPEED: i32 = 10;
const JPEG_QUALITY: u8 = 95;
/// The limit of libjpeg, which most readers use.
const MAX_JPEG_SIDE: usize = 65500;

/// Fails unless an image in `format` can show `grids`.
pub fn check_image(grids: &[&Grid], format: Format) -> Result<()> {
    let (name, max_side) = match format {
        Format::Gif => ("GIF", u16::MAX.into()),
        Format::Jpeg => ("JPEG", MAX_JPEG_SIDE),
        _ => {
            ensure!(grids.len() <= 4, "a PNG has at most 4 channels");
            return Ok(());
        }
    };
    let size = grids[0].size;
    ensure!(matches!(grids.len(), 1 | 3), "a {name} shows 1 grid, or 3 as red, green and blue");
    let fits = size.nx.max(size.ny) <= max_side;
    ensure!(fits, "a {name} has at most {max_side} cells a side, and the grid is {size}; use PNG or .npy");
    Ok(())
}

/// Writes the pixels of `frame` to `to`, band by band. Samples of 16 bits are big-endian.
fn write_pixels(spool: &mut Spool, frame: usize, colours: Colours, to: &mut impl Write) -> Result<()> {
    let palette = colours.build_palette();
    spool.read(frame, colours, |samples| {
        let samples = samples.iter().copied();
        let bytes: Vec<_> = match colours {
            Colours::Mapped(_) => samples.flat_map(|index| palette[usize::from(index)]).collect(),
            Colours::Channels(_) => samples.map(|sample| sample as u8).collect(),
            Colours::WideChannels => samples.flat_map(u16::to_be_bytes).collect(),
        };
        Ok(to.write_all(&bytes)?)
    })
}

pub fn write_jpeg(spool: &mut Spool, frame: usize, colours: Colours, file: &mut File) -> Result<()> {
    let is_grey = spool.elements.len() == 1 && !matches!(colours, Colours::Mapped(_));
    let (colour_type, channel_count) = if is_grey { (ColorType::L8, 1) } else { (ColorType::Rgb8, 3) };
    // The encoder takes a whole image.
    ensure_memory(spool.size.cells() * channel_count)?;
    let mut pixels = Vec::with_capacity(spool.size.cells() * channel_count);
    write_pixels(spool, frame, colours, &mut pixels)?;
    let (mut buffered, width, height) = (BufWriter::new(file), spool.size.nx as u32, spool.size.ny as u32);
    let mut encoder = JpegEncoder::new_with_quality(&mut buffered, JPEG_QUALITY);
    encoder.encode(&pixels, width, height, colour_type.into())?;
    Ok(buffered.flush()?)
}

pub fn write_png(spool: &mut Spool, frame: usize, colours: Colours, file: &mut File) -> Result<()> {
    use png::BitDepth::{Eight, Sixteen};
    use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let mut buffered = BufWriter::new(file);
    let mut encoder = png::Encoder::new(&mut buffered, spool.size.nx as u32, spool.size.ny as u32);
    encoder.set_color(match colours {
        Colours::Mapped(_) => Rgb,
        _ => [Grayscale, GrayscaleAlpha, Rgb, Rgba][spool.elements.len() - 1],
    });
    encoder.set_depth(if colours == Colours::WideChannels { Sixteen } else { Eight });
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer_with_size(1 << 16)?;
    write_pixels(spool, frame, colours, &mut stream)?;
    stream.finish()?;
    writer.finish()?;
    Ok(buffered.flush()?)
}

/// A GIF that is being written.
pub struct Gif {
    encoder: gif::Encoder<BufWriter<File>>,
    staged: Staged,
    colours: Colours,
}

impl Gif {
    pub fn create(path: &Path, spool: &Spool, colours: Colours) -> Result<Self> {
        // A frame is held whole: its pixels, then as RGBA for the quantiser, then encoded.
        ensure_memory(spool.size.cells() * if spool.elements.len() == 1 { 3 } else { 10 })?;
        let (staged, width, height) = (Staged::create(path)?, spool.size.nx as u16, spool.size.ny as u16);
        let file = BufWriter::new(staged.file.try_clone()?);
        let mut encoder = gif::Encoder::new(file, width, height, colours.build_palette().as_flattened())?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        Ok(Self { encoder, staged, colours })
    }

    pub fn add(&mut self, spool: &mut Spool, frame: usize) -> Result<()> {
        let (width, height, channels) = (spool.size.nx as u16, spool.size.ny as u16, spool.elements.len());
        let mut pixels = Vec::with_capacity(spool.size.cells() * channels);
        spool.read(frame, self.colours, |samples| {
            pixels.extend(samples.iter().map(|&sample| sample as u8));
            Ok(())
        })?;
        let frame = match channels {
            1 => gif::Frame::from_indexed_pixels(width, height, pixels, None),
            _ => gif::Frame::from_rgb_speed(width, height, &pixels, QUANTISER_SPEED),
        };
        Ok(self.encoder.write_frame(&gif::Frame { delay: FRAME_DELAY, ..frame })?)
    }

    pub fn finish(self) -> Result<Staged> {
        self.encoder.into_inner()?.flush()?;
        Ok(self.staged)
    }
}
