//! Enqueues 2D copies. Contiguous rows use the 1D calls, which every driver runs at full speed.

use halogrid_sdk::{Place, Result, Shape};
use ocl::core::{CommandQueue, Mem};

use crate::error::enqueue;

/// Returns the length of `shape` if it is contiguous under both `pitches`.
pub fn get_contiguous_bytes(shape: Shape, pitches: [usize; 2]) -> Option<usize> {
    (shape.rows == 1 || pitches == [shape.row_bytes; 2]).then(|| shape.rows * shape.row_bytes)
}

/// Returns the origin of `place` and the region of `shape`, as the rectangular calls take them.
pub fn to_rectangle(place: Place<Mem>, shape: Shape) -> [[usize; 3]; 2] {
    [[place.offset % place.pitch, place.offset / place.pitch, 0], [shape.row_bytes, shape.rows, 1]]
}

/// Enqueues a transfer of `shape` between `place` and the rows at `host`, which are `pitch` bytes apart. `linear` and
/// `rectangular` are OpenCL's two functions for its direction. It needs an `unsafe` block.
macro_rules! enqueue_transfer {
    ($linear:ident, $rectangular:ident, $queue:ident, $place:ident, $host:ident, $pitch:ident, $shape:ident) => {{
        let (queue, buffer, blocks, host) =
            ($queue.as_ptr(), $place.buffer.as_ptr(), ffi::CL_FALSE, $host.cast());
        let [origin, region] = $crate::transfers::to_rectangle($place, $shape);
        let [origin, zero, region] = [&origin, &[0; 3], &region].map(|triple| triple.as_ptr());
        match $crate::transfers::get_contiguous_bytes($shape, [$place.pitch, $pitch]) {
            Some(bytes) => {
                $crate::error::enqueue!($linear(queue, buffer, blocks, $place.offset, bytes, host))
            }
            None => $crate::error::enqueue! {
                $rectangular(queue, buffer, blocks, origin, zero, region, $place.pitch, 0, $pitch, 0, host)
            },
        }
    }};
}
pub(crate) use enqueue_transfer;

/// Enqueues a copy of `shape` from `from` to `to`.
pub fn enqueue_copy(queue: &CommandQueue, to: Place<Mem>, from: Place<Mem>, shape: Shape) -> Result<()> {
    let (queue, source, target) = (queue.as_ptr(), from.buffer.as_ptr(), to.buffer.as_ptr());
    if let Some(bytes) = get_contiguous_bytes(shape, [to.pitch, from.pitch]) {
        // SAFETY: the handles are alive, and OpenCL checks the bounds.
        return unsafe {
            enqueue!(clEnqueueCopyBuffer(queue, source, target, from.offset, to.offset, bytes))
        };
    }
    let ([from_origin, region], [to_origin, _]) = (to_rectangle(from, shape), to_rectangle(to, shape));
    let [from_origin, to_origin, region] = [&from_origin, &to_origin, &region].map(|triple| triple.as_ptr());
    // SAFETY: as above, and each array has three numbers.
    unsafe {
        enqueue! {
            clEnqueueCopyBufferRect(queue, source, target, from_origin, to_origin, region, from.pitch, 0, to.pitch, 0)
        }
    }
}
