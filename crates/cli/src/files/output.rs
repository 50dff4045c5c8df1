//! A file, or a series of files, that grids are written to: what goes there, and when.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use halogrid_core::Stop;

use super::frames::Frames;
use super::names::{Format, GridFile, insert_step};
use super::series::{FrameDigest, Series};
use super::staged::{Staged, back_up, check_writable};
use super::{Resumption, Snapshot, npy_out, tiff_out};
use crate::grid::{self, Grid};

pub struct Output<'a> {
    file: &'a GridFile,
    /// The index of each channel's grid.
    channels: Vec<usize>,
    takes_frames: bool,
    is_resumed: bool,
    /// The step of the latest frame.
    last_step: Option<i64>,
    /// Whether this process has written a frame.
    has_new_frames: bool,
    sink: Sink,
}

enum Sink {
    Npy,
    Tiff,
    Images(Box<Frames>),
    Series(Box<Series>),
}

fn select_grids<'a>(channels: &[usize], snapshot: Snapshot<'a>) -> Vec<&'a Grid> {
    channels.iter().map(|&index| &snapshot.grids[index]).collect()
}

impl Sink {
    fn new(file: &GridFile, grids: &[&Grid], snapshot: Snapshot) -> Result<Self> {
        let (format, path) = (file.format()?, insert_step(&file.path, snapshot.step()));
        ensure!(grids.iter().all(|grid| grid.size == grids[0].size), "its channels differ in size");
        // Images need this space too, for the spooled frame.
        check_writable(&path, grid::total_bytes(grids))?;
        snapshot.subdomain.iter().try_for_each(|subdomain| subdomain.check_writable(&path))?;
        if matches!(format, Format::Npy | Format::Tiff) {
            let has_one_type = grids.iter().all(|grid| grid.element == grids[0].element);
            ensure!(has_one_type, "its channels must have one type; write a file for each, or one .nc");
        }
        Ok(match format {
            Format::Npy => Self::Npy,
            Format::Tiff => tiff_out::check(grids).map(|()| Self::Tiff)?,
            Format::Png | Format::Jpeg | Format::Gif => {
                Self::Images(Frames::new(&file.path, grids, snapshot.step(), format)?.into())
            }
            Format::NetCdf => Self::Series(Series::create(&path, grids, snapshot)?.into()),
        })
    }
}

impl<'a> Output<'a> {
    /// Checks all that can go wrong before a run does its work. With a `resumption`, a time series is continued.
    pub fn prepare(
        file: &'a GridFile,
        channels: Vec<usize>,
        snapshot: Snapshot,
        resumption: Option<&Resumption>,
    ) -> Result<Self> {
        let prepare = || -> Result<_> {
            let grids = select_grids(&channels, snapshot);
            let (mut sink, mut last_step) = (Sink::new(file, &grids, snapshot)?, None);
            if let (Sink::Series(series), Some(resumption)) = (&mut sink, resumption) {
                series.resume(&grids, snapshot, resumption)?;
                last_step = series.get_last_frame().map(|frame| frame.step);
            }
            let (takes_frames, is_resumed) = (file.takes_frames()?, resumption.is_some());
            Ok(Self { file, channels, takes_frames, is_resumed, last_step, has_new_frames: false, sink })
        };
        prepare().with_context(|| file.describe_failure("write", "to"))
    }

    /// Calls `action`, and adds the file's name to any error.
    fn with_error_context<R>(&mut self, action: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        action(self).with_context(|| self.file.describe_failure("write", "to"))
    }

    /// Returns whether all of its grids have their cells.
    pub fn has_values(&self, snapshot: Snapshot) -> bool {
        select_grids(&self.channels, snapshot).iter().all(|grid| snapshot.has_value(grid))
    }

    /// Returns the step of the next frame that a time series had after the checkpoint, and must get again.
    pub fn get_pending_step(&self) -> Option<i64> {
        let Sink::Series(series) = &self.sink else { return None };
        series.get_pending_step()
    }

    /// Adds `snapshot` as a frame, if the file takes frames.
    pub fn add_frame(&mut self, snapshot: Snapshot) -> Result<()> {
        if !self.takes_frames || !self.has_values(snapshot) {
            return Ok(());
        }
        self.with_error_context(|output| output.add_snapshot(snapshot)?.map_or(Ok(()), Staged::commit))
    }

    /// Adds the grids of `snapshot`, unless it has that step. Returns the staged file, if that is complete.
    fn add_snapshot(&mut self, snapshot: Snapshot) -> Result<Option<Staged>> {
        if self.last_step.replace(snapshot.step()) == Some(snapshot.step()) {
            return Ok(None);
        }
        self.has_new_frames = true;
        let (grids, path) =
            (select_grids(&self.channels, snapshot), || insert_step(&self.file.path, snapshot.step()));
        if let Some(subdomain) = snapshot.subdomain {
            return subdomain.write_npy(&path(), &grids);
        }
        match &mut self.sink {
            Sink::Npy => Staged::write(&path(), |file| npy_out::write(&grids, file)).map(Some),
            Sink::Tiff => Staged::write(&path(), |file| tiff_out::write(&grids, snapshot, file)).map(Some),
            Sink::Series(series) => series.add_frame(&grids, snapshot).map(|()| None),
            Sink::Images(frames) => frames.add(&grids, snapshot.step()),
        }
    }

    /// Puts a time series on the disk under its name, for a checkpoint to go with, and returns its last frame.
    pub fn publish(&mut self) -> Result<Option<FrameDigest>> {
        self.with_error_context(|output| match &mut output.sink {
            Sink::Series(series) => series.publish().map(|()| series.get_last_frame()),
            _ => Ok(None),
        })
    }

    /// Writes the frames that are still held when a run fails, beside any earlier run's file.
    /// Returns the path of the last, if there were any.
    pub fn save_partial(&mut self) -> Result<Option<PathBuf>> {
        self.with_error_context(|output| match &mut output.sink {
            Sink::Series(series) if output.has_new_frames => series.save_partial().map(Some),
            Sink::Images(frames) => frames.save_partial(),
            _ => Ok(None),
        })
    }

    /// Writes the last step and all pending frames, and only then replaces any earlier file.
    pub fn finish(outputs: &mut [Self], snapshot: Snapshot) -> Result<()> {
        let (mut staged, mut result) = (Vec::new(), Ok(()));
        for output in outputs {
            output.with_error_context(|output| {
                ensure!(output.has_values(snapshot), "an output has no value before the first step");
                staged.extend(output.add_snapshot(snapshot)?);
                match &mut output.sink {
                    Sink::Npy | Sink::Tiff => {}
                    Sink::Images(frames) => staged.extend(frames.finish()?),
                    Sink::Series(series) => match series.check_replaceable() {
                        Ok(()) => staged.extend(series.count_frames()?),
                        Err(cause) => {
                            let (path, partial_path) = (output.file.path.display(), series.save_partial()?);
                            let partial_path = partial_path.display();
                            let message =
                                format!("{path} is unchanged, and this run's series is in {partial_path}");
                            if snapshot.report.stop == Stop::Cancelled {
                                eprintln!("note: {message}: {cause}");
                            } else {
                                result = Err(cause.context(message));
                            }
                        }
                    },
                }
                // A GIF records neither steps nor values, so it cannot be continued on the same colour scale.
                if output.is_resumed && output.file.format()? == Format::Gif && output.file.path.exists() {
                    let (path, backup_path) = (output.file.path.display(), back_up(&output.file.path)?);
                    eprintln!("note: the earlier frames of {path} are now in {}", backup_path.display());
                }
                Ok(())
            })?;
        }
        staged.into_iter().try_for_each(Staged::commit).and(result)
    }
}
