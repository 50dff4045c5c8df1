//! The vector interpreter of the `portable` path. It applies one operation at a time to a batch of cells, in loops that
//! Rust's compiler has vectorised for the build's target.

mod loops;

use std::fmt;
use std::ops::Range;
use std::slice::from_raw_parts_mut;

use halogrid_compiler::plan::Operation;
use halogrid_compiler::{Kernel, Primitive, evaluate};
use halogrid_core::ir::Axis;
use halogrid_core::{ElementType, Type};
use loops::{Loop, Vectorizer, convert, gather, narrow, to_byte_gate, widen};
use rustc_hash::FxHashMap;

use crate::array_view::Row;
use crate::frame::{self, to_pointer};

/// The cells of a batch: enough to amortise the dispatch of an operation, and few enough to stay in L1.
const BATCH_LENGTH: usize = 256;
const SLOT_BYTES: usize = BATCH_LENGTH * size_of::<f64>();

/// Returns whether `kernel` is logic gates on bytes, as a bit-sliced one is. Its batches then hold bytes.
fn is_circuit(kernel: &Kernel) -> bool {
    let is_leaf = |it| matches!(it, Operation::Load(..) | Operation::Primitive(Primitive::Const(_)));
    let mut operations = kernel.instructions.iter().map(|it| it.operation);
    kernel.lane_bytes() == 1 && operations.all(|it| is_leaf(it) || to_byte_gate(it).is_some())
}

/// Where an operand or a result is.
#[derive(Clone, Copy, PartialEq)]
enum Location {
    /// This slot of scratch memory.
    Slot(usize),
    /// The rows of this word of the frame, at this offset, with cells of this many bytes.
    Row(usize, [i32; 2], usize),
    /// The values of `x`.
    Columns,
    /// The frame itself, from this word on.
    Frame(usize),
}

/// A value that is the same along a row.
enum Splat {
    Const(u64),
    Word(usize),
    RowIndex,
}

#[derive(Default)]
pub(crate) struct VectorInterpreter {
    /// Each with its type and its slot.
    splats: Vec<(Splat, Type, usize)>,
    /// Each with its result and its operands.
    loops: Vec<(Loop, Location, [Location; 3])>,
    slot_count: usize,
    free_slots: Vec<usize>,
}

impl VectorInterpreter {
    pub fn new(kernel: &Kernel) -> Self {
        let (mut this, layout) = (Self::default(), frame::Layout::of(kernel, 1));
        let (mut use_counts, mut locations, is_circuit) = (kernel.uses(), Vec::new(), is_circuit(kernel));
        let output_row =
            |index: usize| Location::Row(layout.outputs + index, [0, 0], kernel.outputs[index].1.bytes());
        // A value that needs no narrowing is computed straight into an output's row.
        let mut direct = FxHashMap::from_iter(kernel.outputs.iter().copied().zip((0..).map(output_row)));
        for (index, instruction) in kernel.instructions.iter().enumerate() {
            let mut splat = |splat| {
                // It is filled once, so its slot is neither a reused one nor ever freed.
                this.splats.push((splat, instruction.ty, this.slot_count));
                use_counts[index] += 1;
                this.slot_count += 1;
                Location::Slot(this.slot_count - 1)
            };
            let location = match instruction.operation {
                Operation::Primitive(Primitive::Const(bits)) => {
                    splat(Splat::Const(if is_circuit { bits * 0x0101_0101 } else { bits }))
                }
                Operation::Uniform(uniform) => splat(Splat::Word(layout.uniforms + uniform)),
                Operation::Position(Axis::Y) => splat(Splat::RowIndex),
                Operation::Position(Axis::X) => Location::Columns,
                Operation::Load(input, offset) => {
                    let cells = Location::Row(frame::INPUTS + input, offset, kernel.inputs[input].bytes());
                    let conversion = widen(kernel.inputs[input]).filter(|_| !is_circuit);
                    conversion.map_or(cells, |conversion| this.add_loop(conversion, None, [cells; 3]))
                }
                Operation::Slide(..) => unreachable!("the plan has no sliding windows"),
                Operation::Gather(table, [x, y]) => {
                    let operands = [locations[x], locations[y], Location::Frame(layout.get_table(table))];
                    this.add_loop(gather(kernel.tables[table]), None, operands)
                }
                Operation::Primitive(primitive) => {
                    let types = primitive.map(|operand| kernel.instructions[operand].ty);
                    let (body, element) = match to_byte_gate(instruction.operation).filter(|_| is_circuit) {
                        Some(gate) => (gate, ElementType::U8),
                        None => {
                            (evaluate::visit(types, instruction.ty, Vectorizer), instruction.ty.element())
                        }
                    };
                    let operands = Vec::from_iter(primitive.operands().map(|operand| locations[operand]));
                    let operands = std::array::from_fn(|at| *operands.get(at).unwrap_or(&operands[0]));
                    this.add_loop(body, direct.remove(&(index, element)), operands)
                }
            };
            locations.push(location);
            for operand in instruction.operation.operands() {
                use_counts[operand] -= 1;
                if let (0, Location::Slot(slot)) = (use_counts[operand], locations[operand]) {
                    this.free_slots.push(slot);
                }
            }
        }
        for (index, &(value, element)) in kernel.outputs.iter().enumerate() {
            if locations[value] != output_row(index) {
                let store = if is_circuit { convert(|byte: u8| byte) } else { narrow(element) };
                this.add_loop(store, Some(output_row(index)), [locations[value]; 3]);
            }
        }
        this
    }

    /// Appends `body` on `operands`, and returns where it writes: to `result`, or else to a free slot.
    fn add_loop(&mut self, body: Loop, result: Option<Location>, operands: [Location; 3]) -> Location {
        let result = result.or_else(|| self.free_slots.pop().map(Location::Slot)).unwrap_or_else(|| {
            self.slot_count += 1;
            Location::Slot(self.slot_count - 1)
        });
        self.loops.push((body, result, operands));
        result
    }

    pub fn scratch_bytes(&self) -> usize {
        self.slot_count * SLOT_BYTES
    }

    /// Computes `rows` with the frame `words`.
    ///
    /// # Safety
    /// As for [`Executable::call`](crate::code::Executable::call).
    pub unsafe fn call(&self, words: &[u64], rows: Range<i64>, scratch: *mut u8) {
        let (start, end) = (words[frame::START] as isize, words[frame::END] as isize);
        let max_count = BATCH_LENGTH.min((end - start) as usize);
        for y in rows.start as isize..rows.end as isize {
            // SAFETY: guaranteed by the caller, and every slot is written with its type before it is read.
            unsafe {
                for (splat, ty, slot) in &self.splats {
                    let bits = match *splat {
                        Splat::RowIndex => {
                            to_pointer::<u32>(words[frame::ROWS]).wrapping_offset(y).read().into()
                        }
                        _ if y != rows.start as isize => continue,
                        Splat::Const(bits) => bits,
                        Splat::Word(word) => words[word],
                    };
                    let slot = scratch.add(slot * SLOT_BYTES);
                    match ty {
                        Type::F64 => from_raw_parts_mut(slot.cast(), max_count).fill(bits),
                        _ => from_raw_parts_mut(slot.cast(), max_count).fill(bits as u32),
                    }
                }
                for x in (start..end).step_by(BATCH_LENGTH) {
                    let resolve = |location| match location {
                        Location::Slot(slot) => scratch.add(slot * SLOT_BYTES),
                        Location::Columns => to_pointer::<u8>(words[frame::COLUMNS]).wrapping_offset(4 * x),
                        Location::Frame(word) => words.as_ptr().add(word).cast_mut().cast(),
                        Location::Row(word, [dx, dy], bytes) => {
                            let row = to_pointer::<Row>(words[word]).wrapping_offset(y + dy as isize).read();
                            row.wrapping_offset((x + dx as isize) * bytes as isize)
                        }
                    };
                    for (body, result, operands) in &self.loops {
                        body(resolve(*result), operands.map(resolve), BATCH_LENGTH.min((end - x) as usize));
                    }
                }
            }
        }
    }
}

impl fmt::Display for VectorInterpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (loops, slots) = (self.loops.len(), self.slot_count);
        write!(f, "{loops} loops over {slots} slots of {BATCH_LENGTH} cells, on the vector interpreter")
    }
}
