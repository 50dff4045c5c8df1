//! Chooses the length of a fusion group, its tiles and its row layout, by a cost model.

pub(super) mod cost;
mod cost_model;
pub(super) mod fusion;
pub(super) mod load_balancer;
pub(super) mod schedule;
mod tile_size;
pub(super) mod tiling;
mod transposed_graph;
pub(super) mod tuner;
mod wraparound;
