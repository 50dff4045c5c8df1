//! The entries that compile and launch a user's own kernels.

use halogrid_core::abi::{self, Stream, Text};

use super::entry::{borrow, entry, infallible_entry, into_handle, release};
use crate::gpu::native::{self, NativeArgument};
use crate::gpu::{Gpu, Launch};
use crate::{Array, Error, Result};

pub(super) fn table<D: Gpu>() -> abi::KernelTable {
    abi::KernelTable {
        size: size_of::<abi::KernelTable>(),
        language: infallible_entry!(D: Gpu, device, (sink: *const abi::Sink) => {
            ((*sink).write)((*sink).context, Text::new(native::get_language(device)))
        }),
        compile: entry!(D: Gpu, device, (source: Text, name: Text, kernel: *mut *mut abi::Kernel) => {
            native::compile_kernel(device, &source.to_string(), &name.to_string()).map(|value| *kernel = into_handle(value))
        }),
        destroy: release::<D::Kernel, _>,
        launch: entry!(D: Gpu, device, (
            stream: *mut Stream, kernel: *mut abi::Kernel, launch: *const abi::KernelLaunch
        ) => {
            let abi::KernelLaunch { groups, threads, arguments, count, .. } = abi::read(launch);
            let arguments =
                abi::slice(arguments, count).iter().map(|it| convert_argument(it)).collect::<Result<Vec<_>>>()?;
            native::launch_kernel(device, borrow(stream), borrow(kernel), Launch { groups, threads }, &arguments)
        }),
    }
}

/// # Safety
/// `argument` must be one that an entry received, on a device whose buffers are `B`.
unsafe fn convert_argument<B>(argument: &abi::KernelArgument) -> Result<NativeArgument<'_, B>> {
    // SAFETY: guaranteed by the caller, and the kind says which pointer is valid.
    unsafe {
        match argument.kind {
            abi::ARGUMENT_READ => Ok(NativeArgument::Read(Array::from_abi(*argument.array))),
            abi::ARGUMENT_WRITE => Ok(NativeArgument::Write(Array::from_abi(*argument.array))),
            abi::ARGUMENT_VALUE => {
                Ok(NativeArgument::Value(abi::slice(argument.value, argument.value_bytes)))
            }
            other => {
                Err(Error::Unsupported(format!("it knows no argument of kind {other}; update the plugin")))
            }
        }
    }
}
