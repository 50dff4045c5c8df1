//! Loads and stores of a bit-sliced strip, in which a column is 32 cells of one byte each.
//!
//! They move 16 cells at once where those are aligned and inside the domain, and otherwise one at a time.

use super::windows::StripShape;
use crate::gpu::bit_sliced::CELLS_PER_WORD;
use crate::gpu::interface::MAX_ACCESS_BYTES;
use crate::gpu::ir::{Expr, LoopHint, Statement};
use crate::gpu::kernel_builder::{KernelBuilder, concatenate_bits};
use crate::gpu::target::Dialect;

/// The number of cells in one vector access.
const VECTOR_CELLS: u32 = MAX_ACCESS_BYTES as u32;

pub struct ByteAccess<'a> {
    builder: &'a KernelBuilder<'a>,
    is_aligned: bool,
    nx: Expr,
    /// For each vector of a thread's row, its first cell, and the same wrapped into the domain.
    vectors: Vec<(Expr, Expr)>,
}

impl<'a> ByteAccess<'a> {
    /// Locates the vectors of a thread whose first column is `x`, in a domain of `nx` cells.
    pub fn new(builder: &'a KernelBuilder, shape: StripShape, x: &Expr, nx: &Expr) -> Self {
        let offsets = (0..shape.columns * CELLS_PER_WORD).step_by(MAX_ACCESS_BYTES);
        let vectors = offsets.map(|offset| x * CELLS_PER_WORD + offset);
        let vectors =
            vectors.map(|x| (x.clone(), builder.define("source_x", builder.wrap_index(x, nx)))).collect();
        Self { builder, is_aligned: shape.aligned, nx: nx.clone(), vectors }
    }

    /// Accesses the vector at `x` and `y` of `array`, whose words are `registers`. If it is aligned and inside the domain,
    /// `access_vector` gets the width in bytes, the address and the registers of each access. If not, `access_cells` runs.
    fn access(
        &self,
        (array, x, y): (usize, &Expr, &Expr),
        registers: &[Expr],
        access_vector: impl Fn(usize, Expr, &[Expr]),
        access_cells: impl FnOnce(),
    ) {
        // A WGSL buffer has one element type, which must also serve the accesses to single cells.
        let bytes = if self.builder.dialect == Dialect::Wgsl { 4 } else { MAX_ACCESS_BYTES };
        let is_aligned = Expr::from(self.is_aligned).and((x & (VECTOR_CELLS - 1)).eq(0));
        let access_vectors = || {
            let first = &(self.builder.compute_address(array, x, y) >> bytes.ilog2());
            for (index, words) in registers.chunks(bytes / 4).enumerate() {
                access_vector(bytes, first + index, words);
            }
        };
        self.builder.if_else(is_aligned.and((x + VECTOR_CELLS).le(&self.nx)), access_vectors, access_cells);
    }

    /// Loads row `y` of `array` into `registers`.
    pub fn load_row(&self, array: usize, y: &Expr, registers: &[Expr]) {
        let builder = self.builder;
        for ((_, x), registers) in self.vectors.iter().zip(registers.chunks(4)) {
            let load_vector = |bytes, address, registers: &[Expr]| {
                let words = builder.load_words(array, bytes, address);
                registers.iter().zip(words).for_each(|(register, word)| builder.assign(register, word));
            };
            self.access((array, x, y), registers, load_vector, || {
                let cell_x = &builder.variable("cell_x", x);
                let load_word = |_: &Expr| {
                    registers.array_windows().for_each(|[low, high]| builder.assign(low, high));
                    let cells = [(); 4].map(|()| {
                        let cell = builder.load_cell(array, cell_x, y).to_u32();
                        builder.assign(cell_x, (cell_x + 1).eq(&self.nx).select(0, cell_x + 1));
                        cell
                    });
                    builder.assign(&registers[3], concatenate_bits(&cells, 8));
                };
                builder.push(Statement::LoopHint(LoopHint::NoUnroll));
                builder.for_range("i", 0, 4, load_word);
            });
        }
    }

    /// Stores the cells of `registers` that lie inside the domain in row `y` of `array`.
    pub fn store_row(&self, array: usize, y: &Expr, registers: &[Expr]) {
        let builder = self.builder;
        for ((x, _), words @ [a, b, c, d]) in self.vectors.iter().zip(registers.as_chunks().0) {
            let store_cell = |i: &Expr| {
                let word = i.ge(8).select(i.ge(12).select(d, c), i.ge(4).select(b, a));
                let cell = builder.define("cell", (word >> ((i & 3) * 8)) & 0xFF);
                builder.store_cells(array, x + i, y, &[cell]);
            };
            let store_vector =
                |bytes, address, words: &[Expr]| builder.store_words(array, bytes, address, words);
            self.access((array, x, y), words, store_vector, || {
                builder.push(Statement::LoopHint(LoopHint::NoUnroll));
                builder.for_range("i", 0, (&self.nx - x).min(VECTOR_CELLS), store_cell);
            });
        }
    }
}
