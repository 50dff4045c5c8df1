//! A `tiff` decoder over a file with some tags replaced.
//!
//! `tiff` 0.11 rejects palettes and masks, inverts min-is-white samples, garbles RGB with further channels, and fails
//! on tiles that reach past the edge. So it reads tags that say that the channels are greys and the last tiles whole.

use std::io::BufReader;

use anyhow::{Context, Result};
use tiff::decoder::Limits;
use tiff::tags::{Tag, Type};

use crate::Source;

pub type Decoder = tiff::decoder::Decoder<BufReader<Source>>;

/// Opens a decoder at the page of `source` with `page_index`.
pub fn open_decoder(source: &Source, page_index: usize) -> Result<Decoder> {
    let mut limits = Limits::default();
    // Each chunk is checked against the file's length.
    limits.intermediate_buffer_size = usize::MAX;
    let mut decoder = Decoder::new(BufReader::new(source.clone()))?.with_limits(limits);
    if page_index > 0 {
        decoder.seek_to_image(page_index)?;
    }
    Ok(decoder)
}

/// Returns whether the values in `source` are big-endian.
pub fn is_big_endian(source: &Source) -> Result<bool> {
    Ok(source.read_range(0, 2)? == b"MM")
}

/// Replaces the value of `tag` in the directory at `directory_offset`.
pub fn replace_tag(source: &mut Source, directory_offset: u64, tag: Tag, value: u32) -> Result<()> {
    let is_big_endian = is_big_endian(source)?;
    let encode_short = |value: u16| if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    let value = if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    // After the entry count, each entry has a tag, a type, a count and a value. BigTIFF widens counts and values.
    let is_bigtiff = source.read_range(2, 2)? == encode_short(43);
    let (count_bytes, field_bytes) = if is_bigtiff { (8, 8) } else { (2, 4) };
    let entry_offset = (0..u64::from(u16::MAX))
        .map(|index| directory_offset + count_bytes + index * (4 + 2 * field_bytes))
        .map_while(|offset| Some((offset, source.read_range(offset, 2).ok()?)))
        .find_map(|(offset, code)| (code == encode_short(tag.to_u16())).then_some(offset))
        .with_context(|| format!("it is damaged: it has no tag {tag:?}"))?;
    source.patch_bytes(entry_offset + 2, encode_short(Type::LONG.to_u16()));
    source.patch_bytes(entry_offset + 4 + field_bytes, value);
    Ok(())
}
