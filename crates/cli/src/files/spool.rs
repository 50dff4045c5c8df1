//! The cells of frames that may still have to become images, in an anonymous temporary file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::Result;
use halogrid_core::{ElementType, Size};

use super::colours::{Colours, Range};
use crate::grid::{self, Grid, bands, values};

pub struct Spool {
    pub size: Size,
    /// Of each channel.
    pub elements: Vec<ElementType>,
    /// Of all that was ever stored.
    pub range: Range,
    file: File,
    frame_bytes: u64,
}

impl Spool {
    pub fn new(grids: &[&Grid], directory: &Path) -> Result<Self> {
        Ok(Self {
            size: grids[0].size,
            elements: grids.iter().map(|grid| grid.element).collect(),
            range: Range::EMPTY,
            file: tempfile::tempfile_in(directory)?,
            frame_bytes: grid::total_bytes(grids),
        })
    }

    fn seek_frame(&mut self, frame: usize) -> Result<()> {
        Ok(self.file.seek(SeekFrom::Start(frame as u64 * self.frame_bytes)).map(drop)?)
    }

    pub fn store(&mut self, frame: usize, grids: &[&Grid]) -> Result<()> {
        self.seek_frame(frame)?;
        let mut buffer = Vec::new();
        for (band, grid) in bands(self.size).flat_map(|band| grids.iter().map(move |grid| (band, grid))) {
            let bytes = grid.bytes(band, &mut buffer)?;
            self.range.include(&values(grid.element, bytes));
            self.file.write_all(bytes)?;
        }
        Ok(())
    }

    /// Passes the samples of `frame` to `sink`, band by band, with the channels interleaved.
    pub fn read(
        &mut self,
        frame: usize,
        colours: Colours,
        mut sink: impl FnMut(&[u16]) -> Result<()>,
    ) -> Result<()> {
        self.seek_frame(frame)?;
        let (channel_count, mut bytes) = (self.elements.len(), Vec::new());
        for cells in bands(self.size).map(|band| band.size().cells()) {
            let mut samples = vec![0; cells * channel_count];
            for (channel, &element) in self.elements.iter().enumerate() {
                bytes.resize(cells * element.bytes(), 0);
                self.file.read_exact(&mut bytes)?;
                let channel_samples = samples[channel..].iter_mut().step_by(channel_count);
                for (sample, value) in channel_samples.zip(values(element, &bytes)) {
                    *sample = colours.map_value(value);
                }
            }
            sink(&samples)?;
        }
        Ok(())
    }
}
