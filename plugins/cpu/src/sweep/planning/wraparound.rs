//! Fuses passes across a wrapped edge that other grids, or the position, do not wrap around.
//!
//! The domain is then not periodic: the rows before the first are ghost rows for one grid and the last rows for
//! another. So every line buffer gets a *wraparound buffer*, in which a tile at the top or the bottom computes the few
//! rows that it needs from the opposite end. Each of the two follows its rules, and copies its wrapped rows from the other.

use halogrid_core::ir::{Axis, Footprint, Rule};

use crate::sweep::task::TaskKind;
use crate::sweep::task_graph::TaskGraph;

impl TaskGraph<'_> {
    /// Returns whether the rows of `buffer` outside the domain come from its wraparound buffer.
    pub(in crate::sweep) fn copies_wrapped_rows(&self, buffer: usize) -> bool {
        self.is_mixed(1)
            && self.buffers[buffer].is_bounded
            && self.rules(buffer, Axis::Y)[0] == Some(Rule::Wrap)
    }

    /// Returns the group with wraparound buffers. Their loads are not listed, since they read only other tiles' borders.
    pub(super) fn with_wraparound_buffers(&self) -> Self {
        let (mut new, count, ny) = (self.clone(), self.buffers.len(), self.size[1] as i32);
        (new.tasks, new.loads) = Default::default();
        new.buffers.extend_from_within(..);
        for (index, task) in self.tasks.iter().enumerate() {
            let (inputs, outputs) = (self.inputs(index), self.outputs(index));
            new.loads.extend(matches!(task.kind, TaskKind::Load(..)).then_some(new.tasks.len()));
            for first in [0, count].into_iter().filter(|&first| first == 0 || !outputs.is_empty()) {
                let reads = inputs.iter().map(|read| (first + read.buffer, read.footprint));
                new.add_task(task.kind.clone(), reads, outputs.iter().map(|buffer| first + buffer));
            }
            for &buffer in outputs.iter().filter(|&&buffer| self.copies_wrapped_rows(buffer)) {
                for (to, from) in [(buffer, count + buffer), (count + buffer, buffer)] {
                    new.add_task(TaskKind::CopyWrapped(to, 0), [(from, Footprint::of([0, ny]))], []);
                    new.add_task(TaskKind::CopyWrapped(to, 1), [(from, Footprint::of([0, -ny]))], []);
                }
            }
        }
        new
    }
}
