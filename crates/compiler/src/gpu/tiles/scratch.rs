//! Allocates the scratch memory that holds a tile's fields, and places the barriers between its tasks.

use std::ops::Range;

use halogrid_core::ir::{Axis, Footprint};

use crate::gpu::dataflow::{Dataflow, TaskKind};
use crate::gpu::ir::count_words;

/// The number of cells that a single-threaded group computes at once. Its rows are padded to a multiple of this.
pub const VECTOR_WIDTH: i32 = 16;

/// How the tile kernel divides its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TileShape {
    /// The columns and rows of a tile.
    pub cells: [u32; 2],
    /// The number of threads in a group. With 1, its loops are written for a compiler to vectorise.
    pub threads: u32,
}

impl TileShape {
    /// Returns the columns and rows of a tile together with the ghost zone `footprint`.
    pub(super) fn grow(self, footprint: Footprint) -> [i32; 2] {
        Axis::BOTH.map(|axis| self.cells[axis as usize] as i32 + footprint.along(axis).iter().sum::<i32>())
    }
}

/// The cells of a field on a tile and its ghost zone, row by row. Each word of a wide value has a plane of its own.
#[derive(Debug, Clone, Copy)]
pub struct Allocation {
    pub start: usize,
    pub footprint: Footprint,
    pub size: [i32; 2],
}

pub struct ScratchLayout {
    /// For each field, its allocation if a task reads it from scratch memory.
    pub allocations: Vec<Option<Allocation>>,
    /// For each task, whether a barrier precedes it.
    pub barriers: Vec<bool>,
    pub word_count: usize,
}

/// Returns the number of cells in a rectangle of this `size`.
pub fn count_cells(size: [i32; 2]) -> usize {
    size[0] as usize * size[1] as usize
}

impl ScratchLayout {
    pub fn new(graph: &Dataflow, shape: TileShape) -> Self {
        let (mut last_use, is_single_threaded) = (vec![None; graph.fields.len()], shape.threads == 1);
        for (index, task) in graph.tasks.iter().enumerate() {
            if is_single_threaded {
                task.outputs.iter().for_each(|&field| last_use[field] = Some(index));
            }
            task.inputs.iter().for_each(|&(field, _)| last_use[field] = Some(index));
        }
        let mut layout =
            Self { allocations: vec![None; graph.fields.len()], barriers: Vec::new(), word_count: 0 };
        // The live ranges of words, in order; and the fields that were accessed since the last barrier.
        let (mut live, mut written, mut read) = (Vec::<(Range<usize>, usize)>::new(), Vec::new(), Vec::new());
        for (index, task) in graph.tasks.iter().enumerate() {
            let needs_barrier = is_single_threaded
                || task.inputs.iter().any(|(field, _)| written.contains(field))
                || task.outputs.iter().any(|field| read.contains(field));
            if needs_barrier {
                live.retain(|&(_, field)| last_use[field] >= Some(index));
                (written, read) = Default::default();
            }
            layout.barriers.push(needs_barrier);
            read.extend(task.inputs.iter().map(|&(field, _)| field));
            // An array that is read only at `[x, y]` is read from global memory, where it is needed.
            if matches!(task.kind, TaskKind::Load(.., None)) && !is_single_threaded {
                continue;
            }
            for &field in task.outputs.iter().filter(|&&field| last_use[field].is_some()) {
                written.push(field);
                layout.allocations[field].get_or_insert_with(|| {
                    let footprint = graph.get_footprint(task);
                    let mut size = shape.grow(footprint);
                    if is_single_threaded {
                        size[0] = (size[0] + VECTOR_WIDTH - 1) & -VECTOR_WIDTH;
                    }
                    let length = count_cells(size) * count_words(graph.fields[field].ty);
                    let start = allocate_first_fit(&mut live, length, field);
                    layout.word_count = layout.word_count.max(start + length);
                    Allocation { start, footprint, size }
                });
            }
        }
        // The cells that pad a row read up to a vector past the end of their inputs.
        layout.word_count += if is_single_threaded { VECTOR_WIDTH as usize } else { 0 };
        layout
    }
}

/// Inserts `length` words for `field` in the first gap among the `live` ranges, and returns their start.
fn allocate_first_fit(live: &mut Vec<(Range<usize>, usize)>, length: usize, field: usize) -> usize {
    let get_gap_start = |index: usize| index.checked_sub(1).map_or(0, |previous| live[previous].0.end);
    let index = (0..live.len()).find(|&index| get_gap_start(index) + length <= live[index].0.start);
    let index = index.unwrap_or(live.len());
    let start = get_gap_start(index);
    live.insert(index, (start..start + length, field));
    start
}
