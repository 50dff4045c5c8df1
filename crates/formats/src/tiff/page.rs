//! The samples of one page of a TIFF file as they are stored, assembled from its strips or tiles.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use halogrid_core::ndarray::{ArrayView3, ArrayViewMut3, s};
use halogrid_core::{Element, Extent, Size, TensorType, f16};
use tiff::decoder::{ChunkType, DecodingSampleType as Sample};
use tiff::tags::PhotometricInterpretation::{self, BlackIsZero, YCbCr};
use tiff::tags::Tag;

use super::decoder::{Decoder, is_big_endian, open_decoder, replace_tag};
use crate::blocks::{Tiling, swap_bytes, unpack_samples};
use crate::{Source, ensure_memory};

/// A tile may be this large however small the image is.
const MAX_PADDED_CHUNK_BYTES: usize = 64 << 20;

pub struct Page {
    pub size: Size,
    pub channel_count: usize,
    pub bits: u8,
    /// The type of a sample once it is unpacked to whole bytes.
    pub sample_type: TensorType,
    pub photometric: PhotometricInterpretation,
    /// The value of the samples in chunks that a sparse file omits.
    pub sparse_value: f64,
    source: Source,
    page_index: usize,
    chunk_size: Size,
    plane_count: usize,
    /// The offset of each chunk, or 0 if it is omitted.
    chunk_offsets: Vec<u64>,
    /// Whether samples are stored as they are, so that any rows of a chunk can be read without the decoder.
    is_raw: bool,
    swaps_bytes: bool,
}

/// What a thread needs to read a page. The buffers hold words, so that they are aligned for any sample.
pub struct PageCursor {
    decoder: Decoder,
    chunk: Vec<u64>,
    region: Vec<u64>,
}

/// Makes `words` large enough for `count` samples, and returns those.
fn resize_buffer<S: Pod>(words: &mut Vec<u64>, count: usize) -> Result<&mut [S]> {
    let word_count = count.saturating_mul(size_of::<S>()).div_ceil(8);
    if words.len() < word_count {
        ensure_memory(word_count.saturating_mul(8))?;
        *words = vec![0; word_count];
    }
    Ok(&mut cast_slice_mut(words)[..count])
}

fn get_sample_type(decoder: &mut Decoder, bits: u8) -> Result<TensorType> {
    Ok(match (decoder.image_buffer_layout()?.sample_type, bits) {
        (Some(Sample::U8), 1..=8) => TensorType::U8,
        (Some(Sample::I8), 8) => TensorType::I8,
        (Some(Sample::U16), 16) => TensorType::U16,
        (Some(Sample::I16), 16) => TensorType::I16,
        (Some(Sample::F16), 16) => TensorType::F16,
        (Some(Sample::U32), 32) => TensorType::U32,
        (Some(Sample::I32), 32) => TensorType::I32,
        (Some(Sample::F32), 32) => TensorType::F32,
        (Some(Sample::U64), 64) => TensorType::U64,
        (Some(Sample::I64), 64) => TensorType::I64,
        (Some(Sample::F64), 64) => TensorType::F64,
        _ => bail!("its samples of {bits} bits are unsupported; save it with 8, 16, 32 or 64 bits"),
    })
}

impl Page {
    pub fn open(mut source: Source, page_index: usize) -> Result<Self> {
        let mut decoder = open_decoder(&source, page_index)?;
        let ((nx, ny), (chunk_nx, chunk_ny)) = (decoder.dimensions()?, decoder.chunk_dimensions());
        let size = Size::new(nx as usize, ny as usize).checked()?;
        let photometric =
            PhotometricInterpretation::from_u16(decoder.get_tag_unsigned(Tag::PhotometricInterpretation)?);
        let (photometric, directory) = photometric.zip(decoder.ifd_pointer()).context("it is damaged")?;
        let mut replace_tag = |tag, value| replace_tag(&mut source, directory.0, tag, value);
        if photometric != YCbCr {
            replace_tag(Tag::PhotometricInterpretation, BlackIsZero.to_u16().into())?;
        }
        let is_tiled = decoder.get_chunk_type() == ChunkType::Tile;
        let chunk_size =
            Size::new(chunk_nx as usize, if is_tiled { chunk_ny } else { chunk_ny.min(ny) } as usize);
        let chunk_size = chunk_size.checked().context("its tiles are damaged")?;
        let (offset_tag, byte_count_tag) = if is_tiled {
            replace_tag(Tag::ImageWidth, nx.next_multiple_of(chunk_nx))?;
            replace_tag(Tag::ImageLength, ny.next_multiple_of(chunk_ny))?;
            (Tag::TileOffsets, Tag::TileByteCounts)
        } else {
            (Tag::StripOffsets, Tag::StripByteCounts)
        };

        let mut decoder = open_decoder(&source, page_index)?;
        let colour = decoder.colortype()?;
        let (channel_count, bits) = (usize::from(colour.num_samples()), colour.bit_depth());
        let is_unset = |decoder: &mut Decoder, tag| -> Result<_> {
            Ok(decoder.find_tag_unsigned::<u16>(tag)?.is_none_or(|code| code == 1))
        };
        let mut page = Self {
            size,
            channel_count,
            bits,
            sample_type: get_sample_type(&mut decoder, bits)?,
            photometric,
            sparse_value: 0.0,
            page_index,
            chunk_size,
            plane_count: if is_unset(&mut decoder, Tag::PlanarConfiguration)? { 1 } else { channel_count },
            chunk_offsets: decoder.get_tag_u64_vec(offset_tag)?,
            is_raw: bits >= 8
                && is_unset(&mut decoder, Tag::Compression)?
                && is_unset(&mut decoder, Tag::Predictor)?,
            swaps_bytes: is_big_endian(&source)? != cfg!(target_endian = "big"),
            source,
        };
        page.check_chunks(&decoder.get_tag_u64_vec(byte_count_tag)?)?;
        Ok(page)
    }

    pub fn get_cell_bytes(&self) -> usize {
        self.channel_count * self.sample_type.bytes()
    }

    /// Rejects chunks that are implausibly large or beyond the end of the file, and marks those that are omitted.
    fn check_chunks(&mut self, byte_counts: &[u64]) -> Result<()> {
        let Self { size, chunk_size, .. } = *self;
        let count_bytes = |size: Size| size.cells().saturating_mul(self.get_cell_bytes());
        let max_bytes = MAX_PADDED_CHUNK_BYTES.max(count_bytes(size).saturating_mul(4));
        let is_plausible = count_bytes(chunk_size) <= max_bytes;
        ensure!(is_plausible, "it is damaged: it has {size} cells, and tiles of {chunk_size}");
        let Size { nx, ny } = self.count_chunks();
        ensure!(self.chunk_offsets.len() == nx * ny * self.plane_count, "its table of chunks is damaged");
        for (offset, &byte_count) in self.chunk_offsets.iter_mut().zip(byte_counts) {
            // Some writers give wrong byte counts for raw chunks, whose reads are checked instead.
            if self.is_raw {
                self.source.check_range(*offset, 1)?;
            } else if byte_count == 0 {
                *offset = 0;
            } else {
                self.source.check_range(*offset, byte_count)?;
            }
        }
        Ok(())
    }

    /// Returns the chunks across and down one plane.
    fn count_chunks(&self) -> Size {
        Size::new(self.size.nx.div_ceil(self.chunk_size.nx), self.size.ny.div_ceil(self.chunk_size.ny))
    }

    /// Returns the smallest rectangle that can be read without decoding other cells.
    pub fn get_read_unit(&self) -> Size {
        let is_raw_strips = self.is_raw && self.chunk_size.nx == self.size.nx;
        if is_raw_strips { Size::new(self.size.nx, 1) } else { self.chunk_size }
    }

    pub fn open_cursor(&self) -> Result<PageCursor> {
        let decoder = open_decoder(&self.source, self.page_index)?;
        Ok(PageCursor { decoder, chunk: Vec::new(), region: Vec::new() })
    }

    /// Returns the native-endian bytes of the samples of `region`, by row, column and channel.
    pub fn read_region<'c>(&self, cursor: &'c mut PageCursor, region: Extent) -> Result<&'c mut [u8]> {
        let value = self.sparse_value;
        match self.sample_type {
            TensorType::Bool | TensorType::U8 => self.assemble_chunks(cursor, region, value as u8),
            TensorType::I8 => self.assemble_chunks(cursor, region, value as i8 as u8),
            TensorType::U16 => self.assemble_chunks(cursor, region, value as u16),
            TensorType::I16 => self.assemble_chunks(cursor, region, value as i16 as u16),
            TensorType::F16 => {
                self.assemble_chunks(cursor, region, <f16 as Element>::from_f64(value).to_bits())
            }
            TensorType::U32 => self.assemble_chunks(cursor, region, value as u32),
            TensorType::I32 => self.assemble_chunks(cursor, region, value as i32 as u32),
            TensorType::F32 => self.assemble_chunks(cursor, region, (value as f32).to_bits()),
            TensorType::U64 => self.assemble_chunks(cursor, region, value as u64),
            TensorType::I64 => self.assemble_chunks(cursor, region, value as i64 as u64),
            TensorType::F64 => self.assemble_chunks(cursor, region, value.to_bits()),
        }
    }

    /// `S` is the unsigned integer of a sample's width.
    fn assemble_chunks<'c, S: Pod>(
        &self,
        cursor: &'c mut PageCursor,
        region: Extent,
        sparse_sample: S,
    ) -> Result<&'c mut [u8]> {
        let PageCursor { decoder, chunk, region: buffer } = cursor;
        let samples = resize_buffer::<S>(buffer, region.size().cells().saturating_mul(self.channel_count))?;
        let shape = (region.ny, region.nx, self.channel_count);
        let mut output = ArrayViewMut3::from_shape(shape, &mut *samples)?;
        let (chunks, Size { nx: chunk_nx, ny: chunk_ny }) = (self.count_chunks(), self.chunk_size);
        let plane_channels = self.channel_count / self.plane_count;
        let row_samples = chunk_nx * plane_channels;
        for Extent { x, y, nx, ny } in Tiling::new(region, self.chunk_size).iter_extents() {
            for plane in 0..self.plane_count {
                let index = (plane * chunks.ny + y / chunk_ny) * chunks.nx + x / chunk_nx;
                let (left, top, channel) = (x - region.x, y - region.y, plane * plane_channels);
                let mut target =
                    output.slice_mut(s![top..top + ny, left..left + nx, channel..channel + plane_channels]);
                let (first_column, first_row) = (x % chunk_nx, y % chunk_ny);
                let unpacked;
                let rows = if self.chunk_offsets[index] == 0 {
                    target.fill(sparse_sample);
                    continue;
                } else if !self.is_raw {
                    let chunk_bytes = decoder.image_chunk_buffer_layout(index as u32)?.len;
                    let is_whole_chunk =
                        |dense: &&mut [S]| self.bits >= 8 && size_of_val(*dense) == chunk_bytes;
                    if let Some(dense) = target.as_slice_mut().filter(is_whole_chunk) {
                        decoder.read_chunk_bytes(index as u32, cast_slice_mut(dense))?;
                        continue;
                    }
                    let bytes = resize_buffer::<u8>(chunk, chunk_bytes)?;
                    decoder.read_chunk_bytes(index as u32, bytes)?;
                    unpacked = (self.bits < 8).then(|| unpack_samples(bytes, self.bits.into(), row_samples));
                    let decoded = cast_slice::<u8, S>(unpacked.as_deref().unwrap_or(bytes));
                    let range = first_row * row_samples..(first_row + ny) * row_samples;
                    decoded.get(range).context("it is damaged")?
                } else if let Some(dense) = target.as_slice_mut().filter(|_| nx == chunk_nx) {
                    self.read_raw_rows(index, first_row, dense)?;
                    continue;
                } else {
                    let rows = resize_buffer::<S>(chunk, ny * row_samples)?;
                    self.read_raw_rows(index, first_row, rows)?;
                    rows
                };
                let rows = ArrayView3::from_shape((ny, chunk_nx, plane_channels), rows)?;
                // Whole rows are dense in both arrays unless planes are interleaved, and are then copied at once.
                let rows = rows.slice(s![.., first_column..first_column + nx, ..]);
                target.outer_iter_mut().zip(rows.outer_iter()).for_each(|(mut to, from)| to.assign(&from));
            }
        }
        Ok(cast_slice_mut(samples))
    }

    fn read_raw_rows<S: Pod>(&self, chunk_index: usize, first_row: usize, rows: &mut [S]) -> Result<()> {
        let row_bytes = self.chunk_size.nx * self.get_cell_bytes() / self.plane_count;
        let offset = self.chunk_offsets[chunk_index].saturating_add((first_row * row_bytes) as u64);
        self.source.read_exact_at(offset, cast_slice_mut(rows))?;
        if self.swaps_bytes {
            swap_bytes(cast_slice_mut(rows), size_of::<S>());
        }
        Ok(())
    }
}
