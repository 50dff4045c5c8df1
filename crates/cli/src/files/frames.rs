//! Schedules the encoding of frames as images. All have one colour scale, which any frame may widen. So they are
//! encoded while it is stable, and again if it changes, and an interrupted run seldom has many pending.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::colours::Colours;
use super::image_out::{Gif, check_image, write_jpeg, write_png};
use super::insert_step;
use super::names::Format;
use super::spool::Spool;
use super::staged::{Staged, get_directory};
use crate::grid::Grid;

/// After this many frames on one scale, the scale is assumed to be stable.
const STABLE_FRAME_COUNT: usize = 8;
/// How many frames are then encoded for each new one.
const FRAMES_ENCODED_PER_ADD: usize = 2;

pub struct Frames {
    path: PathBuf,
    format: Format,
    spool: Spool,
    /// The step of each frame in the spool.
    steps: Vec<i64>,
    /// The frame that gave the scale its present value.
    scale_change_frame: usize,
    /// How many frames are encoded on that scale, and the GIF that has them.
    encoded_count: usize,
    gif: Option<Gif>,
    /// How many frames have had their numbered file written, on any scale.
    written_count: usize,
    /// Whether the run has failed, so that no other run's file may be replaced.
    is_partial: bool,
}

impl Frames {
    pub fn new(path: &Path, grids: &[&Grid], first_step: i64, format: Format) -> Result<Self> {
        check_image(grids, format)?;
        Ok(Self {
            path: path.into(),
            format,
            spool: Spool::new(grids, get_directory(&insert_step(path, first_step)))?,
            steps: Vec::new(),
            scale_change_frame: 0,
            encoded_count: 0,
            gif: None,
            written_count: 0,
            is_partial: false,
        })
    }

    fn colours(&self) -> Colours {
        Colours::choose(&self.spool.elements, self.spool.range, self.format != Format::Png)
    }

    /// Adds the frame at `step`. Returns the last file that this has staged, and commits any before it.
    pub fn add(&mut self, grids: &[&Grid], step: i64) -> Result<Option<Staged>> {
        let is_exact = self.format == Format::Png && Colours::are_exact(&self.spool.elements);
        if is_exact {
            (self.steps, self.encoded_count, self.written_count) = (Vec::new(), 0, 0);
        }
        let (frame, before) = (self.steps.len(), self.colours());
        self.spool.store(frame, grids)?;
        self.steps.push(step);
        if self.colours() != before {
            (self.scale_change_frame, self.encoded_count, self.gif) = (frame, 0, None);
        }
        let is_stable = is_exact || frame - self.scale_change_frame >= STABLE_FRAME_COUNT;
        self.encode(if is_stable { FRAMES_ENCODED_PER_ADD } else { 0 })
    }

    /// Encodes up to `max_count` of the pending frames.
    fn encode(&mut self, max_count: usize) -> Result<Option<Staged>> {
        let (colours, mut last) = (self.colours(), None);
        for frame in (self.encoded_count..self.steps.len()).take(max_count) {
            if self.format == Format::Gif {
                let gif =
                    self.gif.take().map_or_else(|| Gif::create(&self.path, &self.spool, colours), Ok)?;
                self.gif.insert(gif).add(&mut self.spool, frame)?;
            } else {
                let path = insert_step(&self.path, self.steps[frame]);
                let write_image = if self.format == Format::Png { write_png } else { write_jpeg };
                let mut staged =
                    Staged::write(&path, |file| write_image(&mut self.spool, frame, colours, file))?;
                if self.is_partial && frame >= self.written_count {
                    staged.avoid_overwrite();
                }
                self.written_count = self.written_count.max(frame + 1);
                last.replace(staged).map_or(Ok(()), Staged::commit)?;
            }
            self.encoded_count += 1;
        }
        Ok(last)
    }

    /// Encodes what is left. Returns the last file, and commits any before it.
    pub fn finish(&mut self) -> Result<Option<Staged>> {
        let last = self.encode(usize::MAX)?;
        self.gif.take().map_or(Ok(last), |gif| gif.finish().map(Some))
    }

    /// Encodes what is left when a run has failed, and returns the path of the last file.
    pub fn save_partial(&mut self) -> Result<Option<PathBuf>> {
        self.is_partial = true;
        let Some(mut staged) = self.finish()? else { return Ok(None) };
        let path = if self.format == Format::Gif { staged.avoid_overwrite() } else { staged.path.clone() };
        staged.commit().map(|()| Some(path))
    }
}
