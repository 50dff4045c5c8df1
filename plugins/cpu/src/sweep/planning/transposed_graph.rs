//! Rewrites a fusion group so that its stages work on transposed rows or on bit planes.

use std::ops::Range;

use halogrid_core::ElementType;
use halogrid_core::ir::Footprint;

use crate::code::KernelCode;
use crate::sweep::task::{BoundaryCondition, LineBuffer, RowLayout, StageCode, TaskKind};
use crate::sweep::task_graph::TaskGraph;

impl<'p> TaskGraph<'p> {
    /// Returns the lane count of the stages' transposed code, if all have such code and agree on it.
    pub(in crate::sweep) fn transposed_lanes(&self) -> Option<i64> {
        self.lanes.and_then(|[min, max]| (min == max && min > 0).then_some(min))
    }

    /// Returns the group with its stages in `layout`. Rows are converted after each load, and back before each store and
    /// each reduction of bit planes.
    pub(super) fn with_layout(&self, layout: RowLayout) -> Self {
        let is_sliced = layout == RowLayout::BitSliced;
        let mut new = self.clone();
        (new.order, new.buffers, new.tasks, new.loads) = (layout, Vec::new(), Vec::new(), Vec::new());
        let converted = Vec::from_iter(self.buffers.iter().map(|buffer| new.add_converted(buffer)));
        let read_all = |buffer: usize| converted[buffer].clone().map(|it| (it, Footprint::CENTRE));
        let untranspose = |new: &mut Self, buffer: usize| {
            let natural = new.add_buffer(self.buffers[buffer].element, None);
            new.add_task(TaskKind::Untranspose, read_all(buffer), [natural]);
            natural
        };
        let (mut loaded, mut stores) = (vec![None; self.buffers.len()], Vec::new());
        for (index, task) in self.tasks.iter().enumerate() {
            let (inputs, outputs) = (self.inputs(index), self.outputs(index));
            let writes = outputs.iter().flat_map(|&buffer| converted[buffer].clone());
            match task.kind {
                TaskKind::Load(..) => {
                    let LineBuffer { element, boundary, .. } = self.buffers[outputs[0]];
                    let natural = *loaded[outputs[0]].insert(new.add_buffer(element, boundary));
                    new.loads.push(new.tasks.len());
                    new.add_task(task.kind.clone(), [], [natural]);
                    new.add_task(TaskKind::Transpose, [(natural, Footprint::CENTRE)], writes);
                }
                TaskKind::Reduce(..) => {
                    let buffer = inputs[0].buffer;
                    let natural = loaded[buffer].or_else(|| is_sliced.then(|| untranspose(&mut new, buffer)));
                    let source = natural.unwrap_or(converted[buffer].start);
                    new.add_task(task.kind.clone(), [(source, Footprint::CENTRE)], []);
                }
                TaskKind::Store(array) => {
                    let natural = untranspose(&mut new, inputs[0].buffer);
                    if let Some(at) = self.overwritten.iter().position(|&it| it == (inputs[0].buffer, array))
                    {
                        new.overwritten[at].0 = natural;
                    }
                    stores.push((array, natural));
                }
                TaskKind::Stage(StageCode { general, interior }, ref words) => {
                    let planes = general.planes.as_ref().filter(|_| is_sliced);
                    let reads = inputs.iter().enumerate().flat_map(|(input, read)| {
                        let count = planes.map_or(1, |planes| planes.inputs[input]);
                        converted[read.buffer].clone().take(count).map(|it| (it, read.footprint))
                    });
                    let variant = |code: &'p KernelCode| {
                        let variant = if is_sliced { &code.bit_sliced } else { &code.transposed };
                        variant.as_deref().expect("the selector checked that the variant exists")
                    };
                    let interior = interior.map(|(code, distance)| (variant(code), distance));
                    let code = StageCode { general: variant(general), interior };
                    new.add_task(TaskKind::Stage(code, words.clone()), reads, writes);
                }
                TaskKind::Copy => {
                    for (read, write) in read_all(inputs[0].buffer).zip(writes) {
                        new.add_task(TaskKind::Copy, [read], [write]);
                    }
                }
                _ => unreachable!("only rewriting a group adds other tasks"),
            }
        }
        for (array, buffer) in stores {
            new.add_task(TaskKind::Store(array), [(buffer, Footprint::CENTRE)], []);
        }
        new
    }

    /// Adds the buffers that replace `buffer`, one for each bit plane or else one, and returns their indices.
    fn add_converted(&mut self, buffer: &LineBuffer) -> Range<usize> {
        let first = self.buffers.len();
        if self.order == RowLayout::Transposed {
            self.buffers.push(buffer.clone());
            return first..first + 1;
        }
        for bit in 0..buffer.plane_count {
            let slice = |it: BoundaryCondition| BoundaryCondition {
                rules: it.rules.map(|bits| 0xFF * (bits >> bit & 1)),
                ..it
            };
            let boundary = buffer.boundary.filter(|_| buffer.is_bounded).map(slice);
            self.buffers.push(LineBuffer { element: ElementType::U8, boundary, plane_count: 0, ..*buffer });
        }
        first..self.buffers.len()
    }
}
