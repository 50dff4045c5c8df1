//! In-place reuse of line buffers. A stage overwrites rows that it has finished reading, which are still in L1. A
//! new row would first be fetched from L2, only to be overwritten.
//!
//! The output row starts a little before the input row, so that every store follows the last load of its address.
//! Rows thus shift from stage to stage, until their headroom is used up and a stage acquires new ones.

use halogrid_core::ir::Axis;

use super::bounds::TaskState;
use super::job_list::JobListBuilder;
use super::jobs::JobKind;
use crate::buffer::CACHE_LINE;
use crate::sweep::span::Span;
use crate::sweep::task::{BufferRead, TaskKind};

impl JobListBuilder<'_, '_> {
    /// Assigns storage to the rows of `buffer` that `task` computes, unless they alias an array.
    pub fn assign_rows(&mut self, task: usize, buffer: usize) {
        let TaskState { area: [_, rows], lead } = self.bounds.tasks[task];
        if !self.bounds.buffers[buffer].aliased.is_empty() {
            return;
        }
        let mut reused = Span::EMPTY;
        let mut reads = self.graph.inputs(task).iter().filter(|_| self.wavefront.headroom > 0);
        if let Some((read, (dead, step))) =
            reads.find_map(|it| Some((it, self.find_dead_rows(task, it, buffer)?)))
        {
            let ([above, _], input) = (read.footprint.along(Axis::Y), &mut self.bounds.buffers[read.buffer]);
            (input.reused, reused) = (dead, dead.expand([-above, above]));
            let source = input.table.wrapping_offset(-above as isize);
            self.bounds.buffers[buffer].shift = input.shift + step;
            self.add(reused, lead, JobKind::Reuse(self.bounds.buffers[buffer].table, source, step));
        }
        for rows in rows.subtract(reused) {
            self.add(rows, lead, JobKind::Acquire(self.bounds.buffers[buffer].pooled_rows()));
        }
    }

    /// Returns the rows of `read` that the stage `task` may overwrite with `output`, and the bytes by which they shift.
    fn find_dead_rows(&self, task: usize, read: &BufferRead, output: usize) -> Option<(Span, usize)> {
        let TaskKind::Stage(code, _) = &self.graph.tasks[task].kind else { return None };
        let TaskState { area: [_, rows], lead } = self.bounds.tasks[task];
        let (input, output) = (&self.bounds.buffers[read.buffer], &self.bounds.buffers[output]);
        let [[left, _], [above, _]] = Axis::BOTH.map(|axis| read.footprint.along(axis));
        let stride = code.all().try_fold(0, |max, code| Some(code.executable().stride?.max(max)))?;
        let spacing = self.bounds.transposition.map_or(1, |it| it.lanes);
        let distance =
            Span::new(0, stride + spacing * i64::from(left.max(0))).align_outward(code.max_lanes());
        let step = (distance.len() << input.size_class).next_multiple_of(CACHE_LINE);
        let dead = self.bounds.get_releasable_rows(read.buffer).intersect(rows.expand([above, -above]));
        let is_last_use = (input.last_reader, input.tail) == (Some(task), lead - i64::from(above))
            && self.graph.inputs(task).iter().filter(|other| other.buffer == read.buffer).count() == 1;
        let is_available = input.aliased.is_empty() && input.reused.is_empty() && !dead.is_empty();
        let fits = input.size_class == output.size_class && input.shift + step <= self.wavefront.headroom;
        (is_last_use && is_available && fits).then_some((dead, step))
    }
}
