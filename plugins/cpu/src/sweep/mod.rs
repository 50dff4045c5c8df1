//! A sweep: one traversal of memory that computes a whole fusion group of passes (temporal blocking).
//!
//! The domain is divided into overlapped tiles. Each recomputes a ghost zone of every intermediate field, so threads
//! never wait for each other. A wavefront moves down a tile: each stage in turn computes a block of rows into a line
//! buffer, lagging just behind the stages that it reads. A row is freed after its last reader, so live rows stay in cache.
//!
//! `planning` chooses the tiles, `layout` turns each into a list of jobs, and `execution` runs them.

mod arena;
mod execution;
mod layout;
mod planning;
mod span;
mod task;
mod task_graph;

pub(crate) use layout::borders::DeferredBorders;
pub(crate) use planning::cost::Cost;
pub(crate) use planning::fusion::FusionPlanner;
pub(crate) use planning::load_balancer::LoadBalancer;
pub(crate) use planning::schedule::{CachedSchedule, ScheduleCache};
pub(crate) use planning::tiling::COLUMN_ALIGNMENT;
pub(crate) use planning::tuner::Tuner;
pub(crate) use span::{Span, subtract_area};
pub(crate) use task::{BoundaryCondition, StageCode};
pub(crate) use task_graph::TaskGraph;
