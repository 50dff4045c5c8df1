//! The kernel that can compute any part of any fusion group, by overlapped tiling. A group of threads computes each
//! field on one tile and its ghost zone, in shared memory, and applies the boundary rules between passes.

mod emitter;
mod loops;
mod scratch;

use emitter::TileEmitter;
use halogrid_core::ir::Axis;
use loops::Tile;
use scratch::ScratchLayout;
pub use scratch::TileShape;

use super::dataflow::Dataflow;
use super::fusion_group::FusionGroup;
use super::interface::{Buffer, KernelSource};
use super::ir::{AddressSpace, ElementKind, Expr, Fence, Statement};
use super::kernel_builder::KernelBuilder;
use super::reduction::{DeviceAccumulator, GroupReductions, allocate_storage};
use super::target::Target;
use crate::Plan;

/// The tile kernel of a fusion group.
///
/// Its geometry is the number of tiles across the domain, then the first column and row, the width and the height, in
/// tiles, of a hole that it leaves out. Groups take the other tiles row by row.
pub struct TileKernel<'a> {
    group: &'a FusionGroup,
    graph: Dataflow<'a>,
}

impl<'a> TileKernel<'a> {
    /// Analyses `group`, whose passes belong to `plan`.
    pub fn new(plan: &'a Plan, group: &'a FusionGroup) -> Self {
        Self { group, graph: Dataflow::new(plan, group, false) }
    }

    /// Returns the accumulators of the group's reductions.
    pub fn accumulators(&self) -> Vec<DeviceAccumulator> {
        self.graph.accumulators()
    }

    /// Returns the widest ghost zone of any field, in columns and rows.
    pub fn ghost_widths(&self) -> [usize; 2] {
        Axis::BOTH.map(|axis| self.graph.get_total_footprint().radius(axis))
    }

    /// Returns the number of words that hold the fields of a tile of this `shape`, and whether they fit in the shared
    /// memory of `target`.
    pub fn measure_scratch(&self, target: &Target, shape: TileShape) -> (usize, bool) {
        let word_count = ScratchLayout::new(&self.graph, shape).word_count;
        (word_count, 4 * (word_count + allocate_storage(&self.accumulators()).1) <= target.shared_bytes)
    }

    /// Generates the kernel for `target` and `shape`. With `is_exact`, sums of floats round nothing until the end.
    pub fn generate(&self, target: &Target, shape: TileShape, is_exact: bool) -> KernelSource {
        let Self { group, graph } = self;
        let builder = KernelBuilder::new(target, shape.threads, &group.arrays, group.words, |array| {
            array.element.bytes()
        });
        if group.guarded {
            builder.return_if_stopped();
        }
        let tile = locate_tile(&builder, shape, graph);
        let (word_count, is_shared) = self.measure_scratch(target, shape);
        let scratch = if is_shared {
            let space = AddressSpace::Shared(word_count);
            (word_count > 0).then(|| (builder.declare_array("scratch", space, ElementKind::Word), 0.into()))
        } else {
            let offset = builder.define("scratch_offset", &builder.group * word_count);
            Some((builder.bind(Buffer::Scratch, true), offset))
        };
        let reductions = GroupReductions::declare(&builder, &graph.accumulators(), is_exact, 1);
        let layout = ScratchLayout::new(graph, shape);
        let emitter = TileEmitter { builder: &builder, graph, tile, layout, scratch, reductions };
        for (task, &needs_barrier) in graph.tasks.iter().zip(&emitter.layout.barriers) {
            if shape.threads == 1 {
                emitter.emit_single_threaded_task(task);
                continue;
            }
            if needs_barrier {
                builder.push(Statement::Barrier(if is_shared { Fence::Shared } else { Fence::Global }));
            }
            emitter.emit_task(task);
        }
        emitter.reductions.commit(&builder);
        builder.reconverge();
        builder.finish()
    }
}

/// Maps the index of this group to its tile, skipping the hole.
fn locate_tile<'a>(builder: &'a KernelBuilder, shape: TileShape, graph: &Dataflow) -> Tile<'a> {
    let names = ["first_group", "nx", "ny", "tiles_per_row", "hole_x", "hole_y", "hole_width", "hole_height"];
    let [first_group, nx, ny, tiles_per_row, hole_x, hole_y, hole_width, hole_height] =
        &builder.define_geometry(names);
    let tile = &builder.variable("tile", first_group + &builder.group);
    let beside_count = &builder.define("tiles_beside_hole", tiles_per_row - hole_width);
    let index = &builder.define("index_from_hole", tile - hole_y * tiles_per_row);
    let skip_rows = |row_count: Expr| builder.assign(tile, tile + row_count * hole_width);
    let skipped_count = index / beside_count + (index % beside_count).ge(hole_x).to_i32();
    let skip_some = || builder.if_then(index.ge(0), || skip_rows(skipped_count));
    builder.if_else(index.ge(hole_height * beside_count), || skip_rows(hole_height.clone()), skip_some);
    let [width, height] = shape.cells;
    let x0 = builder.define("x0", tile % tiles_per_row * width);
    let y0 = builder.define("y0", tile / tiles_per_row * height);
    let clipped_size =
        [builder.define("columns", (nx - &x0).min(width)), builder.define("rows", (ny - &y0).min(height))];
    let Dataflow { periodic, seam_widths, .. } = *graph;
    let (domain_size, origin) = ([nx.clone(), ny.clone()], [x0, y0]);
    Tile { builder, shape, periodic, seam_widths, domain_size, origin, clipped_size }
}
