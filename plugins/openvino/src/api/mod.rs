//! Wraps the part of OpenVINO's C interface that the plugin uses.
//!
//! OpenVINO's objects belong to no thread. Only a request cannot be shared, and each is leased to one run at a time.

mod core;
mod ports;
mod request;

use std::ffi::{CStr, CString, c_char};

use halogrid_sdk::{Error, Result};
use openvino_sys as sys;

pub use self::core::Core;
pub use self::ports::{Network, list_ports};
pub use self::request::Executable;

pub const NAME: &str = "OpenVINO";

/// Converts `status` to a result. The lines that only name locations in OpenVINO's source are left out.
fn check(status: sys::ov_status_e) -> Result<()> {
    let message = match status {
        sys::ov_status_e::OK => return Ok(()),
        // This one leaves an earlier failure's message in place.
        sys::ov_status_e::INVALID_C_PARAM => "an argument is not valid".into(),
        // SAFETY: it gives a copy of the last message, or null.
        _ => unsafe { take_string(sys::ov_get_last_err_msg()) },
    };
    let is_location = |line: &str| {
        line.starts_with("Exception from") || (line.starts_with("Check '") && line.ends_with(':'))
    };
    let lines = message.lines().map(str::trim).filter(|line| !line.is_empty() && !is_location(line));
    Err(Error::Provider(format!("{NAME} says: {}", lines.collect::<Vec<_>>().join(" "))))
}

/// # Safety
/// `text` must be null, or a text that OpenVINO allocated and gave away.
unsafe fn take_string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: guaranteed by the caller.
    unsafe {
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        sys::ov_free(text);
        copy
    }
}

fn to_c_string(text: &str) -> CString {
    CString::new(text).expect("the host lets no zero byte into a path or an option")
}

/// Calls `function` of the bindings with a last argument for its output, and returns that output. It needs an `unsafe`
/// block.
macro_rules! query {
    ($function:ident($($argument:expr),*)) => {
        halogrid_sdk::vendor::read_output(|output| check(sys::$function($($argument,)* output)))
    };
}
use query;

/// Calls `function` as `query!` does, and returns a handle that passes the output to `free` on drop.
macro_rules! create {
    ($function:ident($($argument:expr),*), $free:ident) => {
        query!($function($($argument),*)).map(|raw| Handle::owned(raw, |raw| sys::$free(raw)))
    };
}
use create;
