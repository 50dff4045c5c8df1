//! Mesa's device-selection layer connects to Wayland while Vulkan enumerates adapters. Without a desktop session,
//! libwayland then prints "error: XDG_RUNTIME_DIR is invalid or not set" to stderr, although nothing has failed.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use halogrid_sdk::vendor::VendorLibrary;

/// `wl_log_func_t`. The second parameter is a `va_list`, which is passed as a pointer.
type LogHandler = unsafe extern "C" fn(format: *const c_char, arguments: *mut c_void);

unsafe extern "C" fn log_message(format: *const c_char, _arguments: *mut c_void) {
    // SAFETY: libwayland passes a terminated string.
    tracing::debug!("libwayland: {}", unsafe { CStr::from_ptr(format) }.to_string_lossy().trim_end());
}

/// Sends libwayland's messages to our log, in a process that has no Wayland session of its own to report on.
pub fn redirect_log_without_session() {
    let is_absolute = |name| std::env::var_os(name).is_some_and(|value| Path::new(&value).is_absolute());
    let has_socket_path = is_absolute("XDG_RUNTIME_DIR") || is_absolute("WAYLAND_DISPLAY");
    if has_socket_path || std::env::var_os("WAYLAND_SOCKET").is_some() {
        return;
    }
    let Ok(library) = VendorLibrary::open("libwayland-client.so.0".as_ref()) else { return };
    // SAFETY: this is the function's signature, and neither the library nor a plugin is ever unloaded.
    unsafe {
        if let Ok(set_handler) =
            library.get_function::<unsafe extern "C" fn(LogHandler)>("wl_log_set_handler_client")
        {
            set_handler(log_message);
        }
    }
}
