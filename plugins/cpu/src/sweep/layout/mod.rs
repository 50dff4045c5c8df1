//! Turns one tile into a list of jobs: infers the bounds of each task, and assigns storage to each line buffer.

pub(super) mod borders;
pub(super) mod bounds;
mod buffer_reuse;
pub(super) mod cache;
mod frames;
pub(super) mod ghost_runs;
mod job_list;
pub(super) mod jobs;
mod prefetch;
mod transfers;
pub(super) mod transposed;
