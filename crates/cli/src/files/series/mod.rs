//! A time series in NetCDF's classic format with 64-bit offsets, which every reader of NetCDF opens.
//!
//! Records are appended here, because `netcdf_writer` would hold every frame in memory. Readers
//! see only as many as the header counts, so a file that grows in place is valid at every moment.

mod grid_mapping;
mod layout;
mod lock;
mod record;
mod resume;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use layout::{Layout, RECORD_COUNT};
use lock::{lock_existing, lock_file};
pub use record::FrameDigest;

use super::Snapshot;
use super::nodata::get_default_nodata;
use super::staged::{Staged, resolve_links};
use crate::grid::Grid;

pub struct Series {
    path: PathBuf,
    layout: Layout,
    /// For each grid, the inputs' nodata value, while no valid cell of any frame has equalled it.
    nodata_values: Vec<Option<f64>>,
    /// It is locked.
    file: File,
    /// The same file, until it is renamed to `path`.
    staged: Option<Staged>,
    /// The locked file at `path` that `staged` is to replace.
    replaced: Option<File>,
    /// Whether the file at `path` has frames of this run only.
    owns_path: bool,
    /// Whether the file at `path` was created without frames, to hold the lock.
    is_placeholder: bool,
    /// The records that are written, and those of them that the header counts.
    record_count: u32,
    published_count: u32,
    last_frame: Option<FrameDigest>,
    /// The steps of the frames in `replaced` that a resumed run has yet to write again.
    pending_steps: VecDeque<i64>,
}

fn create_layout(grids: &[&Grid], nodata_values: &[Option<f64>], snapshot: Snapshot) -> Result<Layout> {
    let fill_values = grids.iter().zip(nodata_values).map(|(grid, value)| value.or(get_default_nodata(grid)));
    Layout::new(grids, &Vec::from_iter(fill_values), snapshot)
}

/// Creates a locked file that has the prefix of `layout`.
fn create_file(path: &Path, layout: &Layout) -> Result<(File, Staged)> {
    let staged = Staged::write(path, |file| Ok(file.write_all(&layout.prefix)?))?;
    lock_file(&staged.file)?;
    Ok((staged.file.try_clone()?, staged))
}

/// Appends the first `record_count` records of `source`, which has `layout`, to `destination`.
fn copy_records(mut source: &File, layout: &Layout, record_count: u32, mut destination: &File) -> Result<()> {
    source.seek(SeekFrom::Start(layout.get_record_offset(0)))?;
    destination.seek(SeekFrom::End(0))?;
    io::copy(&mut source.take(u64::from(record_count) * layout.record_bytes), &mut destination)?;
    Ok(())
}

impl Series {
    /// Creates an empty series of `grids`, and of the vars of `snapshot`.
    pub fn create(path: &Path, grids: &[&Grid], snapshot: Snapshot) -> Result<Self> {
        let nodata_values = Vec::from_iter(grids.iter().map(|grid| snapshot.metadata.nodata.get_value(grid)));
        let layout = create_layout(grids, &nodata_values, snapshot)?;
        let (file, staged) = create_file(path, &layout)?;
        Ok(Self {
            path: path.into(),
            layout,
            nodata_values,
            file,
            staged: Some(staged),
            replaced: lock_existing(path)?,
            owns_path: false,
            is_placeholder: false,
            record_count: 0,
            published_count: 0,
            last_frame: None,
            pending_steps: VecDeque::new(),
        })
    }

    pub fn get_last_frame(&self) -> Option<FrameDigest> {
        self.last_frame
    }

    /// Returns the step of the next frame that must be written again.
    pub fn get_pending_step(&self) -> Option<i64> {
        self.pending_steps.front().copied()
    }

    /// Clears the entry of `nodata_values` for each grid whose valid cells it may mask, according to `collisions`.
    /// If there is one, the records move to a new file with the changed header.
    fn clear_nodata(&mut self, grids: &[&Grid], snapshot: Snapshot, collisions: Vec<bool>) -> Result<()> {
        let values = self.nodata_values.iter_mut().zip(collisions);
        let cleared = values.filter_map(|(value, has_collision)| value.take_if(|_| has_collision));
        if cleared.count() == 0 {
            return Ok(());
        }
        let layout = create_layout(grids, &self.nodata_values, snapshot)?;
        let (file, staged) = create_file(&self.path, &layout)?;
        copy_records(&self.file, &self.layout, self.record_count, &file)?;
        self.truncate_unpublished();
        let previous = std::mem::replace(&mut self.file, file);
        if self.staged.replace(staged).is_none() {
            self.replaced = Some(previous);
        }
        self.layout = layout;
        Ok(())
    }

    pub fn add_frame(&mut self, grids: &[&Grid], snapshot: Snapshot) -> Result<()> {
        let has_capacity = self.record_count < i32::MAX as u32;
        ensure!(has_capacity, "it has as many frames as NetCDF can count; raise --every");
        if self.staged.is_none() {
            // Closing the replaced file frees its disk space.
            self.replaced = None;
        }
        let has_collision = |(grid, value): (&&Grid, &Option<f64>)| {
            Ok(value.is_some() && snapshot.metadata.nodata.masks_valid_cell(grid)?)
        };
        let collisions = grids.iter().zip(&self.nodata_values).map(has_collision).collect::<Result<_>>()?;
        self.clear_nodata(grids, snapshot, collisions)?;
        self.file.seek(SeekFrom::Start(self.layout.get_record_offset(self.record_count)))?;
        self.last_frame = Some(record::write_record(grids, snapshot.report, BufWriter::new(&self.file))?);
        self.record_count += 1;
        self.pending_steps.pop_front_if(|step| *step == snapshot.step());
        Ok(())
    }

    /// Fails if the series must not replace the file at its path.
    pub fn check_replaceable(&mut self) -> Result<()> {
        if let Some(last_step) = self.pending_steps.back() {
            bail!("it has frames up to step {last_step}, which this run did not reach");
        }
        if self.staged.is_some() && self.replaced.is_none() {
            self.replaced = lock_existing(&self.path)?;
        }
        Ok(())
    }

    /// Makes the header count every frame so far. Returns the file to commit, unless that has its name already.
    pub fn count_frames(&mut self) -> Result<Option<Staged>> {
        if self.staged.is_none() {
            // The frames must reach the disk before their count does.
            self.file.sync_data()?;
        }
        self.file.seek(SeekFrom::Start(RECORD_COUNT.start as u64))?;
        self.file.write_all(&self.record_count.to_be_bytes())?;
        (self.published_count, self.is_placeholder) = (self.record_count, false);
        if self.staged.is_none() {
            self.file.sync_data()?;
        }
        Ok(self.staged.take())
    }

    /// Puts the frames so far on the disk under the series' path, unless that would lose other frames.
    pub fn publish(&mut self) -> Result<()> {
        if self.check_replaceable().is_ok() {
            self.count_frames()?.map_or(Ok(()), Staged::commit_durably)?;
            self.owns_path = true;
        }
        Ok(())
    }

    /// Saves the frames of a run that has failed, and returns their path. It replaces no other run's frames.
    pub fn save_partial(&mut self) -> Result<PathBuf> {
        let (may_replace, mut path) = (self.owns_path, self.path.clone());
        if let Some(mut staged) = self.count_frames()? {
            if !may_replace {
                path = staged.avoid_overwrite();
            }
            staged.commit()?;
        }
        Ok(path)
    }

    /// Records that the header does not count only take disk space, so a failure to remove them does no harm.
    fn truncate_unpublished(&self) {
        if self.staged.is_none() {
            let _ = self.file.set_len(self.layout.get_record_offset(self.published_count));
        }
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        self.truncate_unpublished();
        if self.is_placeholder {
            let _ = std::fs::remove_file(resolve_links(&self.path));
        }
    }
}
