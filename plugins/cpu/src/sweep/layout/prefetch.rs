//! Software prefetching: assigns to each kernel the cache lines that later jobs will load or overwrite.
//!
//! A group accesses memory in bursts too short for the hardware prefetcher, and a core drops a burst of prefetches.
//! So kernels issue them, one line for each iteration of their loops, and into L2, since L1 gains nothing. The last
//! stages do so, because in a long group the rows of the others would evict the lines again.

use super::bounds::TaskState;
use super::frames::Prefetch;
use super::job_list::JobListBuilder;
use crate::array_view::ArrayView;
use crate::buffer::CACHE_LINE;
use crate::frame;
use crate::sweep::span::Span;
use crate::sweep::task::TaskKind;

impl JobListBuilder<'_, '_> {
    /// Lists the arrays that are accessed between the last stage and the next iteration's first, each with its task and
    /// its offset from that task's current cells. Non-temporal stores need no prefetch.
    fn list_upcoming_accesses(&self) -> impl Iterator<Item = (usize, &ArrayView, [i64; 2])> {
        let advance = |[dx, dy]: [i32; 2]| [dx.into(), self.wavefront.block_rows + i64::from(dy)];
        let loads = self.graph.loads().map(move |(task, array, offset)| (task, array, advance(offset)));
        let stores = self.graph.stores().filter(|&(task, array)| {
            let state = &self.bounds.buffers[self.graph.inputs(task)[0].buffer];
            let is_untransposed = self.graph.tasks[state.writer].kind == TaskKind::Untranspose;
            (is_untransposed && !state.aliased.is_empty()) || self.find_last_use(array).is_some()
        });
        loads.chain(stores.map(|(task, array)| (task, array, [0; 2])))
    }

    /// Returns the prefetches of each task, or nothing if the arrays fit the cache.
    pub fn plan_prefetches(&self) -> Vec<Option<Prefetch>> {
        if !self.wavefront.exceeds_cache {
            return Vec::new();
        }
        let (tasks, mut prefetches) = (&self.bounds.tasks, vec![None; self.graph.tasks.len()]);
        let mut stages = (0..tasks.len()).rev().filter_map(|task| match self.graph.tasks[task].kind {
            TaskKind::Stage(code, _) if !tasks[task].area[1].is_empty() => Some((task, code.general)),
            _ => None,
        });
        for (task, array, [dx, dy]) in self.list_upcoming_accesses() {
            let TaskState { area: [columns, rows], lead } = tasks[task];
            let columns = columns.intersect(Span::new(0, array.size[0]));
            if columns.is_empty() || rows.is_empty() {
                continue;
            }
            let bytes = columns.len() * array.element.bytes();
            // Whole rows are contiguous, so one stage can prefetch several short ones.
            let is_contiguous =
                columns.len() as i64 == array.size[0] && array.pitch <= bytes + 2 * CACHE_LINE;
            // Of the rows that a kernel computes at once, those that other stages prefetch.
            let mut assigned_rows = 0;
            for (stage, code) in stages.by_ref() {
                let iterations = self.bounds.get_positions(stage).len().div_ceil(code.lanes as usize);
                let max_rows = if is_contiguous { code.executable().row_count as usize } else { 1 };
                let row_count = (iterations * CACHE_LINE / bytes).clamp(1, max_rows);
                let first = array.cell(columns.start + dx, lead - tasks[stage].lead + assigned_rows + dy);
                let step = ((row_count - 1) * array.pitch + bytes).div_ceil(iterations);
                let step = step.min(CACHE_LINE + CACHE_LINE / 16);
                prefetches[stage] = Some([frame::to_word(first), array.pitch as u64, step as u64]);
                assigned_rows += row_count as i64;
                if assigned_rows >= code.executable().row_count {
                    break;
                }
            }
        }
        prefetches
    }
}
