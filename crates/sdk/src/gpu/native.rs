//! Compiles and launches user-written kernels on any [`Gpu`].
//!
//! OpenCL and WGSL cannot offset a buffer, so in every language an array is its whole buffer, then
//! its origin and its pitch in cells.

use super::{Argument, Arithmetic, Dialect, Gpu, Launch, Target};
use crate::{Array, Error, Result};

/// A user's argument, before an array is expanded into driver arguments.
pub(crate) enum NativeArgument<'a, B> {
    Read(Array<'a, B>),
    Write(Array<'a, B>),
    Value(&'a [u8]),
}

pub(crate) fn get_language(gpu: &impl Gpu) -> &'static str {
    match gpu.target().dialect {
        Dialect::Cuda => "cuda",
        Dialect::Hip => "hip",
        Dialect::OpenCl => "opencl",
        Dialect::Wgsl => "wgsl",
    }
}

pub(crate) fn compile_kernel<G: Gpu>(gpu: &G, source: &str, name: &str) -> Result<G::Kernel> {
    super::driver::load_kernel(gpu, source, name, Arithmetic::Fusing)
}

/// Encodes the origin and pitch of `array` as 64-bit integers, or 32-bit ones if `dialect` is WGSL.
fn encode_layout<B>(array: &Array<B>, dialect: Dialect) -> Result<[Vec<u8>; 2]> {
    let [origin, pitch] = [array.place.offset, array.place.pitch].map(|bytes| bytes / array.element.bytes());
    if dialect != Dialect::Wgsl {
        return Ok([origin, pitch].map(|cells| (cells as i64).to_ne_bytes().into()));
    }
    if origin + (array.size.ny + array.halo.y) * pitch > i32::MAX as usize {
        return Err(Error::Unsupported(format!(
            "a WGSL index does not reach the end of a {} array",
            array.size
        )));
    }
    Ok([origin, pitch].map(|cells| (cells as i32).to_ne_bytes().into()))
}

/// Checks `launch` and `arguments` against the limits of `target`.
fn validate_launch<B>(target: &Target, launch: Launch, arguments: &[Argument<B>]) -> Result<()> {
    let reject = |message| Err(Error::Argument(message));
    let ([x, y], max_threads) = (launch.threads, target.threads);
    if x.saturating_mul(y) > max_threads {
        return reject(format!("a group of {x}x{y} threads is past the device's limit of {max_threads}"));
    }
    let mut value_sizes = arguments
        .iter()
        .filter_map(|it| if let Argument::Value(bytes) = it { Some(bytes.len()) } else { None });
    let (array_count, max_arrays) = (arguments.len() - value_sizes.clone().count(), target.buffers);
    if array_count > max_arrays {
        return reject(format!(
            "{array_count} arrays are past the device's limit of {max_arrays} for one kernel"
        ));
    }
    match value_sizes.find(|&bytes| !(bytes == 4 || bytes == 8 || bytes.is_multiple_of(16))) {
        Some(bytes) if target.dialect == Dialect::Wgsl => reject(format!(
            "a value in WGSL has 4 bytes, 8 or a multiple of 16, and one has {bytes}; pad or widen it"
        )),
        _ => Ok(()),
    }
}

/// Expands `native_arguments`, validates them, and queues `kernel` on `stream`.
///
/// # Safety
/// As for [`Gpu::launch`].
pub(crate) unsafe fn launch_kernel<G: Gpu>(
    gpu: &G,
    stream: &G::Stream,
    kernel: &G::Kernel,
    launch: Launch,
    native_arguments: &[NativeArgument<G::Buffer>],
) -> Result<()> {
    let layouts = native_arguments.iter().map(|argument| match argument {
        NativeArgument::Read(array) | NativeArgument::Write(array) => {
            encode_layout(array, gpu.target().dialect).map(Some)
        }
        NativeArgument::Value(_) => Ok(None),
    });
    let (layouts, mut arguments) = (layouts.collect::<Result<Vec<_>>>()?, Vec::new());
    for (argument, layout) in native_arguments.iter().zip(&layouts) {
        arguments.push(match argument {
            NativeArgument::Read(array) => Argument::Read(array.place.buffer),
            NativeArgument::Write(array) => Argument::Write(array.place.buffer),
            NativeArgument::Value(bytes) => Argument::Value(bytes),
        });
        arguments.extend(layout.iter().flatten().map(|bytes| Argument::Value(bytes)));
    }
    validate_launch(gpu.target(), launch, &arguments)?;
    // SAFETY: the caller upholds the contract of `Gpu::launch`.
    unsafe { gpu.launch(stream, kernel, launch, &arguments) }
}
