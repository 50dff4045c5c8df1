//! Allocations. Each starts as poison, and lies between pages that fault.

use std::ops::Range;
use std::{ptr, slice};

use crate::machine::{Machine, current, gpu};
use crate::settings::{self, MAX_PITCH};
use crate::{ApiError, Status, give};

/// All that the vendors promise.
const ALIGNMENT: usize = 256;
/// A multiple of every page size.
const GUARD: usize = 64 << 10;
/// As a float it is huge, so that it shows in any result that it leaks into.
pub const POISON: u8 = 0x7b;

pub struct Allocation {
    pub gpu: usize,
    pub bytes: Range<usize>,
    pub pinned: bool,
    /// The pages that do not fault.
    pages: Range<usize>,
}

impl Allocation {
    fn new(bytes: usize, pinned: bool) -> Self {
        let length = bytes.next_multiple_of(GUARD);
        // SAFETY: the mapping is new, and only its middle is opened and written.
        let pages = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let mapping = libc::mmap(ptr::null_mut(), length + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let first = mapping.byte_add(GUARD);
            assert_eq!(libc::mprotect(first, length, libc::PROT_READ | libc::PROT_WRITE), 0);
            first.write_bytes(POISON, length);
            first as usize..first as usize + length
        };
        let start = pages.end - bytes.next_multiple_of(ALIGNMENT);
        Self { gpu: current(), bytes: start..start + bytes, pinned, pages }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        for slack in [self.pages.start..self.bytes.start, self.bytes.end..self.pages.end] {
            // SAFETY: it lies in the open pages.
            let slack = unsafe { slice::from_raw_parts(slack.start as *const u8, slack.len()) };
            assert!(slack == &[POISON; GUARD][..slack.len()], "a kernel wrote outside an allocation");
        }
        // SAFETY: this is the whole mapping.
        unsafe { libc::munmap((self.pages.start - GUARD) as *mut _, self.pages.len() + 2 * GUARD) };
    }
}

impl Machine {
    fn allocate(&mut self, bytes: usize, pinned: bool) -> Status<usize> {
        assert!(bytes > 0, "an allocation is not empty");
        let held: usize = self.allocations.values().map(|allocation| allocation.bytes.len()).sum();
        if held.saturating_add(bytes) > settings::free_bytes() {
            return Err(ApiError::OutOfMemory);
        }
        let allocation = Allocation::new(bytes, pinned);
        let start = allocation.bytes.start;
        self.allocations.insert(start, allocation);
        Ok(start)
    }

    /// Gives the address and the pitch.
    fn allocate_rows(&mut self, row_bytes: usize, rows: usize) -> Status<(usize, usize)> {
        let pitch = row_bytes.next_multiple_of(if settings::is_hip() { 256 } else { 512 });
        assert!(pitch <= MAX_PITCH, "a pitched allocation is no wider than the longest pitch");
        Ok((self.allocate(pitch.saturating_mul(rows), false)?, pitch))
    }

    fn free(&mut self, address: usize, pinned: bool) -> Status {
        self.finish_all()?;
        let allocation = self.allocations.remove(&address).expect("the address is that of an allocation");
        assert_eq!((allocation.pinned, allocation.gpu), (pinned, current()));
        Ok(())
    }

    /// Returns the allocation that holds an address.
    pub fn allocation(&self, address: usize) -> Status<&Allocation> {
        let below = self.allocations.range(..=address).next_back().map(|(_, allocation)| allocation);
        below.filter(|allocation| allocation.bytes.contains(&address)).ok_or(ApiError::InvalidValue)
    }
}

entries! {
    [cuMemAlloc_v2, hipMalloc](address: *mut usize, bytes: usize) {
        give(address, gpu()?.allocate(bytes, false)?)
    }
    [hipMallocPitch](address: *mut usize, pitch: *mut usize, row_bytes: usize, rows: usize) {
        (*address, *pitch) = gpu()?.allocate_rows(row_bytes, rows)?;
        Ok(())
    }
    [cuMemAllocPitch_v2](address: *mut usize, pitch: *mut usize, row_bytes: usize, rows: usize, access: u32) {
        assert!([4, 8, 16].contains(&access));
        (*address, *pitch) = gpu()?.allocate_rows(row_bytes, rows)?;
        Ok(())
    }
    [cuMemFree_v2, hipFree](address: usize) {
        gpu()?.free(address, false)
    }
    [cuMemAllocHost_v2](address: *mut usize, bytes: usize) {
        give(address, gpu()?.allocate(bytes, true)?)
    }
    [hipHostMalloc](address: *mut usize, bytes: usize, flags: u32) {
        assert_eq!(flags, 0);
        give(address, gpu()?.allocate(bytes, true)?)
    }
    [cuMemFreeHost, hipHostFree](address: usize) {
        gpu()?.free(address, true)
    }
    [cuPointerGetAttribute](value: *mut i32, which: i32, address: usize) {
        assert_eq!(which, 9, "only the device's ordinal is emulated");
        give(value, gpu()?.allocation(address)?.gpu as i32)
    }
    [hipMemGetAddressRange](start: *mut usize, bytes: *mut usize, address: usize) {
        let range = gpu()?.allocation(address)?.bytes.clone();
        (*start, *bytes) = (range.start, range.len());
        Ok(())
    }
}
