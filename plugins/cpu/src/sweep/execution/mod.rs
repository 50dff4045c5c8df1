//! Runs the jobs of each tile, on the thread pool.

mod bit_planes;
mod ghost_cells;
mod line_buffers;
mod parallel;
mod row_pool;
pub(super) mod store;
mod transpose;
mod wavefront;
