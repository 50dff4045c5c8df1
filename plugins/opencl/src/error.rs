//! OpenCL's status codes as errors.

use halogrid_sdk::{Error, Result};
use num_traits::FromPrimitive;
use ocl::core::Status;
use ocl::ffi;

/// Calls a function of OpenCL that returns its status.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::error::check(ocl::ffi::$function($($argument),*), stringify!($function))
    };
}
pub(crate) use call;

/// Calls a function of OpenCL that enqueues a command, with no wait list and no output event.
macro_rules! enqueue {
    ($function:ident($($argument:expr),*)) => {
        $crate::error::call!($function($($argument,)* 0, std::ptr::null(), std::ptr::null_mut()))
    };
}
pub(crate) use enqueue;

/// Calls a function of OpenCL that returns a new handle, and stores its status in a last argument. With
/// `as`, the handle is given to that owning type of ocl.
macro_rules! create {
    ($function:ident $arguments:tt as $owner:ty) => {
        create!($function $arguments).map(|raw| <$owner>::from_raw_create_ptr(raw))
    };
    ($function:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let handle = ocl::ffi::$function($($argument,)* &raw mut status);
        $crate::error::check(status, stringify!($function)).map(|()| handle)
    }};
}
pub(crate) use create;

pub fn check(code: ffi::cl_int, what: &str) -> Result<()> {
    let message = || match Status::from_i32(code) {
        Some(status) => format!("{what} failed with {status:?}"),
        None => format!("{what} failed with the driver's own error {code}"),
    };
    match code {
        ffi::CL_SUCCESS => Ok(()),
        ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE | ffi::CL_OUT_OF_HOST_MEMORY => {
            Err(Error::OutOfMemory(message()))
        }
        ffi::CL_DEVICE_NOT_AVAILABLE => Err(to_device_lost(Error::Provider(message()))),
        _ => Err(Error::Provider(message())),
    }
}

/// Converts the `error` of work that was accepted and then failed. OpenCL has no code for a lost device, but
/// promises nothing of a context after such a failure.
pub fn to_device_lost(error: Error) -> Error {
    match error {
        Error::Provider(message) => Error::DeviceLost(format!("{message}; start the program again")),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_become_errors_of_their_kind() {
        let convert = |code| check(code, "f").map_err(to_device_lost);
        assert!(matches!(convert(ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE), Err(Error::OutOfMemory(_))));
        assert!(matches!(convert(ffi::CL_OUT_OF_RESOURCES), Err(Error::DeviceLost(_))));
        assert_eq!(check(-52, "f").unwrap_err().to_string(), "f failed with CL_INVALID_KERNEL_ARGS");
        assert_eq!(check(-7000, "f").unwrap_err().to_string(), "f failed with the driver's own error -7000");
    }
}
