//! The pages of a TIFF file: one image, with any overviews and masks. A stack is rejected, because its first slice may
//! be along any axis.

use anyhow::{Result, ensure};
use tiff::tags::Tag;

use super::decoder::Decoder;

/// The bits of `NewSubfileType`.
const OVERVIEW: u32 = 0b001;
const MASK: u32 = 0b100;
/// The slices of a volume in one page.
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
/// MetaMorph's UIC2 tag, which has a value for each slice.
const METAMORPH_SLICES: Tag = Tag::Unknown(33629);
const ADVICE: &str = "and a grid is one; save the page that you want alone";

/// Counts the slices behind the current directory. ImageJ, tifffile and MetaMorph can omit the directories of all
/// slices but the first.
fn count_slices(decoder: &mut Decoder) -> Result<u64> {
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    if description.starts_with("ImageJ=") {
        let count = description.lines().find_map(|line| line.strip_prefix("images=")?.trim().parse().ok());
        return Ok(count.unwrap_or(1));
    }
    if let Ok(json) = serde_json::from_str::<serde_json::Value>(&description)
        && json["truncated"] == true
        && let Some(shape) = json["shape"].as_array()
    {
        let (nx, ny) = decoder.dimensions()?;
        let channel_count = decoder.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1);
        let sample_count = shape.iter().filter_map(|side| side.as_u64()).fold(1, u64::saturating_mul);
        return Ok(sample_count / u64::from(nx) / u64::from(ny) / channel_count);
    }
    if let Some(entry) = decoder.image_ifd().find_entry(METAMORPH_SLICES) {
        return Ok(entry.count());
    }
    Ok(decoder.find_tag_unsigned(IMAGE_DEPTH)?.unwrap_or(1))
}

/// Checks that the first page is the only image, and returns the index of the page that is its mask.
pub fn find_mask_page(mut decoder: Decoder) -> Result<Option<usize>> {
    let (slice_count, dimensions) = (count_slices(&mut decoder)?, decoder.dimensions()?);
    ensure!(slice_count <= 1, "it has several pages ({slice_count} slices), {ADVICE}");
    let (mut page_index, mut mask_index) = (0, None);
    while decoder.more_images() {
        decoder.next_image()?;
        page_index += 1;
        let kind = decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.unwrap_or(0) & (OVERVIEW | MASK);
        ensure!(kind != 0, "it has several pages, {ADVICE}");
        if kind == MASK && decoder.dimensions()? == dimensions {
            mask_index.get_or_insert(page_index);
        }
    }
    Ok(mask_index)
}
