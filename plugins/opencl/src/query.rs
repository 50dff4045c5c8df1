//! Calls OpenCL's `clGet*Info` and `clGet*IDs` functions, which first report a size and then fill a buffer.

use std::ptr::null_mut;

use bytemuck::Pod;
use halogrid_sdk::Result;

/// Calls a `clGet*Info` function with all but its last three arguments, and returns the bytes of the result. It
/// needs an `unsafe` block.
macro_rules! query {
    ($function:ident($($argument:expr),*)) => {
        $crate::query::read_list(0_u8, |capacity: usize, to, length| {
            $crate::error::call!($function($($argument,)* capacity, to.cast(), length))
        })
    };
}
pub(crate) use query;

/// Returns the list that `fill` writes, given a capacity, a buffer and an output for the length. The buffer starts
/// as copies of `zero`.
pub fn read_list<T: Clone, N: Copy + Default + TryInto<usize>>(
    zero: T,
    fill: impl Fn(N, *mut T, *mut N) -> Result<()>,
) -> Result<Vec<T>> {
    let mut length = N::default();
    fill(length, null_mut(), &raw mut length)?;
    let mut list = vec![zero; length.try_into().ok().expect("a length fits in a usize")];
    fill(length, list.as_mut_ptr(), null_mut()).map(|()| list)
}

/// Decodes the result `bytes` as a string.
pub fn to_text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().into()
}

/// Decodes the value at the start of the result `bytes`, or returns zero if they are too short.
pub fn to_value<T: Pod>(bytes: Vec<u8>) -> T {
    bytes.get(..size_of::<T>()).map_or(T::zeroed(), bytemuck::pod_read_unaligned)
}
