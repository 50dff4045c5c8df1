//! An array of any element type that owns its block.

use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;

use super::Layout;
use crate::device::Block;
use crate::error::require;
use crate::{Device, ElementType, Error, Features, Halo, Result, Size, abi, limits};

pub struct Storage {
    pub(crate) device: Device,
    pub(crate) block: ManuallyDrop<Block>,
    pub(crate) layout: Layout,
    /// Whether its address has been exposed, so that its buffer cannot be swapped.
    pub(crate) pinned: AtomicBool,
    /// Whether dropping it frees its block, which otherwise goes to the pool.
    pub(crate) bypasses_pool: AtomicBool,
}

/// Takes a block of `shape` from the pool of `device`, for an array of `element` and `size`.
fn acquire_block(device: &Device, shape: abi::Shape, element: ElementType, size: Size) -> Result<Block> {
    device.pool().acquire(shape).map_err(|error| match error {
        Error::OutOfMemory(cause) => Error::OutOfMemory(format!(
            "{} cannot allocate a {size} array of {element}: {cause}; use a smaller grid",
            device.id()
        )),
        other => other,
    })
}

impl Storage {
    /// Rejects an array that the device cannot have, however much memory it has.
    pub(crate) fn check_supported(
        device: &Device,
        element: ElementType,
        size: Size,
        halo: Halo,
    ) -> Result<()> {
        size.checked()?;
        require!(
            halo.x.max(halo.y) <= limits::SIDE,
            "a halo of {halo} is past the limit of 2^30 cells a side"
        );
        if element == ElementType::F64 && !device.info().features.contains(Features::F64) {
            return Err(Error::Unsupported(format!(
                "{} has no f64; use f32, or another device",
                device.id()
            )));
        }
        Ok(())
    }

    /// Allocates an uninitialised array.
    pub(crate) fn new(device: &Device, element: ElementType, size: Size, halo: Halo) -> Result<Self> {
        Self::check_supported(device, element, size, halo)?;
        let (whole, alignment) = (halo.around(size), device.info().alignment);
        let [left, row_bytes] = [halo.x, whole.nx].map(|cells| cells * element.bytes());
        // Padding that aligns the interior pays only where it is small beside a row.
        let corner = if row_bytes >= 4 * alignment { left.next_multiple_of(alignment) - left } else { 0 };
        let shape = abi::Shape { row_bytes: corner + row_bytes, rows: whole.ny };
        let block = acquire_block(device, shape, element, size)?;
        let layout = Layout { element, size, halo, corner, pitch: block.pitch };
        Ok(Self::from_parts(device, block, layout))
    }

    /// Allocates an uninitialised array with no gap between its rows. `device` must take any pitch.
    pub(crate) fn new_dense(device: &Device, element: ElementType, size: Size) -> Result<Self> {
        Self::check_supported(device, element, size, Halo::NONE)?;
        let pitch = size.nx * element.bytes();
        let shape = abi::Shape { row_bytes: pitch.saturating_mul(size.ny), rows: 1 };
        let block = acquire_block(device, shape, element, size)?;
        Ok(Self::from_parts(device, block, Layout { element, size, halo: Halo::NONE, corner: 0, pitch }))
    }

    /// Wraps `block`, which must contain `layout`.
    pub(crate) fn from_parts(device: &Device, block: Block, layout: Layout) -> Self {
        let pinned = AtomicBool::new(block.shape.is_none());
        Self {
            device: device.clone(),
            block: ManuallyDrop::new(block),
            layout,
            pinned,
            bypasses_pool: false.into(),
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the block is taken once, here, and never used again.
        let (block, pool) = (unsafe { ManuallyDrop::take(&mut self.block) }, self.device.pool());
        if *self.bypasses_pool.get_mut() { pool.free(block) } else { pool.release(block) }
    }
}
