//! A bump allocator over chunks of memory that it reuses and does not own.

use halogrid_sdk::Result;

use crate::buffer::CACHE_LINE;

/// The address and the size of a chunk.
type Chunk = (*mut u8, usize);

#[derive(Default)]
pub(super) struct Arena {
    chunks: Vec<Chunk>,
    /// The index of the current chunk, and the offset of its first free byte.
    cursor: (usize, usize),
}

impl Arena {
    /// Allocates `bytes` at the start of a cache line. If no chunk has space, `grow` gets the last one's size and adds one.
    pub fn allocate(&mut self, bytes: usize, grow: impl FnOnce(usize) -> Result<Chunk>) -> Result<*mut u8> {
        while self.chunks.get(self.cursor.0).is_some_and(|&(_, size)| self.cursor.1 + bytes > size) {
            self.cursor = (self.cursor.0 + 1, 0);
        }
        if self.cursor.0 == self.chunks.len() {
            self.chunks.push(grow(self.chunks.last().map_or(0, |&(_, size)| size))?);
        }
        let start = self.chunks[self.cursor.0].0.wrapping_add(self.cursor.1);
        self.cursor.1 += bytes.next_multiple_of(CACHE_LINE);
        Ok(start)
    }

    /// Frees every allocation.
    pub fn reset(&mut self) {
        self.cursor = (0, 0);
    }

    pub fn capacity(&self) -> usize {
        self.chunks.iter().map(|&(_, size)| size).sum()
    }
}
