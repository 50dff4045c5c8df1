//! A mock of libcuda, libnvrtc, libamdhip64 and libhiprtc: one library, copied under their names.
//!
//! It has two GPUs whose memory is the host's. Kernels are compiled by the host's C++ compiler, and their
//! threads are fibers. Queued work is done as late as it may be. What a real driver can be expected to
//! reject gets its status; any other breach of the vendor's documentation aborts the process, so that no
//! caller can overlook it.
//!
//! It shares nothing with the plugins. Its numbers and layouts are those of `cuda.h` and `hip_runtime_api.h`.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

/// Exports functions, each under all the names that the vendors give it. A body evaluates to a [`Status`].
macro_rules! entries {
    ($([$($name:ident),+] $parameters:tt $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        unsafe extern "C" fn $name $parameters -> u32 {
            // SAFETY: the caller passes pointers that are valid as the vendor's documentation says.
            (|| -> crate::Status { unsafe { $body } })().err().map_or(0, |error| error as u32)
        }
    )+)*};
}

mod compiler;
mod copies;
mod devices;
mod image;
mod machine;
mod memory;
mod modules;
mod settings;
mod streams;
mod threads;

/// The statuses of the drivers, on which both vendors agree.
#[derive(Debug, Clone, Copy)]
enum ApiError {
    InvalidValue = 1,
    OutOfMemory = 2,
    /// The compilers' status for a source with errors.
    Compilation = 6,
    NoDevice = 100,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
}

type Status<T = ()> = Result<T, ApiError>;

/// Stores a result.
///
/// # Safety
/// `to` must be writable.
unsafe fn give<T>(to: *mut T, value: T) -> Status {
    // SAFETY: guaranteed by the caller.
    unsafe { to.write(value) };
    Ok(())
}
