//! A kernel's arguments, as the 8-byte words that machine code and the vector interpreter both read.
//!
//! | words | hold |
//! |---|---|
//! | [`START`], [`END`] | the first column, and the one past the last |
//! | [`COLUMNS`], [`ROWS`] | the address of the `i32` value of `x` for column 0, and of `y` for row 0 |
//! | [`PREFETCH_WORDS`] | the first byte to prefetch in row 0, the pitch, and the advance for each vector |
//! | one for each input, then each output | the address of row 0's entry in a table of [`Row`](crate::array_view::Row)s |
//! | [`TABLE_WORDS`] for each table | its first cell, its pitch, its last column and its last row |
//! | one for each uniform | its bits |

use halogrid_compiler::Kernel;

pub(crate) const START: usize = 0;
pub(crate) const END: usize = 1;
pub(crate) const COLUMNS: usize = 2;
pub(crate) const ROWS: usize = 3;
pub(crate) const PREFETCH: usize = 4;
pub(crate) const PREFETCH_WORDS: usize = 3;
pub(crate) const INPUTS: usize = PREFETCH + PREFETCH_WORDS;
pub(crate) const TABLE_WORDS: usize = 4;

/// The index of the first word of each part after the inputs.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub outputs: usize,
    tables: usize,
    pub uniforms: usize,
}

impl Layout {
    /// Lays out the frame of `kernel`, which lists its outputs for each of `row_count` rows.
    pub fn of(kernel: &Kernel, row_count: usize) -> Self {
        let outputs = INPUTS + kernel.inputs.len();
        let tables = outputs + kernel.outputs.len() / row_count;
        Self { outputs, tables, uniforms: tables + TABLE_WORDS * kernel.tables.len() }
    }

    pub fn get_table(self, index: usize) -> usize {
        self.tables + TABLE_WORDS * index
    }
}

pub(crate) fn to_word<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

pub(crate) fn to_pointer<T>(word: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(word as usize)
}
