//! ESRI ASCII grids: a header of keywords with values, then the cells from the north-west corner, in free format.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use halogrid_core::{Extent, Size};

use crate::blocks::{BlockSink, Tiling, intersect_extents};
use crate::crs::read_prj_file;
use crate::source::decode_text;
use crate::{Block, Georeference, Metadata, Nodata, Raster, Source, Transform};

#[rustfmt::skip]
const KEYWORDS: [&str; 10] =
    ["ncols", "nrows", "xllcorner", "yllcorner", "xllcenter", "yllcenter", "cellsize", "dx", "dy", "nodata_value"];
/// `%f` prints the largest `f64` with 316 characters.
const MAX_TOKEN_BYTES: usize = 400;

/// Splits text at white space.
struct Tokenizer<R> {
    reader: BufReader<R>,
    /// Empty at the end of the text.
    token: Vec<u8>,
    line_number: usize,
}

impl<R: Read> Tokenizer<R> {
    fn new(text: R) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, text), token: Vec::new(), line_number: 1 }
    }

    fn read_token(&mut self) -> Result<()> {
        // A DOS end-of-file mark counts as white space.
        let is_space = |byte: &u8| byte.is_ascii_whitespace() || *byte == 0x1A;
        self.token.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            let skipped =
                if self.token.is_empty() { buffer.iter().take_while(|it| is_space(it)).count() } else { 0 };
            let end = skipped + buffer[skipped..].iter().take_while(|byte| !is_space(byte)).count();
            self.line_number += buffer[..skipped].iter().filter(|&&byte| byte == b'\n').count();
            self.token.extend_from_slice(&buffer[skipped..end]);
            let is_complete = end < buffer.len() || buffer.is_empty();
            self.reader.consume(end);
            ensure!(self.token.len() <= MAX_TOKEN_BYTES, "line {}: a value is too long", self.line_number);
            if is_complete {
                return Ok(());
            }
        }
    }

    fn find_keyword(&self) -> Option<&'static str> {
        KEYWORDS.into_iter().find(|keyword| keyword.as_bytes().eq_ignore_ascii_case(&self.token))
    }

    /// Parses the token. ArcGIS writes decimal commas in some locales.
    fn parse_number(&self) -> Result<f64> {
        let text = String::from_utf8_lossy(&self.token);
        let number = text.parse().or_else(|_| text.replace(',', ".").parse()).ok();
        number.filter(|_| !text.ends_with(',')).with_context(|| {
            format!("line {}: {text:?} is not a number; separate plain numbers with spaces", self.line_number)
        })
    }

    /// Passes the blocks that overlap `window` to `sink`. It must be at the first of the cells of `size`.
    fn read_cells(mut self, size: Size, window: Extent, sink: &BlockSink) -> Result<()> {
        let mut values = Vec::new();
        for extent in Tiling::group_chunks(size.into(), Size::new(1, 1)).iter_extents() {
            let is_requested = intersect_extents(extent, window).is_some();
            values.clear();
            for index in 0..extent.size().cells() {
                ensure!(
                    !self.token.is_empty(),
                    "it is truncated: its header declares {size} cells (columns x rows), and it has {}",
                    extent.y * size.nx + extent.x + index
                );
                if is_requested {
                    values.push(self.parse_number()?);
                }
                self.read_token()?;
            }
            if is_requested {
                sink(Block::new(extent, &values))?;
            }
        }
        ensure!(
            self.token.is_empty(),
            "line {}: it has more values than the {size} (columns x rows) that its header declares",
            self.line_number
        );
        Ok(())
    }
}

pub fn has_signature(start: &[u8]) -> bool {
    let mut tokenizer = Tokenizer::new(decode_text(start));
    let has_keyword = tokenizer.read_token().is_ok() && tokenizer.find_keyword().is_some();
    has_keyword && tokenizer.read_token().is_ok() && tokenizer.parse_number().is_ok()
}

fn get_transform(header: &HashMap<&str, f64>, size: Size) -> Result<Transform> {
    let get_step = |keyword| header.get(keyword).or(header.get("cellsize")).copied();
    let (dx, dy) = get_step("dx").zip(get_step("dy")).context("its header has no `cellsize`")?;
    // Each is the coordinate, and its distance in cells from the lower left corner.
    let get_anchor = |corner, centre| match (header.get(corner), header.get(centre)) {
        (Some(&value), None) => Ok((value, 0.0)),
        (None, Some(&value)) => Ok((value, 0.5)),
        _ => bail!("its header must have either `{corner}` or `{centre}`"),
    };
    let ((x, column), (y, row)) =
        (get_anchor("xllcorner", "xllcenter")?, get_anchor("yllcorner", "yllcenter")?);
    Transform::from_tie_point([column, size.ny as f64 - row], [x, y], [dx, 0.0], [0.0, -dy])
        .with_context(|| format!("its corner ({x}, {y}) or its cell size ({dx}, {dy}) is invalid"))
}

pub fn open(source: Source, path: &Path) -> Result<Raster> {
    let byte_count = source.byte_count();
    let (mut tokenizer, mut header) = (Tokenizer::new(decode_text(source)), HashMap::new());
    tokenizer.read_token()?;
    while let Some(keyword) = tokenizer.find_keyword() {
        tokenizer.read_token()?;
        let is_new = header.insert(keyword, tokenizer.parse_number()?).is_none();
        ensure!(is_new, "line {}: its header has `{keyword}` twice", tokenizer.line_number);
        tokenizer.read_token()?;
    }
    if !tokenizer.token.is_empty() {
        tokenizer
            .parse_number()
            .context("its header has an unknown keyword, or its first cell is invalid")?;
    }
    let get_side = |keyword| match header.get(keyword) {
        Some(&side) if side >= 0.0 && side.fract() == 0.0 => Ok(side as usize),
        Some(side) => bail!("its `{keyword}` is {side}, and must be a positive integer"),
        None => bail!("its header has no `{keyword}`"),
    };
    let size = Size::new(get_side("ncols")?, get_side("nrows")?).checked()?;
    let is_plausible = size.cells() as u64 <= byte_count / 2;
    ensure!(is_plausible, "it is truncated: {byte_count} bytes cannot hold {size} cells");
    let nodata = header.get("nodata_value").copied();
    let transform = Some(get_transform(&header, size)?);
    let georeference = Georeference { transform, crs: read_prj_file(path)?, nodata };
    let nodata = nodata.map(Nodata::from_rounded_value).unwrap_or_default();
    let metadata = Metadata { nodata, georeference, ..Metadata::new(size) };
    Ok(Raster::new(metadata, move |window, sink| tokenizer.read_cells(size, window, sink)))
}
