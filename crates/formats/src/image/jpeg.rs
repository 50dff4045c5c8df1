//! Detects a truncated JPEG file, whose missing rows the decoder would fill with grey.

use anyhow::{Result, bail};

const END_OF_IMAGE: u8 = 0xD9;

/// Fails unless the markers of `file` lead to the end of the image. Segments are skipped by their length, because an
/// Exif thumbnail has an end of its own.
pub fn check_complete(mut file: &[u8]) -> Result<()> {
    loop {
        file = match *file {
            [0xFF, END_OF_IMAGE, ..] => return Ok(()),
            // All other markers have a length, except the restart markers and the start of the image.
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                file.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [_, ref rest @ ..] => rest,
            [] => {
                bail!("it is truncated: the JPEG data has no end-of-image marker; copy or download it again")
            }
        };
    }
}
