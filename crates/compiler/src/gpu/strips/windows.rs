//! The sliding windows of a strip: the rows of each field that a thread keeps in registers.
//!
//! In each iteration every task computes one row, which is its *lead* ahead of the row that is stored. The *age* of a
//! row is the number of iterations since it was computed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use halogrid_core::ElementType;
use halogrid_core::ir::Side;

use crate::gpu::dataflow::{Dataflow, Task, TaskKind};
use crate::gpu::interface::MAX_ACCESS_BYTES;
use crate::gpu::ir::count_words;

/// How the strip kernel divides its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StripShape {
    /// The number of columns of a thread; a power of two.
    pub columns: u32,
    /// The number of threads that share a strip.
    pub lanes: u32,
    /// Whether those threads are a subgroup. If not, they are the whole group.
    pub shuffles: bool,
    /// The number of threads in a group.
    pub threads: u32,
    /// The number of iterations by which loads precede their uses.
    pub prefetch: u32,
    /// The unroll factor of the loop over rows, which lets windows slide without register moves.
    pub unroll: u32,
    /// Whether every array's rows are aligned for a thread to access its columns at once.
    pub aligned: bool,
}

impl StripShape {
    /// Returns the number of bytes in one access to an array of `element`s.
    pub fn access_bytes(self, element: ElementType) -> usize {
        MAX_ACCESS_BYTES.min(element.bytes() * if self.aligned { self.columns as usize } else { 1 })
    }

    /// Returns the age at which the outputs of `task` are stored and reduced.
    pub(super) fn get_sink_age(self, task: &Task) -> i32 {
        if matches!(task.kind, TaskKind::Load(..)) { self.prefetch as i32 } else { 0 }
    }
}

/// One register of a window: its field, its column counted from the thread's first, and its age.
pub type WindowCell = (usize, i32, i32);

pub struct SlidingWindow {
    pub lead: i32,
    /// The ages that are kept of each column. A neighbouring thread's column is fetched at its least age.
    pub columns: BTreeMap<i32, RangeInclusive<i32>>,
}

impl SlidingWindow {
    fn include(&mut self, column: i32, ages: RangeInclusive<i32>) {
        let current = self.columns.entry(column).or_insert(ages.clone());
        *current = *current.start().min(ages.start())..=*current.end().max(ages.end());
    }

    /// Lists the columns outside `0..column_count`, each with the age at which it is fetched from its thread.
    pub fn list_fetches(&self, column_count: i32) -> impl Iterator<Item = (i32, i32)> {
        let remote = self.columns.iter().filter(move |(column, _)| !(0..column_count).contains(column));
        remote.map(|(&column, ages)| (column, *ages.start()))
    }

    /// Counts the values that live from one iteration to the next.
    pub fn count_carried(&self) -> usize {
        self.columns.values().map(|ages| (ages.end() - ages.start()) as usize).sum()
    }
}

/// Lists the field and the offset of each load of `task`.
fn list_loads(task: &Task) -> impl Iterator<Item = (usize, [i32; 2])> {
    let loads = task.as_stage().into_iter().flat_map(|stage| stage.kernel.loads());
    loads.map(|(input, offset)| (task.inputs[input].0, offset))
}

/// Computes the window of each field of `graph`, for a strip of this `shape`.
pub fn plan_windows(graph: &Dataflow, shape: StripShape) -> Vec<SlidingWindow> {
    // Through shared memory, a neighbour's columns arrive one iteration after it computed them.
    let (columns, exchange_delay) = (shape.columns as i32, i32::from(!shape.shuffles));
    let mut leads = Vec::from_iter(graph.fields.iter().map(|field| field.has_sinks().then_some(0)));
    for task in graph.tasks.iter().rev() {
        let lead = task.outputs.iter().filter_map(|&field| leads[field]).max().unwrap_or(0)
            + shape.get_sink_age(task);
        task.outputs.iter().for_each(|&field| leads[field] = Some(lead));
        for (field, [dx, dy]) in list_loads(task) {
            leads[field] = leads[field].max(Some(lead + dy + if dx == 0 { 0 } else { exchange_delay }));
        }
    }
    let mut windows = Vec::from_iter(
        leads.iter().map(|lead| SlidingWindow { lead: lead.unwrap_or(0), columns: BTreeMap::new() }),
    );
    for task in &graph.tasks {
        let lead = windows[task.outputs[0]].lead;
        for &field in &task.outputs {
            // A load that is only reduced or stored is prefetched too.
            let max_age = shape.get_sink_age(task) * i32::from(graph.fields[field].has_sinks());
            (0..columns).for_each(|column| windows[field].include(column, 0..=max_age));
        }
        for (field, [dx, dy]) in list_loads(task) {
            let age = windows[field].lead - lead - dy;
            (dx..dx + columns).for_each(|column| windows[field].include(column, age..=age));
        }
    }
    for window in &mut windows {
        for (column, age) in Vec::from_iter(window.list_fetches(columns)) {
            window.include(column.rem_euclid(columns), age..=age);
        }
    }
    windows
}

/// Counts the iterations that precede the one in which the first row is stored.
pub fn count_warmup_iterations(graph: &Dataflow, windows: &[SlidingWindow]) -> i32 {
    let fields = graph.fields.iter().zip(windows);
    fields.filter_map(|(field, window)| Some(field.footprint?[Side::Y0] + window.lead)).fold(0, i32::max)
}

/// Lists, in order, the words that a thread puts in the exchange buffer in each iteration: a cell, and a word's index.
pub fn list_exchanged_words(
    graph: &Dataflow,
    windows: &[SlidingWindow],
    shape: StripShape,
) -> Vec<(WindowCell, usize)> {
    let (mut words, columns) = (Vec::new(), shape.columns as i32);
    for (field, window) in windows.iter().enumerate().filter(|_| !shape.shuffles) {
        for (column, age) in window.list_fetches(columns) {
            let cell = (field, column.rem_euclid(columns), age);
            words.extend((0..count_words(graph.fields[field].ty)).map(|word| (cell, word)));
        }
    }
    words.sort_unstable();
    words.dedup();
    words
}
