//! Wraps Rust code as entries of the ABI, and Rust values as its handles.
//!
//! Every entry is called only by a host that keeps the rules of the interface. So each handle
//! that comes in is the box that an earlier entry gave out, and each other pointer is valid for the call.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use halogrid_core::{Error, FloatMode, Result, abi};

/// The host's callback for each item of a list.
pub(super) type Report<T> = unsafe extern "C" fn(*mut c_void, *const T);

/// Runs the body of an entry under the default floating-point mode, and turns its error or panic into a status.
///
/// # Safety
/// `error` must be the sink that the entry received.
pub(super) unsafe fn catch_to_status(
    error: *const abi::Sink,
    body: impl FnOnce() -> Result<()>,
) -> abi::Status {
    let _mode = FloatMode::enter(false);
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Provider(format!(
            "the provider panicked: {}; report this to its authors",
            message.unwrap_or("no message")
        )))
    });
    // SAFETY: the caller's promise.
    unsafe { (*error).report(result) }
}

/// Runs the body of an entry that has no way to fail. The panic hook has reported any panic.
pub(super) fn catch_to_default<R: Default>(body: impl FnOnce() -> R) -> R {
    let _mode = FloatMode::enter(false);
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_default()
}

pub(super) fn into_handle<T, H>(value: T) -> *mut H {
    Box::into_raw(Box::new(value)).cast()
}

/// # Safety
/// `handle` must have come from [`into_handle`] with a `T`, and not be released during `'a`.
pub(crate) unsafe fn borrow<'a, T>(handle: *mut impl Sized) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*handle.cast() }
}

/// The entry that releases a handle to a `T`.
pub(super) unsafe extern "C" fn release<T, H>(_: *mut abi::Device, handle: *mut H) {
    // SAFETY: the host gives a handle back once.
    catch_to_default(|| drop(unsafe { Box::from_raw(handle.cast::<T>()) }));
}

/// Defines an entry that takes a handle to a device or a provider first, and a sink last. The body borrows the former.
macro_rules! entry {
    ($T:ident: $bound:ident, $this:ident, ($($name:ident: $ty:ty),*) => $body:expr) => {{
        use $crate::table::entry;
        unsafe extern "C" fn entry<$T: $bound, H>($this: *mut H, $($name: $ty,)* error: *const abi::Sink) -> abi::Status {
            // SAFETY: see the module's comment.
            unsafe { entry::catch_to_status(error, || { let $this = entry::borrow::<$T>($this); $body }) }
        }
        entry::<$T, _>
    }};
}

/// Defines an entry that takes a device first, and has no way to fail. After a panic it returns the default.
macro_rules! infallible_entry {
    ($T:ident: $bound:ident, $this:ident, ($($name:ident: $ty:ty),*) $(-> $result:ty)? => $body:expr) => {{
        use $crate::table::entry;
        unsafe extern "C" fn entry<$T: $bound>($this: *mut abi::Device, $($name: $ty),*) $(-> $result)? {
            // SAFETY: see the module's comment.
            entry::catch_to_default(|| unsafe { let $this = entry::borrow::<$T>($this); $body })
        }
        entry::<$T>
    }};
}
pub(super) use {entry, infallible_entry};
