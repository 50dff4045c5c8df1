//! The tasks of a tile: a loop for each, over the cells where its fields are needed.

use std::rc::Rc;
use std::slice;

use halogrid_core::Type;
use halogrid_core::ir::{Footprint, Rule};

use super::loops::{Cell, RowSpan, Tile};
use super::scratch::{Allocation, ScratchLayout, VECTOR_WIDTH, count_cells};
use crate::boundary::{self, Known};
use crate::gpu::dataflow::{BoundaryCondition, Dataflow, Stage, Task, TaskKind};
use crate::gpu::ir::{Array, Expr, LoopHint, count_words};
use crate::gpu::kernel_builder::KernelBuilder;
use crate::gpu::primitives::Leaf;
use crate::gpu::reduction::{DeviceAccumulator, GroupReductions};
use crate::plan::Operation;
use crate::{Binary, Primitive};

pub struct TileEmitter<'a> {
    pub builder: &'a KernelBuilder<'a>,
    pub graph: &'a Dataflow<'a>,
    pub tile: Tile<'a>,
    pub layout: ScratchLayout,
    /// The scratch memory, unless it is empty, and the offset of this group's part.
    pub scratch: Option<(Rc<Array>, Expr)>,
    pub reductions: GroupReductions<'a>,
}

impl TileEmitter<'_> {
    /// Emits the loop of `task`. In a single-threaded group, a load covers only the cells that need its boundary rules.
    pub fn emit_task(&self, task: &Task) {
        let (builder, field, footprint) = (self.builder, task.outputs[0], self.graph.get_footprint(task));
        match task.kind {
            TaskKind::Load(_, _, None)
                if !self.graph.fields[field].has_sinks() && self.layout.allocations[field].is_none() => {}
            TaskKind::Load(array, offset, boundary) => {
                self.tile.for_each_cell(footprint, RowSpan::Outside(offset), |cell| {
                    let value = match boundary {
                        Some(boundary) => self.load_with_boundary(array, cell, offset, boundary),
                        None => builder.define("value", self.load_clamped(array, cell)),
                    };
                    self.write_results(task, cell, &[value]);
                });
            }
            TaskKind::ApplyBoundary(boundary) => self.apply_boundary(task.inputs[0].0, field, boundary),
            TaskKind::Stage(ref stage) => self.tile.for_each_cell(footprint, RowSpan::Whole, |cell| {
                self.write_results(task, cell, &self.compute_stage(task, stage, cell));
            }),
        }
    }

    /// Emits `task` for a single-threaded group. Every field has scratch memory, so that loading, computing, storing and
    /// reducing are separate loops without branches.
    pub fn emit_single_threaded_task(&self, task: &Task) {
        let Self { builder, tile, .. } = self;
        if let TaskKind::Load(array, [dx, dy], _) = task.kind {
            tile.for_each_cell(self.graph.get_footprint(task), RowSpan::Inside([dx, dy]), |cell| {
                let value =
                    builder.load_cell(array, &tile.origin[0] + &cell.local[0] + dx, &cell.global[1] + dy);
                self.write_field(task.outputs[0], cell, &value);
            });
        }
        if task.as_stage().is_some_and(reduces_angles) {
            // The call for large angles would keep the loop from being vectorised, so only a second loop has it.
            builder.large_angle_flag.replace(Some(builder.variable("has_large_angle", 0u32)));
            self.emit_task(task);
            let flag = builder.large_angle_flag.take().expect("the flag is set");
            builder.if_then(flag.ne(0), || self.emit_task(task));
        } else {
            self.emit_task(task);
        }
        if matches!(task.kind, TaskKind::ApplyBoundary(_)) {
            return;
        }
        let mut reductions = Vec::new();
        for &field in &task.outputs {
            for &array in &self.graph.fields[field].stores {
                tile.for_each_owned_cell(1, Some(LoopHint::Vectorize(VECTOR_WIDTH)), |cell| {
                    let [x, y] = &cell.global;
                    builder.store_cells(array, x, y, &[self.read_field(field, cell, [0, 0])]);
                });
            }
            reductions.extend(self.graph.fields[field].accumulators.iter().map(|&it| (field, it)));
        }
        // Queued sums of one type share a loop, as they share their code.
        let get_queue =
            |&(_, it): &(_, DeviceAccumulator)| self.reductions.is_queued(it).then_some(it.ty as u8);
        reductions.sort_by_key(get_queue);
        let batches = reductions.chunk_by(|a, b| get_queue(a).is_some() && get_queue(a) == get_queue(b));
        batches.for_each(|batch| self.reduce_tile(batch));
    }

    /// Emits a single-threaded loop that adds each field of `batch` to its accumulator. All have one chunk length.
    fn reduce_tile(&self, batch: &[(usize, DeviceAccumulator)]) {
        let step = self.reductions.get_chunk_length(batch[0].1);
        self.tile.for_each_owned_cell(step, None, |cell| {
            for &(field, accumulator) in batch {
                let terms = (0..step as i32).map(|dx| {
                    let is_owned = (&cell.local[0] + dx).lt(&self.tile.clipped_size[0]);
                    self.builder.define("v", is_owned.select(self.read_field(field, cell, [dx, 0]), 0))
                });
                self.reductions.accumulate(accumulator, &Vec::from_iter(terms));
            }
            self.reductions.drain_queues();
        });
    }

    fn get_allocation(&self, field: usize) -> Allocation {
        self.layout.allocations[field].expect("a field that is read has scratch memory")
    }

    /// Refers to the words of `field` in scratch memory, at a column and a row of the tile plus an offset.
    fn locate_words(&self, field: usize, [column, row]: &[Expr; 2], [dx, dy]: [i32; 2]) -> Vec<Expr> {
        let Allocation { start, footprint: Footprint([left, _, up, _]), size } = self.get_allocation(field);
        let (scratch, group_offset) = self.scratch.as_ref().expect("an allocation has words");
        let (cell, offset) = (group_offset + row * size[0] + column, (up + dy) * size[0] + left + dx);
        let planes = (start..).step_by(count_cells(size)).take(count_words(self.graph.fields[field].ty));
        planes.map(|plane| scratch.at(&cell + (plane as i32 + offset))).collect()
    }

    fn read_field(&self, field: usize, cell: &Cell, offset: [i32; 2]) -> Expr {
        if self.layout.allocations[field].is_some() {
            let words = self.locate_words(field, &cell.local, offset);
            return Expr::from_words(self.graph.fields[field].ty, &words);
        }
        match self.graph.tasks.iter().find(|task| task.outputs[0] == field) {
            Some(&Task { kind: TaskKind::Load(array, ..), .. }) => self.load_clamped(array, cell),
            _ => unreachable!("only a load lacks scratch memory"),
        }
    }

    fn write_field(&self, field: usize, cell: &Cell, value: &Expr) {
        for (element, word) in self.locate_words(field, &cell.local, [0, 0]).iter().zip(value.to_words()) {
            self.builder.assign(element, word);
        }
    }

    /// Loads `cell` of `array`, whose value is used only inside the domain.
    fn load_clamped(&self, array: usize, cell: &Cell) -> Expr {
        let [x, y] =
            [0, 1].map(|axis| self.builder.clamp_index(&cell.global[axis], &self.tile.domain_size[axis]));
        self.builder.load_cell(array, x, y)
    }

    /// Loads `array` at `offset` from `cell`, and applies `boundary` outside the domain.
    fn load_with_boundary(
        &self,
        array: usize,
        cell: &Cell,
        offset: [i32; 2],
        boundary: BoundaryCondition,
    ) -> Expr {
        let (builder, ty) = (self.builder, self.builder.arrays[array].element.read_as());
        let value = builder.variable("value", Expr::from(0).cast(ty));
        let position = &[0, 1].map(|axis| builder.define("source", &cell.global[axis] + offset[axis]));
        let load = |[x, y]: &[Expr; 2]| builder.load_cell(array, x, y);
        builder.if_else(
            self.tile.is_in_domain(position),
            || builder.assign(&value, load(position)),
            || builder.assign(&value, self.evaluate_boundary(boundary, ty, position, load)),
        );
        value
    }

    fn compute_stage(&self, task: &Task, stage: &Stage, cell: &Cell) -> Vec<Expr> {
        let get_leaf = |_, leaf, ty| match leaf {
            Leaf::Load(input, offset) => self.read_field(task.inputs[input].0, cell, offset),
            Leaf::Uniform(uniform) => self.builder.get_scalar(stage.uniforms[uniform], ty),
            Leaf::Position(axis) => cell.global[axis as usize].clone(),
            Leaf::Gather(table, index) => self.builder.gather(stage.tables[table], &index),
        };
        self.builder.emit_cells(&stage.kernel, 1, get_leaf).remove(0)
    }

    /// Writes the `values` of `task` to scratch memory. With several threads, also stores and reduces an owned `cell`.
    fn write_results(&self, task: &Task, cell: &Cell, values: &[Expr]) {
        let (fields, outputs) = (&self.graph.fields, task.outputs.iter().copied().zip(values));
        for (field, value) in outputs.clone().filter(|&(field, _)| self.layout.allocations[field].is_some()) {
            self.write_field(field, cell, value);
        }
        if self.builder.threads == 1 || !task.outputs.iter().any(|&field| fields[field].has_sinks()) {
            return;
        }
        let Tile { shape, origin: [x0, y0], domain_size: [nx, ny], .. } = &self.tile;
        let Cell { local: [column, row], global: [x, y] } = cell;
        let is_in_tile = column.is_below(shape.cells[0]).and(row.is_below(shape.cells[1]));
        self.builder.if_then(is_in_tile.and((x0 + column).lt(nx)).and((y0 + row).lt(ny)), || {
            for (field, value) in outputs.map(|(field, value)| (&fields[field], slice::from_ref(value))) {
                field.stores.iter().for_each(|&array| self.builder.store_cells(array, x, y, value));
                field.accumulators.iter().for_each(|&it| self.reductions.accumulate(it, value));
            }
            self.reductions.drain_queues();
        });
    }

    /// Sets the field `output` to `input` inside the domain, and to the value of `boundary` outside it.
    fn apply_boundary(&self, input: usize, output: usize, boundary: BoundaryCondition) {
        let (Self { builder, tile, .. }, ty, is_copy) = (self, self.graph.fields[output].ty, input != output);
        let (source, footprint) = (self.get_allocation(input), self.get_allocation(output).footprint);
        let fill = |cell: &Cell| {
            let read_image = |position: &[Expr; 2]| {
                let image = [0, 1].map(|axis| {
                    let (local, offset) = (&cell.local[axis], &position[axis] - &cell.global[axis]);
                    let gap = 2 * tile.seam_widths[axis];
                    let image = match boundary.rules.0[2 * axis] {
                        _ if tile.periodic[axis] => local.clone(),
                        // A wrapped image is in the neighbouring copy of the domain, one gap away.
                        Some(Rule::Wrap) if gap > 0 => local - offset.min(1).max(-1) * gap,
                        _ => local + offset,
                    };
                    builder.define("image", image)
                });
                // The image of an unused cell may lie outside the allocation. That cell reads itself instead, since
                // another thread may be writing any other ghost cell.
                let [has_column, has_row] = [0, 1]
                    .map(|axis| (&image[axis] + source.footprint.0[2 * axis]).is_below(source.size[axis]));
                let is_allocated = builder.define("is_allocated", has_column.and(has_row));
                let local = [0, 1].map(|axis| is_allocated.select(&image[axis], &cell.local[axis]));
                Expr::from_words(ty, &self.locate_words(input, &local, [0, 0]))
            };
            let fill_outside = || {
                let value = self.evaluate_boundary(boundary, ty, &cell.global, read_image);
                self.write_field(output, cell, &value);
            };
            builder.if_else(!tile.is_in_domain(&cell.global), fill_outside, || {
                if is_copy {
                    self.write_field(output, cell, &self.read_field(input, cell, [0, 0]));
                }
            });
        };
        if is_copy {
            return tile.for_each_cell(footprint, RowSpan::Whole, fill);
        }
        let Tile { shape, origin: [x0, y0], domain_size: [nx, ny], .. } = tile;
        let (Footprint([left, _, up, _]), [width, height]) = (footprint, shape.grow(footprint));
        let (x1, y1) = (x0 + (width - left), y0 + (height - up));
        let crosses_side = x0.lt(left).or(y0.lt(up)).or(x1.gt(nx)).or(y1.gt(ny));
        builder.if_then(crosses_side, || tile.for_each_cell(footprint, RowSpan::Outside([0, 0]), fill));
    }

    /// Computes the value of type `ty` that `boundary` gives a `position` outside the domain. `read_inside` reads a cell
    /// inside it.
    fn evaluate_boundary(
        &self,
        boundary: BoundaryCondition,
        ty: Type,
        position: &[Expr; 2],
        read_inside: impl Fn(&[Expr; 2]) -> Expr,
    ) -> Expr {
        let ((kernel, uniforms), builder) = (boundary::kernel(boundary.rules, ty), self.builder);
        let get_leaf = |_, leaf, ty| match (leaf, boundary.halo) {
            (Leaf::Position(axis), _) => position[axis as usize].clone(),
            (Leaf::Uniform(uniform), _) => match uniforms[uniform] {
                Known::Size(axis) => self.tile.domain_size[axis as usize].clone(),
                Known::Value(operand) => builder.get_scalar(operand, ty),
            },
            (Leaf::Gather(0, index), _) => read_inside(&index),
            (Leaf::Gather(_, index), Some(array)) => {
                let [x, y] = [0, 1].map(|axis| {
                    let halo = &builder.get_extent(array, axis);
                    builder.clamp_index(&index[axis] + halo, &self.tile.domain_size[axis] + halo * 2) - halo
                });
                builder.load_cell(array, x, y)
            }
            _ => unreachable!("a boundary kernel reads nothing else"),
        };
        builder.emit_cells(&kernel, 1, get_leaf).remove(0).remove(0)
    }
}

fn reduces_angles(stage: &Stage) -> bool {
    let mut operations = stage.kernel.instructions.iter().map(|instruction| instruction.operation);
    operations.any(|it| matches!(it, Operation::Primitive(Primitive::Binary(Binary::ReduceAngle(_), ..))))
}
