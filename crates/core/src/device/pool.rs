//! A device's memory pool. Grid codes ask for the same few shapes again and again, so a block is
//! reused only for exactly its shape, which keeps the provider's pitch and alignment.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::block::Block;
use super::connection::{Connection, invoke};
use crate::{Error, Result, abi};

/// The cap of a device that does not say how much memory it has.
const DEFAULT_CAP: usize = 1 << 30;
/// The maximum number of idle blocks, so that finding one stays quick.
const MAX_IDLE_BLOCKS: usize = 256;

/// How much of a device's memory is held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MemoryUsage {
    /// Bytes that arrays use.
    pub used: usize,
    /// Bytes that arrays use or the pool keeps.
    pub reserved: usize,
}

pub(crate) struct Pool {
    connection: Arc<Connection>,
    capacity: usize,
    state: Mutex<State>,
}

struct State {
    /// The oldest comes first.
    idle: VecDeque<Block>,
    usage: MemoryUsage,
    cap: usize,
}

impl State {
    /// Removes the oldest blocks until at most `cap` bytes are unused. The caller drops them,
    /// which may wait, once it has released the lock.
    #[must_use]
    fn evict(&mut self, cap: usize) -> Vec<Block> {
        let mut evicted = Vec::new();
        while (self.usage.reserved - self.usage.used > cap || self.idle.len() > MAX_IDLE_BLOCKS)
            && let Some(block) = self.idle.pop_front()
        {
            self.usage.reserved -= block.size_in_bytes();
            evicted.push(block);
        }
        evicted
    }
}

impl Pool {
    pub fn new(connection: Arc<Connection>, memory_bytes: Option<u64>) -> Self {
        let capacity = memory_bytes.and_then(|bytes| usize::try_from(bytes).ok());
        let cap = capacity.map_or(DEFAULT_CAP, |bytes| bytes / 4);
        let state = Mutex::new(State { idle: VecDeque::new(), usage: MemoryUsage::default(), cap });
        Self { connection, capacity: capacity.unwrap_or(isize::MAX as usize), state }
    }

    /// Returns an uninitialised block of `shape`, which earlier work may still be using.
    pub fn acquire(&self, shape: abi::Shape) -> Result<Block> {
        let mut state = self.state.lock();
        let index = state.idle.iter().rposition(|idle| idle.shape == Some(shape));
        if let Some(block) = index.and_then(|index| state.idle.remove(index)) {
            state.usage.used += block.size_in_bytes();
            return Ok(block);
        }
        drop(state);
        let block = match self.allocate_new(shape) {
            Err(Error::OutOfMemory(_)) => {
                self.trim();
                self.allocate_new(shape)
            }
            first => first,
        }?;
        let usage = &mut self.state.lock().usage;
        usage.used += block.size_in_bytes();
        usage.reserved += block.size_in_bytes();
        Ok(block)
    }

    fn allocate_new(&self, shape: abi::Shape) -> Result<Block> {
        let (bytes, reserved) = (shape.row_bytes.saturating_mul(shape.rows), self.usage().reserved);
        if bytes.saturating_add(reserved) > self.capacity {
            let [bytes, reserved, capacity] =
                [bytes, reserved, self.capacity].map(|bytes| bytes.div_ceil(1 << 20));
            return Err(Error::OutOfMemory(format!(
                "it takes {bytes} MiB, and {reserved} of the device's {capacity} MiB are in use"
            )));
        }
        let (connection, memory, mut pitch) = (&self.connection, self.connection.provider.memory, 0);
        // SAFETY: the device is open, and `free` accepts what `allocate` writes.
        let buffer = unsafe {
            connection
                .create(memory.free, |out| invoke!(connection, memory.allocate, shape, out, &raw mut pitch))
        }?;
        Ok(Block { buffer, pitch, pending: Mutex::default(), shape: Some(shape) })
    }

    pub fn release(&self, block: Block) {
        if block.shape.is_none() {
            return;
        }
        let mut state = self.state.lock();
        state.usage.used -= block.size_in_bytes();
        state.idle.push_back(block);
        let cap = state.cap;
        let _evicted = state.evict(cap);
        drop(state);
    }

    /// Gives `block` back to the driver.
    pub fn free(&self, block: Block) {
        let bytes = block.size_in_bytes();
        drop(block);
        let usage = &mut self.state.lock().usage;
        usage.used -= bytes;
        usage.reserved -= bytes;
    }

    pub fn trim(&self) {
        let _evicted = self.state.lock().evict(0);
    }

    pub fn set_cap(&self, cap: usize) -> usize {
        let old = std::mem::replace(&mut self.state.lock().cap, cap);
        let _evicted = self.state.lock().evict(cap);
        old
    }

    pub fn usage(&self) -> MemoryUsage {
        self.state.lock().usage
    }
}
