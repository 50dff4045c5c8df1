//! The argument [frames](crate::frame) of one tile's stages.

use std::ops::Range;

use super::bounds::TileBounds;
use super::transposed::Transposition;
use crate::frame;
use crate::sweep::span::Area;
use crate::sweep::task::TaskKind;
use crate::sweep::task_graph::TaskGraph;

/// The words of a frame that describe its prefetches.
pub(super) type Prefetch = [u64; frame::PREFETCH_WORDS];

#[derive(Default)]
pub(in crate::sweep) struct Frames {
    pub words: Vec<u64>,
    /// The index in `words` of each stage's tables and uniforms, and their range in the group's words.
    bindings: Vec<(usize, Range<usize>)>,
    /// The most scratch memory that a kernel needs.
    pub scratch_bytes: usize,
    /// The hull of the cells that stages access.
    pub extent: Area,
    /// The values of `x` and `y` over `extent`, and their addresses once a kernel has needed them.
    coordinates: [Vec<i32>; 2],
    coordinate_words: Option<[u64; 2]>,
}

impl Frames {
    pub(super) fn reset(&mut self, extent: Area) {
        self.words.clear();
        self.bindings.clear();
        (self.scratch_bytes, self.extent, self.coordinate_words) = (0, extent, None);
    }

    /// Adds the frame of the stage `task`, and returns its range in [`Self::words`].
    pub(super) fn add(
        &mut self,
        graph: &TaskGraph,
        bounds: &TileBounds,
        task: usize,
        prefetch: Option<Prefetch>,
    ) -> Range<usize> {
        let TaskKind::Stage(code, arguments) = &graph.tasks[task].kind else { unreachable!("not a stage") };
        if code.general.uses_position && self.coordinate_words.is_none() {
            self.coordinate_words = Some([0, 1].map(|axis| self.fill_coordinates(graph, bounds, axis)));
        }
        let (first, positions) = (self.words.len(), bounds.get_positions(task));
        let aligned = positions.align_outward(code.max_lanes());
        let is_exact = graph.outputs(task).iter().any(|&it| !bounds.buffers[it].aliased.is_empty());
        self.words.extend([aligned.start as u64, if is_exact { positions.end } else { aligned.end } as u64]);
        self.words.extend(self.coordinate_words.unwrap_or_default());
        // With nothing to prefetch, a kernel requests one valid line repeatedly.
        self.words.extend(prefetch.unwrap_or([frame::to_word(graph), 0, 0]));
        let buffers = graph.inputs(task).iter().map(|read| &read.buffer).chain(graph.outputs(task));
        self.words.extend(buffers.map(|&buffer| frame::to_word(bounds.buffers[buffer].table)));
        self.bindings.extend((!arguments.is_empty()).then(|| (self.words.len(), arguments.clone())));
        self.words.extend(arguments.clone().map(|_| 0));
        first..self.words.len()
    }

    /// Tabulates the coordinate of each position along `axis`, and returns the address that position 0 would have.
    fn fill_coordinates(&mut self, graph: &TaskGraph, bounds: &TileBounds, axis: usize) -> u64 {
        let transposition = bounds.transposition.filter(|_| axis == 0);
        let positions = transposition.map_or(self.extent[axis], Transposition::positions);
        self.coordinates[axis].clear();
        // A vector of 8-byte lanes reads twice as many coordinates as it uses.
        self.coordinates[axis].extend(positions.expand([0, 16]).indices().map(|position| {
            let index = transposition.map_or(position, |it| it.to_column(position));
            (if graph.periodic[axis] { index.rem_euclid(graph.size[axis]) } else { index }) as i32
        }));
        frame::to_word(self.coordinates[axis].as_ptr().wrapping_offset(-positions.start as isize))
    }

    /// Copies the tables and uniforms from a group's `words`.
    pub fn bind_arguments(&mut self, words: &[u64]) {
        for (first, range) in &self.bindings {
            self.words[*first..][..range.len()].copy_from_slice(&words[range.clone()]);
        }
    }
}
