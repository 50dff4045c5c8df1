//! The nodes and edges of a fusion group's dataflow graph: tasks, and the line buffers between them.

use std::ops::Range;

use halogrid_core::ElementType;
use halogrid_core::ir::{Boundary, Footprint};

use crate::array_view::ArrayView;
use crate::code::KernelCode;

/// The cells in one byte of a bit plane.
pub(super) const CELLS_PER_BYTE: i64 = 8;

/// Defines the cells outside one version of a grid. The values of the rules are the bits of stored cells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct BoundaryCondition {
    pub rules: Boundary<u64>,
    pub halo: Option<ArrayView>,
}

/// A field, of which a tile holds a few rows at a time.
#[derive(Clone, PartialEq)]
pub(super) struct LineBuffer {
    pub element: ElementType,
    /// Whether it is computed inside the domain only, and follows `boundary` outside.
    pub is_bounded: bool,
    pub boundary: Option<BoundaryCondition>,
    /// The bit planes that its stage computes, or if it is loaded, the most that a stage reads.
    pub plane_count: usize,
}

/// The order of the cells in a line buffer's rows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum RowLayout {
    #[default]
    Natural,
    /// Dimension-lifted and transposed, with one segment of the row in each vector lane.
    Transposed,
    /// Transposed into bit planes, whose lanes are the bits of a byte.
    BitSliced,
}

#[derive(Clone, PartialEq)]
pub(super) struct BufferRead {
    pub buffer: usize,
    pub footprint: Footprint,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct StageCode<'p> {
    pub general: &'p KernelCode,
    /// Faster code, and the distance from every side of the domain at which it becomes valid.
    pub interior: Option<(&'p KernelCode, i64)>,
}

impl<'p> StageCode<'p> {
    pub(super) fn all(self) -> impl Iterator<Item = &'p KernelCode> {
        [self.general].into_iter().chain(self.interior.map(|(code, _)| code))
    }

    pub(super) fn max_lanes(self) -> i64 {
        self.all().map(|code| code.lanes).fold(1, i64::max)
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum TaskKind<'p> {
    /// Loads an array at an offset.
    Load(ArrayView, [i32; 2]),
    /// Runs a stage, whose tables and uniforms are this range of the group's words.
    Stage(StageCode<'p>, Range<usize>),
    /// Copies a buffer for a reader with another boundary condition.
    Copy,
    /// Copies the rows past one side into this buffer, from its wraparound buffer.
    CopyWrapped(usize, usize),
    /// Converts a buffer from the natural [`RowLayout`] to the group's, or back.
    Transpose,
    Untranspose,
    /// Adds a buffer to the accumulator with this index, or for a point probe only this cell of it.
    Reduce(usize, Option<[i64; 2]>),
    Store(ArrayView),
}

#[derive(Clone, PartialEq)]
pub(super) struct Task<'p> {
    pub kind: TaskKind<'p>,
    pub reads: Range<usize>,
    pub writes: Range<usize>,
}
