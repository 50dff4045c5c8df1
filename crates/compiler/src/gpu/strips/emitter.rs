//! The loop of a strip. In each iteration, every sliding window moves down one row.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use halogrid_core::Type;
use halogrid_core::ir::Axis;

use super::bytes::ByteAccess;
use super::windows::*;
use crate::gpu::dataflow::{Dataflow, Task, TaskKind};
use crate::gpu::ir::{AddressSpace, Array, ElementKind, Expr, Intrinsic};
use crate::gpu::kernel_builder::KernelBuilder;
use crate::gpu::primitives::Leaf;
use crate::gpu::reduction::GroupReductions;

/// The form of a strip, and the variables that locate a thread's part of it.
pub struct Strip {
    pub shape: StripShape,
    pub is_bit_sliced: bool,
    pub nx: Expr,
    pub ny: Expr,
    pub lane: Expr,
    /// The thread's first column.
    pub x: Expr,
    /// Whether the thread's columns are outside the ghost zones, and so are stored.
    pub is_owner: Expr,
    /// The strip's first row.
    pub top: Expr,
    pub row_count: Expr,
}

/// Shared memory through which threads exchange columns. Its two halves alternate, so that no thread overwrites what a
/// slower one has yet to read.
struct ExchangeBuffer {
    /// What each thread writes in each iteration.
    words: Vec<(WindowCell, usize)>,
    array: Rc<Array>,
    /// The offset of the current half.
    offset: Expr,
}

struct StripEmitter<'a> {
    builder: &'a KernelBuilder<'a>,
    graph: &'a Dataflow<'a>,
    strip: &'a Strip,
    windows: Vec<SlidingWindow>,
    registers: BTreeMap<WindowCell, Expr>,
    exchange: Option<ExchangeBuffer>,
    reductions: GroupReductions<'a>,
    /// The loads and stores, if the strip is bit-sliced.
    bytes: Option<ByteAccess<'a>>,
}

/// Emits the loop that computes `graph` on `strip`. With `is_exact`, sums of floats round nothing until the end.
pub fn emit_strip(builder: &KernelBuilder, graph: &Dataflow, strip: &Strip, is_exact: bool) {
    let (shape, windows, mut registers) = (strip.shape, plan_windows(graph, strip.shape), BTreeMap::new());
    let words = list_exchanged_words(graph, &windows, shape);
    let exchange = (!words.is_empty()).then(|| {
        let space = AddressSpace::Shared(2 * words.len() * shape.lanes as usize);
        let array = builder.declare_array("exchange_buffer", space, ElementKind::Word);
        ExchangeBuffer { words, array, offset: builder.variable("exchange_offset", 0) }
    });
    let reductions =
        GroupReductions::declare(builder, &graph.accumulators(), is_exact, shape.columns as usize);
    let bytes = strip.is_bit_sliced.then(|| ByteAccess::new(builder, shape, &strip.x, &strip.nx));
    for (field, window) in windows.iter().enumerate() {
        for (&column, ages) in &window.columns {
            let (side, zero) =
                (if column < 0 { "west" } else { "east" }, Expr::from(0).cast(graph.fields[field].ty));
            let declare =
                |age| builder.variable(&format!("field{field}_{side}{}_age{age}", column.abs()), &zero);
            registers.extend(ages.clone().map(|age| ((field, column, age), declare(age))));
        }
    }
    let counter = ("iteration", -count_warmup_iterations(graph, &windows), shape.unroll);
    let emitter = StripEmitter { builder, graph, strip, windows, registers, exchange, reductions, bytes };
    let has_rows = |iteration: &Expr| iteration.lt(&strip.row_count);
    builder.for_loop(counter, has_rows, |iteration| {
        (0..shape.unroll).for_each(|row| emitter.emit_iteration(&builder.define("row", iteration + row)));
    });
    emitter.reductions.commit(builder);
}

impl StripEmitter<'_> {
    /// Emits one iteration. `row` counts from the strip's first row to the one that has a lead of 0.
    fn emit_iteration(&self, row: &Expr) {
        let Self { builder, registers, .. } = self;
        let cells = Vec::from_iter(registers);
        for column in cells.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
            column.array_windows().rev().for_each(|[(_, newer), (_, older)]| builder.assign(older, *newer));
        }
        if let Some(ExchangeBuffer { words, array, offset }) = &self.exchange {
            let lanes = self.strip.shape.lanes as usize;
            builder.assign(offset, Expr::from(words.len() * lanes) - offset);
            for (slot, (cell, word)) in words.iter().enumerate() {
                let element = array.at(offset + slot * lanes + &self.strip.lane);
                builder.assign(&element, registers[cell].word(*word));
            }
            builder.barrier();
        }
        for task in &self.graph.tasks {
            self.compute_row(task, &(&self.strip.top + row));
            task.outputs.iter().for_each(|&field| self.fetch_columns(field));
            self.sink_row(task, row);
        }
    }

    /// Lists the columns of each access to a row of `array`, and the position of that access at the offset `dx`.
    fn list_accesses(&self, array: usize, dx: i32) -> impl Iterator<Item = (Range<i32>, Expr)> {
        let cell_count = self.builder.access_bytes[array] / self.builder.arrays[array].element.bytes();
        let locate = move |first| {
            (first..first + cell_count as i32, (&self.strip.x + (dx + first)) >> cell_count.ilog2())
        };
        (0..self.strip.shape.columns as i32).step_by(cell_count).map(locate)
    }

    /// Lists the newest registers of `fields`, column by column.
    fn list_registers(&self, fields: &[usize]) -> Vec<Expr> {
        let cells = (0..self.strip.shape.columns as i32)
            .flat_map(|column| fields.iter().map(move |&field| (field, column, 0)));
        cells.map(|cell| self.registers[&cell].clone()).collect()
    }

    /// Computes the newest row of the outputs of `task`, which is row `y` plus their lead.
    fn compute_row(&self, task: &Task, y: &Expr) {
        let Self { builder, registers, strip: Strip { x, ny, .. }, .. } = self;
        let (lead, outputs) = (self.windows[task.outputs[0]].lead, self.list_registers(&task.outputs));
        match (&task.kind, &self.bytes) {
            (&TaskKind::Load(array, ..), Some(bytes)) => {
                bytes.load_row(array, &builder.define("y", builder.wrap_index(y + lead, ny)), &outputs);
            }
            (&TaskKind::Load(array, [dx, dy], _), None) => {
                let y = builder.define("y", builder.clamp_index(y + (lead + dy), ny));
                let cells = self.list_accesses(array, dx).flat_map(|(_, x)| builder.load_cells(array, x, &y));
                outputs.iter().zip(cells).for_each(|(register, cell)| builder.assign(register, cell));
            }
            (TaskKind::Stage(stage), _) => {
                let get_leaf = |column, leaf, ty| match leaf {
                    Leaf::Load(input, [dx, dy]) => {
                        let field = task.inputs[input].0;
                        registers[&(field, column as i32 + dx, self.windows[field].lead - lead - dy)].clone()
                    }
                    Leaf::Uniform(uniform) => builder.get_scalar(stage.uniforms[uniform], ty),
                    Leaf::Position(Axis::X) => x + column,
                    Leaf::Position(Axis::Y) => y + lead,
                    Leaf::Gather(table, index) => builder.gather(stage.tables[table], &index),
                };
                let values =
                    builder.emit_cells(&stage.kernel, self.strip.shape.columns as usize, get_leaf).concat();
                outputs.iter().zip(values).for_each(|(register, value)| builder.assign(register, value));
            }
            (TaskKind::ApplyBoundary(_), _) => unreachable!("the interior has no boundary"),
        }
    }

    /// Fetches the columns of `field` that neighbouring threads own. Past a strip's ends, their values are unused.
    fn fetch_columns(&self, field: usize) {
        let (column_count, lanes) = (self.strip.shape.columns as i32, self.strip.shape.lanes as usize);
        for (column, age) in self.windows[field].list_fetches(column_count) {
            let source = (field, column.rem_euclid(column_count), age);
            let lane = &((&self.strip.lane + column.div_euclid(column_count)) & (lanes - 1));
            let fetch_word = |(word, value): (usize, Expr)| match &self.exchange {
                Some(ExchangeBuffer { words, array, offset }) => {
                    let slot = words.binary_search(&(source, word)).expect("the word is exchanged");
                    array.at(offset + slot * lanes + lane)
                }
                None => Expr::intrinsic(Intrinsic::Shuffle, Type::U32, &[&value, lane]),
            };
            let words =
                Vec::from_iter(self.registers[&source].to_words().into_iter().enumerate().map(fetch_word));
            let value = Expr::from_words(self.graph.fields[field].ty, &words);
            self.builder.assign(&self.registers[&(field, column, age)], value);
        }
    }

    /// Stores and reduces a row of the outputs of `task`, if the strip owns that row.
    fn sink_row(&self, task: &Task, row: &Expr) {
        let (builder, fields) = (self.builder, &self.graph.fields);
        if !task.outputs.iter().any(|&field| fields[field].has_sinks()) {
            return;
        }
        let Strip { shape, is_owner, top, row_count, .. } = self.strip;
        let age = shape.get_sink_age(task);
        let lead = self.windows[task.outputs[0]].lead - age;
        let y = &(top + row + lead);
        builder.if_then(is_owner.and((row + lead).is_below(row_count)), || {
            // The outputs of a bit-sliced task hold the bytes of one array, so they are stored together.
            if let Some(bytes) = &self.bytes {
                let registers = self.list_registers(&task.outputs);
                return fields[task.outputs[0]]
                    .stores
                    .iter()
                    .for_each(|&it| bytes.store_row(it, y, &registers));
            }
            for &field in &task.outputs {
                let get_cells = |columns: Range<i32>| {
                    Vec::from_iter(columns.map(|column| self.registers[&(field, column, age)].clone()))
                };
                for &array in &fields[field].stores {
                    for (columns, x) in self.list_accesses(array, 0) {
                        builder.store_cells(array, x, y, &get_cells(columns));
                    }
                }
                for &accumulator in &fields[field].accumulators {
                    self.reductions.accumulate(accumulator, &get_cells(0..shape.columns as i32));
                }
            }
            self.reductions.drain_queues();
        });
    }
}
