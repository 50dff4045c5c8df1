//! Finds the source of each ghost cell, so that kernels need no boundary tests.

use halogrid_compiler::boundary::{Antisymmetry, Cell, Rules, fold_index};
use halogrid_core::ir::Axis;

use crate::sweep::span::Span;
use crate::sweep::task_graph::TaskGraph;

/// Consecutive columns that are copied from consecutive cells, or filled with one constant.
#[derive(Debug, Clone, Copy)]
pub(in crate::sweep) struct CopyRun {
    pub columns: Span,
    /// The source of the first column.
    pub source: Cell<u64>,
    pub antisymmetry: Option<Antisymmetry>,
}

impl CopyRun {
    pub fn new(columns: Span, source: Cell<u64>) -> Self {
        Self { columns, source, antisymmetry: None }
    }
}

/// Appends to `runs` the `columns` of `buffer`, whose array is read `dx` columns further right. The first run is
/// that of the columns which the array holds, even if it is empty.
pub(super) fn plan_runs(runs: &mut Vec<CopyRun>, graph: &TaskGraph, buffer: usize, columns: Span, dx: i32) {
    let (stored, rules) = (graph.get_stored_span(buffer, Axis::X), graph.rules(buffer, Axis::X));
    let (sources, to_columns) = (columns.expand([-dx, dx]), [dx, -dx]);
    let inside = sources.intersect(stored);
    runs.push(CopyRun::new(inside.expand(to_columns), Cell::Inside(inside.start)));
    let first_ghost_run = runs.len();
    for index in sources.split_around(stored).into_iter().flat_map(Span::indices) {
        let (folded, column) = (fold_index(index, graph.size[0], rules), index - i64::from(dx));
        let antisymmetry = Antisymmetry::of(folded, rules, graph.buffers[buffer].element.read_as());
        let is_continued = |last: &&mut CopyRun| {
            let next_source = match last.source {
                Cell::Inside(first) => Cell::Inside(first + last.columns.len() as i64),
                Cell::Halo(_) => return false,
                constant => constant,
            };
            (last.columns.end, next_source, last.antisymmetry) == (column, folded.cell, antisymmetry)
        };
        match runs[first_ghost_run..].last_mut().filter(is_continued) {
            Some(last) => last.columns.end += 1,
            None => runs.push(CopyRun { columns: Span::single(column), source: folded.cell, antisymmetry }),
        }
    }
}

/// Returns the cells of an axis of `size` that must be computed to know `indices` under `rules`. There is at least
/// one, so that the task runs and fills the ghost cells.
pub(super) fn find_required(indices: Span, size: i64, rules: Rules<u64>) -> Span {
    let sources = indices.split_outside(size).map(|ghosts| find_sources(ghosts, size, rules));
    let required = sources.into_iter().fold(indices.intersect(Span::new(0, size)), Span::hull);
    if required.is_empty() { Span::single(indices.start.clamp(0, size - 1)) } else { required }
}

/// Returns the cells of an axis of `size` that `ghosts` are copied from under `rules`.
pub(super) fn find_sources(ghosts: Span, size: i64, rules: Rules<u64>) -> Span {
    ghosts.indices().fold(Span::EMPTY, |span, index| match fold_index(index, size, rules).cell {
        Cell::Inside(cell) => span.hull(Span::single(cell)),
        Cell::Halo(_) | Cell::Constant(_) => span,
    })
}
