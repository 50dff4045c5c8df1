//! Rectangles of decoded samples: their type, their division of a window, and their decoding on several threads.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::Result;
use bytemuck::{Pod, cast_slice};
use halogrid_core::ndarray::{ArrayView2, ArrayView3};
use halogrid_core::{Element, ElementType, Extent, Size, TensorType};
use parking_lot::Mutex;

use crate::ensure_memory;

/// The size of a block unless a chunk is larger. It fits a core's L2 cache.
const BLOCK_CELLS: usize = 1 << 17;
/// The limit for the blocks that are decoded at once, unless one alone is larger.
const MAX_CONCURRENT_BYTES: usize = 64 << 20;
/// More threads would wait for the copy into the grid.
const MAX_THREAD_COUNT: usize = 16;
/// Covers the temporaries of a block, and is below the 32 MiB up to which glibc adapts its `mmap` threshold.
const WORKING_SET_BYTES: usize = 30 << 20;

/// Receives the blocks of a file.
pub type BlockSink<'a> = dyn Fn(Block) -> Result<()> + Sync + 'a;

/// The samples of a rectangle of cells.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// In stored coordinates.
    pub extent: Extent,
    /// The type of the samples.
    pub element: ElementType,
    bytes: &'a [u8],
    mask: Option<&'a [u8]>,
}

impl<'a> Block<'a> {
    /// Creates a block of `samples`, which are dense, by row, column and channel.
    pub(crate) fn new<V: Element>(extent: Extent, samples: &'a [V]) -> Self {
        Self { extent, element: V::TYPE, bytes: cast_slice(samples), mask: None }
    }

    pub(crate) fn with_mask(self, mask: Option<&'a [u8]>) -> Self {
        Self { mask, ..self }
    }

    /// Returns the samples by row, column and channel. `V` must be the type of `element`.
    pub fn view_samples<V: Element>(&self) -> ArrayView3<'a, V> {
        let samples = cast_slice::<_, V>(self.bytes);
        let shape = (self.extent.ny, self.extent.nx, samples.len() / self.extent.size().cells());
        ArrayView3::from_shape(shape, samples).expect("the samples fill the extent")
    }

    /// Returns the mask band, if the file has one. It is 0 where a cell has no data.
    pub fn view_mask(&self) -> Option<ArrayView2<'a, u8>> {
        let shape = self.extent.size().shape();
        self.mask.map(|mask| ArrayView2::from_shape(shape, mask).expect("the mask fills the extent"))
    }
}

/// Passes the aligned, native-endian `bytes` of samples of `stored_type` to `sink`. Types that no grid has are widened.
pub fn emit_samples(
    extent: Extent,
    stored_type: TensorType,
    bytes: &[u8],
    sink: impl FnOnce(Block) -> Result<()>,
) -> Result<()> {
    fn widen<S: Pod, V>(bytes: &[u8], convert: impl Fn(S) -> V) -> Vec<V> {
        cast_slice(bytes).iter().map(|&sample| convert(sample)).collect()
    }
    let element = match stored_type {
        TensorType::I8 => return sink(Block::new(extent, &widen::<i8, _>(bytes, i16::from))),
        TensorType::I64 => return sink(Block::new(extent, &widen(bytes, |sample: i64| sample as f64))),
        TensorType::U64 => return sink(Block::new(extent, &widen(bytes, |sample: u64| sample as f64))),
        TensorType::Bool => ElementType::U8,
        // The other types have the same discriminants.
        other => ElementType::ALL[other as usize],
    };
    sink(Block { extent, element, bytes, mask: None })
}

/// Reverses the byte order of values that are `width` bytes each.
pub fn swap_bytes(bytes: &mut [u8], width: usize) {
    fn swap<const WIDTH: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|value| value.reverse());
    }
    match width {
        1 => {}
        2 => swap::<2>(bytes),
        4 => swap::<4>(bytes),
        8 => swap::<8>(bytes),
        _ => bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse),
    }
}

/// Expands samples of 1 to 8 `bits` to a byte each. Each row of `row_samples` starts a new byte.
pub fn unpack_samples(packed: &[u8], bits: usize, row_samples: usize) -> Vec<u8> {
    let get_sample = |row: &[u8], bit: usize| {
        let pair = u16::from_be_bytes([row[bit / 8], *row.get(bit / 8 + 1).unwrap_or(&0)]);
        (pair << (bit % 8) >> (16 - bits)) as u8
    };
    let rows = packed.chunks_exact((row_samples * bits).div_ceil(8));
    rows.flat_map(|row| (0..row_samples).map(move |index| get_sample(row, index * bits))).collect()
}

/// Returns the cells that are in both extents, if there are any.
pub fn intersect_extents(a: Extent, b: Extent) -> Option<Extent> {
    let (x, y) = (a.x.max(b.x), a.y.max(b.y));
    let (right, bottom) = ((a.x + a.nx).min(b.x + b.nx), (a.y + a.ny).min(b.y + b.ny));
    (x < right && y < bottom).then(|| Extent::new(x, y, right - x, bottom - y))
}

/// A division of a window into blocks of whole chunks, so that no chunk is decoded twice.
pub struct Tiling {
    window: Extent,
    tile_size: Size,
    /// The tiles that overlap the window, counted from the file's origin.
    tiles: Extent,
}

impl Tiling {
    /// Divides `window` along the edges of tiles of `tile_size`.
    pub fn new(window: Extent, tile_size: Size) -> Self {
        let (x, y) = (window.x / tile_size.nx, window.y / tile_size.ny);
        let (right, bottom) =
            ((window.x + window.nx).div_ceil(tile_size.nx), (window.y + window.ny).div_ceil(tile_size.ny));
        Self { window, tile_size, tiles: Extent::new(x, y, right - x, bottom - y) }
    }

    /// Divides `window` into groups of chunks of `chunk_size`, each of about [`BLOCK_CELLS`].
    pub fn group_chunks(window: Extent, chunk_size: Size) -> Self {
        let chunk_count = (BLOCK_CELLS / chunk_size.nx.saturating_mul(chunk_size.ny)).max(1);
        let across = chunk_count.min((window.x + window.nx).div_ceil(chunk_size.nx));
        Self::new(window, Size::new(across * chunk_size.nx, chunk_count / across * chunk_size.ny))
    }

    /// Returns the part of the window in the tile with a row-major `index`.
    fn get_extent(&self, index: usize) -> Extent {
        let (Size { nx, ny }, tiles) = (self.tile_size, self.tiles);
        let tile = Extent::new((tiles.x + index % tiles.nx) * nx, (tiles.y + index / tiles.nx) * ny, nx, ny);
        intersect_extents(tile, self.window).expect("each tile overlaps the window")
    }

    /// Returns the parts of the window, in row-major order.
    pub fn iter_extents(&self) -> impl Iterator<Item = Extent> {
        (0..self.tiles.size().cells()).map(|index| self.get_extent(index))
    }

    /// Calls `decode` for each part of the window on several threads, each of which has a state from `create_state`.
    /// `cell_bytes` is the decoded size of a cell. Of several errors, that of the first part is returned.
    pub fn decode_in_parallel<S>(
        &self,
        cell_bytes: usize,
        create_state: impl Fn() -> Result<S> + Sync,
        decode: impl Fn(&mut S, Extent) -> Result<()> + Sync,
    ) -> Result<()> {
        let block_count = self.tiles.size().cells();
        let block_bytes = self.tile_size.nx.saturating_mul(self.tile_size.ny).saturating_mul(cell_bytes);
        let core_count = thread::available_parallelism().map_or(1, NonZero::get);
        let thread_count =
            core_count.min(block_count.min(MAX_THREAD_COUNT)).min(MAX_CONCURRENT_BYTES / block_bytes);
        if block_count > 1 {
            // Once glibc has freed an allocation of this size, it keeps the memory of smaller ones. Otherwise it
            // returns each block's buffers to the kernel, and the next block faults them in again.
            ensure_memory(WORKING_SET_BYTES)?;
        }
        let (next_index, errors) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let run_worker = || {
            let mut index = 0;
            let result = create_state().and_then(|mut state| {
                loop {
                    index = next_index.fetch_add(1, Ordering::Relaxed);
                    if index >= block_count {
                        return Ok(());
                    }
                    decode(&mut state, self.get_extent(index))?;
                }
            });
            if let Err(error) = result {
                next_index.store(block_count, Ordering::Relaxed);
                errors.lock().push((index, error));
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread_count {
                // If a thread cannot start, the others decode its blocks.
                let _ = thread::Builder::new().spawn_scoped(scope, run_worker);
            }
            run_worker();
        });
        let first_error = errors.into_inner().into_iter().min_by_key(|(index, _)| *index);
        first_error.map_or(Ok(()), |(_, error)| Err(error))
    }
}
