//! Allocates the memory of arrays.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use halogrid_sdk::{Error, Result, Shape};
use memmap2::{MmapMut, MmapRaw};
use sysinfo::System;

/// The bytes of a cache line, and of the widest vector.
pub(crate) const CACHE_LINE: usize = 64;
/// Readable bytes before and after every allocated buffer and every row of a tile, since kernels load whole vectors.
pub(crate) const GUARD_BYTES: usize = 4 * CACHE_LINE;
/// Unused bytes before and after each row of an array, unless its rows are short.
const PADDING: usize = CACHE_LINE / 2;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on, an allocation first checks that the system has the memory.
const MIN_CHECKED_BYTES: usize = 64 << 20;

/// Cache colouring: large buffers start at different offsets from their huge pages, so that the same cell of several
/// arrays does not map to one cache set.
const COLOUR_STRIDE: usize = 37 * CACHE_LINE;
const COLOUR_COUNT: usize = 32;
static NEXT_COLOUR: AtomicUsize = AtomicUsize::new(0);

/// The rows of an array.
pub struct Buffer {
    start: NonNull<u8>,
    /// The bytes of the array's rows, if they have [`PADDING`].
    padded_row_bytes: Option<usize>,
    backing: Backing,
}

enum Backing {
    Heap(Layout),
    Mapped(#[expect(dead_code, reason = "dropping it unmaps the rows")] MmapRaw),
    /// The application's memory, which has no guard bytes.
    External,
}

// SAFETY: a buffer is plain memory, and the host orders the work on it.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

/// Returns the total and the available bytes of the machine, or of the container if that has fewer.
pub(crate) fn query_system_memory() -> Option<(u64, u64)> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let limits = (system.total_memory() > 0).then(|| system.cgroup_limits())?;
    let (limit, used) = limits.map_or((u64::MAX, 0), |limits| (limits.total_memory, limits.rss));
    Some((limit.min(system.total_memory()), limit.saturating_sub(used).min(system.available_memory())))
}

/// Returns the pitch for `row_bytes`: an odd number of cache lines with space for padding, so that the cells of a
/// column map to different cache sets. Short rows are packed instead.
pub(crate) fn compute_pitch(row_bytes: usize) -> usize {
    let padded = row_bytes.saturating_add(2 * PADDING + CACHE_LINE - 1) & !(CACHE_LINE - 1);
    match row_bytes {
        ..CACHE_LINE => row_bytes.next_power_of_two(),
        CACHE_LINE..256 => row_bytes.next_multiple_of(CACHE_LINE),
        256..1024 => padded,
        _ => padded | CACHE_LINE,
    }
}

impl Buffer {
    /// Allocates the zeroed rows of `shape`, and returns them with their pitch.
    pub(crate) fn allocate_rows(shape: Shape) -> Result<(Self, usize)> {
        let pitch = compute_pitch(shape.row_bytes);
        let mut buffer = Self::new(pitch.saturating_mul(shape.rows))?;
        buffer.padded_row_bytes = (pitch - shape.row_bytes >= 2 * PADDING).then_some(shape.row_bytes);
        Ok((buffer, pitch))
    }

    /// Returns the unused bytes on each side of rows of `row_bytes`, which are none unless those are whole rows.
    pub(crate) fn get_padding(&self, row_bytes: usize) -> usize {
        if self.padded_row_bytes == Some(row_bytes) { PADDING } else { 0 }
    }

    /// Allocates `bytes` zeroed bytes that start on a cache line.
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let fail = |cause: &str| {
            Error::OutOfMemory(format!("it takes {} MiB, and {cause}", bytes.div_ceil(1 << 20)))
        };
        if bytes < HUGE_PAGE {
            let layout =
                Layout::from_size_align(bytes + 2 * GUARD_BYTES, CACHE_LINE).expect("the size is small");
            // SAFETY: the layout is not empty, and includes the guard bytes.
            let start = unsafe { NonNull::new(alloc::alloc_zeroed(layout)).map(|it| it.add(GUARD_BYTES)) };
            let start = start.ok_or_else(|| fail("the system refused"))?;
            return Ok(Self { start, padded_row_bytes: None, backing: Backing::Heap(layout) });
        }
        // The system overcommits, and would kill the process when it touched the pages.
        let memory = (bytes >= MIN_CHECKED_BYTES).then(query_system_memory).flatten();
        if let Some((_, available)) = memory.filter(|&(_, available)| available < bytes as u64) {
            return Err(fail(&format!("{} MiB are available", available >> 20)));
        }
        let offset = GUARD_BYTES + NEXT_COLOUR.fetch_add(1, Ordering::Relaxed) % COLOUR_COUNT * COLOUR_STRIDE;
        let map = MmapMut::map_anon(bytes.saturating_add(HUGE_PAGE + offset + GUARD_BYTES));
        let map = MmapRaw::from(map.map_err(|error| fail(&format!("the system refused ({error})")))?);
        let misalignment = map.as_ptr().align_offset(HUGE_PAGE);
        // Without huge pages it is only slower.
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(memmap2::Advice::HugePage, misalignment, bytes);
        // SAFETY: the map is longer than this offset, and is not null.
        let start = unsafe { NonNull::new_unchecked(map.as_mut_ptr().add(misalignment + offset)) };
        Ok(Self { start, padded_row_bytes: None, backing: Backing::Mapped(map) })
    }

    /// Wraps the application's memory at `start`.
    pub(crate) fn wrap(start: NonNull<u8>) -> Self {
        Self { start, padded_row_bytes: None, backing: Backing::External }
    }

    /// Returns whether it wraps the application's memory.
    pub(crate) fn is_external(&self) -> bool {
        matches!(self.backing, Backing::External)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: this is the allocation that `new` made.
            unsafe { alloc::dealloc(self.start().sub(GUARD_BYTES), layout) }
        }
    }
}
