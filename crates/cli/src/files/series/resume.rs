//! Continuing the series that a checkpoint's run wrote, and refusing any other.

use std::io;

use anyhow::{Context, Result, ensure};

use super::layout::Layout;
use super::lock::IN_USE;
use super::record::{read_digest, read_step, write_record};
use super::{Series, copy_records};
use crate::files::{Resumption, Snapshot};
use crate::grid::Grid;

const OTHER_RUN: &str =
    "--resume would add to it, and it was written by another run than the checkpoint; give another name";

impl Series {
    /// Starts with the frames up to `snapshot` of the series at its path. That file is appended to if it has no later
    /// frames and the same header. Otherwise it is copied, and stays until all later frames are written again.
    pub fn resume(&mut self, grids: &[&Grid], snapshot: Snapshot, resumption: &Resumption) -> Result<()> {
        let Some(earlier) = &self.replaced else {
            // A file that another run can find locked has to have its name.
            ensure!(self.staged.take().expect("the series is new").commit_new()?, IN_USE);
            (self.owns_path, self.is_placeholder) = (true, true);
            return Ok(());
        };
        let earlier = earlier.try_clone()?;
        let has_same_records = |layout: &Layout| layout.describe_record().eq(self.layout.describe_record());
        let (layout, total_count) = Layout::read(&earlier)?.filter(|(it, _)| has_same_records(it)).context(
            "--resume would add to it, and it is not a series of the same grids and vars; give another name",
        )?;
        ensure!(layout.get_run_id() == self.layout.get_run_id(), OTHER_RUN);
        let is_whole = earlier.metadata()?.len() >= layout.get_record_offset(total_count);
        ensure!(is_whole, "it is truncated; give another name");

        let mut kept_count = total_count;
        while let Some(index) = kept_count.checked_sub(1) {
            let offset = layout.get_record_offset(index);
            let step = read_step(&earlier, offset)?;
            if step <= snapshot.step() {
                let frame = read_digest(&earlier, offset, layout.record_bytes)?;
                // Runs that were resumed from one checkpoint with different params share their id, and format 1 has
                // none. So the last frame up to the checkpoint must be consistent with it.
                let is_consistent = match &resumption.last_frames {
                    saved if saved.contains(&frame) => true,
                    _ if step == snapshot.step() => {
                        frame == write_record(grids, snapshot.report, io::sink())?
                    }
                    saved => saved.iter().all(|other| other.step != step),
                };
                ensure!(is_consistent, OTHER_RUN);
                self.last_frame = Some(frame);
                break;
            }
            self.pending_steps.push_front(step);
            kept_count = index;
        }
        if let (Some(&last_step), Some(final_step)) = (self.pending_steps.back(), resumption.final_step) {
            ensure!(
                last_step <= final_step,
                "it has frames up to step {last_step}, which would be lost, since this run ends at step \
                 {final_step}; give another name, or run at least {} steps",
                last_step - snapshot.step()
            );
        }

        // A nodata value that the earlier frames were not checked against could mask valid cells.
        let has_other_fill = |name| self.layout.get_fill_value(name) != layout.get_fill_value(name);
        self.clear_nodata(grids, snapshot, grids.iter().map(|grid| has_other_fill(&grid.name)).collect())?;
        (self.record_count, self.owns_path) = (kept_count, self.pending_steps.is_empty());
        if self.owns_path && layout.prefix == self.layout.prefix {
            (self.file, self.staged, self.published_count) = (earlier, None, kept_count);
            return Ok(());
        }
        copy_records(&earlier, &layout, kept_count, &self.file)
    }
}
