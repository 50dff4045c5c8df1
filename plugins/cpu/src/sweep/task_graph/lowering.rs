//! Lowers a pass to tasks: `begin_pass`, then its fields in order, its stages, and `end_pass`.

use halogrid_compiler::plan::{Pass, PassResult, Stage};
use halogrid_core::ElementType;
use halogrid_core::ir::{Footprint, ReduceOp};
use halogrid_sdk::interpreter::WrapMode;

use super::TaskGraph;
use crate::array_view::ArrayView;
use crate::sweep::planning::cost::{Cost, MAX_SPILL_BYTES};
use crate::sweep::task::{BoundaryCondition, LineBuffer, StageCode, TaskKind};

impl<'p> TaskGraph<'p> {
    /// Returns whether it can have `wrap_modes` with one more pass of this `cost`. A mixed axis needs the whole domain,
    /// which has to be so narrow that whole rows stay in cache, or so high that no tile reaches past both ends.
    pub fn supports(&self, wrap_modes: [WrapMode; 2], cost: &Cost, is_subdomain: bool) -> bool {
        let fits = |axis| {
            let mut total = self.cost.clone();
            total.add(cost);
            match axis {
                0 => self.size[0] as f64 <= total.max_resident_width(MAX_SPILL_BYTES),
                _ => 8 * total.radius[1] <= self.size[1],
            }
        };
        (0..2).all(|axis| wrap_modes[axis] != WrapMode::Mixed || (!is_subdomain && fits(axis)))
    }

    /// Starts a pass of this `cost`, with which the group has `wrap_modes`.
    pub fn begin_pass(&mut self, wrap_modes: [WrapMode; 2], cost: &'p Cost) {
        self.wraps = wrap_modes.map(|mode| mode != WrapMode::None);
        self.periodic = wrap_modes.map(|mode| mode == WrapMode::Periodic);
        self.cost.add(cost);
        self.passes.push((self.fields.len(), cost));
    }

    /// Returns the line buffer of `field` of the current pass.
    fn get_buffer(&self, field: usize) -> usize {
        self.get_result_buffer(PassResult { position: self.passes.len() - 1, field })
    }

    fn get_result_buffer(&self, result: PassResult) -> usize {
        self.fields[self.passes[result.position].0 + result.field]
    }

    fn record_lanes(&mut self, lanes: i64) {
        let [min, max] = self.lanes.unwrap_or([lanes; 2]);
        self.lanes = Some([min.min(lanes), max.max(lanes)]);
    }

    /// Restricts the group to the natural order of cells.
    fn require_natural_layout(&mut self) {
        self.record_lanes(0);
        self.prevents_bit_slicing = true;
    }

    fn record_planes(&mut self, stage: &Stage, code: StageCode) {
        let planes = code.general.planes.as_ref().filter(|_| code.interior.is_none());
        let Some(planes) = planes else { return self.prevents_bit_slicing = true };
        for (&(field, _), &count) in stage.inputs.iter().zip(&planes.inputs) {
            let buffer = self.get_buffer(field);
            if self.loads.iter().any(|&task| self.outputs(task) == [buffer]) {
                self.buffers[buffer].plane_count = self.buffers[buffer].plane_count.max(count);
            }
            self.prevents_bit_slicing |= self.buffers[buffer].plane_count < count;
        }
        for (&field, &count) in stage.outputs.iter().zip(&planes.outputs) {
            let buffer = self.get_buffer(field);
            self.buffers[buffer].plane_count = count;
        }
    }

    /// Gives `buffer` this `boundary`, and returns whether it could. It cannot if an earlier reader needs another.
    fn try_set_boundary(&mut self, buffer: usize, boundary: Option<BoundaryCondition>) -> bool {
        boundary.is_none_or(|boundary| *self.buffers[buffer].boundary.get_or_insert(boundary) == boundary)
    }

    /// Adds a field of this `element` type that a stage computes.
    pub fn add_computed_field(&mut self, element: ElementType) {
        let buffer = self.add_buffer(element, None);
        self.fields.push(buffer);
    }

    /// Adds a field that is the `result` of an earlier pass, with `boundary` outside the domain.
    pub fn add_fused_source(&mut self, result: PassResult, boundary: Option<BoundaryCondition>) {
        // A row outside the domain is read straight from the halo.
        if boundary.is_some_and(|boundary| boundary.halo.is_some()) {
            self.require_natural_layout();
        }
        let buffer = self.get_result_buffer(result);
        if self.try_set_boundary(buffer, boundary) {
            return self.fields.push(buffer);
        }
        let copy = self.buffers.len();
        self.buffers.push(LineBuffer { is_bounded: true, boundary, ..self.buffers[buffer] });
        self.add_task(TaskKind::Copy, [(buffer, Footprint::CENTRE)], [copy]);
        self.fields.push(copy);
    }

    /// Adds a field that is `array` at the offset `base`, with `boundary` outside the domain.
    pub fn add_array_source(
        &mut self,
        array: ArrayView,
        base: [i32; 2],
        boundary: Option<BoundaryCondition>,
    ) {
        for index in 0..self.loads.len() {
            let task = &self.tasks[self.loads[index]];
            let buffer = self.writes[task.writes.start];
            if matches!(task.kind, TaskKind::Load(other, offset) if (other, offset) == (array, base))
                && self.try_set_boundary(buffer, boundary)
            {
                return self.fields.push(buffer);
            }
        }
        let buffer = self.add_buffer(array.element, boundary);
        self.loads.push(self.tasks.len());
        self.loaded_bytes += array.element.bytes();
        self.add_task(TaskKind::Load(array, base), [], [buffer]);
        self.fields.push(buffer);
    }

    /// Adds `stage`, whose tables and uniforms are the words from `first_word` on.
    pub fn add_stage(&mut self, stage: &Stage, code: StageCode<'p>, first_word: usize) {
        let (first_field, _) = self.passes[self.passes.len() - 1];
        if stage.is_loop_invariant {
            let mut earlier = self.invariant_tasks.iter();
            if let Some(&task) = earlier.find(|&&task| self.computes_stage(task, stage, code, first_word)) {
                for (&field, write) in stage.outputs.iter().zip(self.tasks[task].writes.clone()) {
                    self.fields[first_field + field] = self.writes[write];
                }
                return self.words.truncate(first_word);
            }
            self.invariant_tasks.push(self.tasks.len());
        }
        code.all().for_each(|code| self.record_lanes(code.transposed.as_ref().map_or(0, |code| code.lanes)));
        self.record_planes(stage, code);
        let fields = std::mem::take(&mut self.fields);
        let reads = stage.inputs.iter().map(|&(field, footprint)| (fields[first_field + field], footprint));
        let writes = stage.outputs.iter().map(|&field| fields[first_field + field]);
        self.add_task(TaskKind::Stage(code, first_word..self.words.len()), reads, writes);
        self.fields = fields;
    }

    /// Returns whether `task` computes what `stage` would with `code` and the words from `first_word` on.
    fn computes_stage(&self, task: usize, stage: &Stage, code: StageCode, first_word: usize) -> bool {
        let TaskKind::Stage(task_code, words) = &self.tasks[task].kind else { return false };
        let inputs = stage.inputs.iter().map(|&(field, _)| self.get_buffer(field));
        task_code.general == code.general
            && self.words[words.clone()] == self.words[first_word..]
            && self.inputs(task).iter().map(|read| read.buffer).eq(inputs)
    }

    /// Marks the results of `pass`, which is the current one, and adds its reductions.
    pub fn end_pass(&mut self, pass: &Pass) {
        for &(field, _) in &pass.results {
            let buffer = self.get_buffer(field);
            self.buffers[buffer].is_bounded = true;
        }
        for reduction in &pass.reductions {
            self.add_reduction(reduction.field, reduction.op, None);
        }
    }

    /// Adds a point probe of the current pass's one field, as a maximum over the cell nearest to `index`.
    pub fn add_probe(&mut self, index: [i64; 2]) {
        // No stage has chosen how many planes a probed array's cells need.
        if !self.buffers[self.get_buffer(0)].is_bounded {
            self.require_natural_layout();
        }
        let cell = [0, 1].map(|axis| index[axis].clamp(0, self.size[axis] - 1));
        self.add_reduction(0, ReduceOp::Max, Some(cell));
    }

    fn add_reduction(&mut self, field: usize, op: ReduceOp, cell: Option<[i64; 2]>) {
        let buffer = self.get_buffer(field);
        self.add_task(TaskKind::Reduce(self.reductions.len(), cell), [(buffer, Footprint::CENTRE)], []);
        self.reductions.push((op, self.buffers[buffer].element.read_as()));
    }

    /// Stores `result` to `destination`. No pass may follow.
    pub fn add_store(&mut self, result: PassResult, destination: ArrayView) {
        let buffer = self.get_result_buffer(result);
        if self.loads().any(|(_, array, _)| *array == destination) {
            self.overwritten.push((buffer, destination));
        } else {
            self.stored_bytes += destination.element.bytes();
        }
        self.add_task(TaskKind::Store(destination), [(buffer, Footprint::CENTRE)], []);
    }
}
