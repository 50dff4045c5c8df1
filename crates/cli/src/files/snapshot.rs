//! What writers are told about a run.

use halogrid_core::{Report, Role, Size};

use super::{FrameDigest, Georeference, InputNodata};
use crate::grid::Grid;
use crate::ranks::Subdomain;

/// What stays the same throughout a run, and passes through its checkpoints.
#[derive(Clone, Default)]
pub struct Metadata {
    /// A checksum of the program, settings and cells that the run started from. A checkpoint of format 1 has none.
    pub run_id: Option<u32>,
    pub georeference: Georeference,
    pub nodata: InputNodata,
}

/// What a series needs to know of a resumed run.
pub struct Resumption {
    /// The last frame of each series that was being written at the checkpoint.
    pub last_frames: Vec<FrameDigest>,
    /// The step at which the run ends at the latest, if it has a limit.
    pub final_step: Option<i64>,
}

/// A run between two steps.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub size: Size,
    pub grids: &'a [Grid],
    pub report: &'a Report,
    /// Whether any step has been finished, here or before a checkpoint.
    pub has_stepped: bool,
    /// Where the grids are split among ranks, which write only .npy files.
    pub subdomain: Option<&'a Subdomain>,
    pub metadata: &'a Metadata,
}

impl Snapshot<'_> {
    /// Returns the value that `step` has next, which numbers frames.
    pub fn step(&self) -> i64 {
        self.report.next_step()
    }

    pub fn has_value(&self, grid: &Grid) -> bool {
        self.has_stepped || grid.role != Role::Output
    }

    /// Returns the georeferencing of a file of `grids`. It is the domain's, which tables do not share.
    pub fn get_georeference(&self, grids: &[&Grid]) -> Georeference {
        let is_on_domain = grids.iter().any(|grid| grid.role != Role::Table);
        if is_on_domain { self.metadata.georeference.clone() } else { Georeference::default() }
    }
}
