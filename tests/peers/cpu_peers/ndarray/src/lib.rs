//! The steps of one program, on strips of `ndarray` views that rayon shares out.
//!
//! `with_ndarray.py` writes the program's own part, and names that file in `PROGRAM`.

use std::ffi::c_void;

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

#[allow(unused, non_camel_case_types)]
mod program {
    include!(env!("PROGRAM"));
}

use program::{FRAME, HAS_PEAK, READS, Read, WRITES, Written};

fn step(
    nx: usize,
    strips: usize,
    grids: [ArrayView2<Read>; READS],
    results: [ArrayViewMut2<Written>; WRITES],
) {
    let ny = results[0].nrows();
    let height = ny.div_ceil(strips);
    let mut parts = results.map(|result| result.into_axis_chunks_iter_mut(Axis(0), height));
    let mut work =
        Vec::from_iter((0..ny).step_by(height).map(|top| {
            (top, parts.each_mut().map(|part| part.next().expect("all results have the same rows")))
        }));
    let mut peak = 0.0;
    if HAS_PEAK {
        let peaks = work.par_iter().map(|(top, results)| program::peak(nx, *top, &grids, results));
        peak = peaks.reduce(|| 0.0, f32::max);
    }
    work.par_iter_mut().for_each(|(top, results)| program::strip(nx, *top, peak, &grids, results));
}

/// Does `calls` steps, with each of `period` lists of arrays in turn.
///
/// # Safety
/// A list has the grids that are only read, and then the results. They are distinct, have the program's
/// types, and are `ny` rows of `pitch` cells with `FRAME` more rows above and below.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repeat(
    lists: *const [*mut c_void; READS + WRITES],
    period: usize,
    calls: usize,
    [nx, ny, pitch, strips]: &[usize; 4],
) {
    // SAFETY: the caller gives `period` lists. Addresses, unlike pointers, may go to the pool's thread.
    let lists = unsafe { std::slice::from_raw_parts(lists.cast::<[usize; READS + WRITES]>(), period) };
    // Inside the pool, a step need not wake it.
    rayon::scope(|_| {
        for list in lists.iter().cycle().take(calls) {
            // SAFETY: the arrays are distinct, and have these shapes and types.
            let (grids, results) = unsafe {
                let read = |i| ArrayView2::from_shape_ptr((ny + 2 * FRAME, *pitch), list[i] as *const Read);
                let written = |i: usize| {
                    let first = (list[READS + i] as *mut Written).add(FRAME * pitch);
                    ArrayViewMut2::from_shape_ptr((*ny, *pitch), first)
                };
                (std::array::from_fn(read), std::array::from_fn(written))
            };
            step(*nx, *strips, grids, results);
        }
    });
}
