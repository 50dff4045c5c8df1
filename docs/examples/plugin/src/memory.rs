//! Arrays. They are in host memory, so the SDK supplies the copies, streams and events.

use std::sync::atomic::AtomicU64;

use halogrid_core::{Element, Scalar, with_element};
use halogrid_sdk::{Array, Error, HostMemory, Result, Shape};

use crate::Interpreter;

/// Aligned for every type of cell, and writable through a shared reference.
pub type Rows = Vec<AtomicU64>;

// SAFETY: the vector owns the rows, and is never resized.
unsafe impl HostMemory for Interpreter {
    type Rows = Rows;

    fn rows(&self, shape: Shape) -> Result<(Rows, usize)> {
        let (mut rows, words) = (Rows::new(), shape.row_bytes.saturating_mul(shape.rows).div_ceil(8));
        rows.try_reserve_exact(words).map_err(|error| Error::OutOfMemory(error.to_string()))?;
        rows.resize_with(words, AtomicU64::default);
        Ok((rows, shape.row_bytes))
    }

    fn start(rows: &Rows) -> *mut u8 {
        rows.as_ptr().cast_mut().cast()
    }
}

/// The nearest cell to `[x, y]` in the interior or the halo.
fn address<T>(array: &Array<Rows>, [x, y]: [i32; 2]) -> *mut T {
    let nearest =
        |at: i32, n: usize, halo: usize| (at as isize).clamp(-(halo as isize), (n + halo - 1) as isize);
    let (x, y) = (nearest(x, array.size.nx, array.halo.x), nearest(y, array.size.ny, array.halo.y));
    let first = Interpreter::start(array.place.buffer).wrapping_add(array.place.offset);
    first.wrapping_offset(y * array.place.pitch as isize).cast::<T>().wrapping_offset(x)
}

pub fn read(array: &Array<Rows>, at: [i32; 2]) -> Scalar {
    // SAFETY: the cell is in the array, and the host lets nothing else write it during a run.
    let value = with_element!(array.element, T => unsafe { address::<T>(array, at).read() }.to_f64());
    Scalar::from_f64(array.element.read_as(), value)
}

/// # Safety
/// The array must be one that the run may write, and the cell in its interior.
pub unsafe fn write(array: &Array<Rows>, at: [i32; 2], value: f64) {
    // SAFETY: the caller's promise.
    with_element!(array.element, T => unsafe { address::<T>(array, at).write(<T as Element>::from_f64(value)) });
}
