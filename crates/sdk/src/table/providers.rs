//! The entries of a provider itself, which list its libraries and its devices, and open those.

use std::ffi::c_void;

use halogrid_core::abi;

use super::entry::{Report, entry, into_handle, release};
use crate::{Host, Provider};

pub(super) fn device_table<P: Provider>() -> abi::DeviceTable {
    unsafe extern "C" fn close<P: Provider>(device: *mut abi::Device) {
        // SAFETY: the host closes a device once.
        unsafe { release::<P::Device, _>(device, device) }
    }
    abi::DeviceTable {
        size: size_of::<abi::DeviceTable>(),
        list: entry!(P: Provider, provider, (host: *const abi::Host, report: Report<abi::DeviceInfo>, list: *mut c_void) => {
            provider.list(&Host::register(host))?.iter().for_each(|device| report(list, &device.to_abi()));
            Ok(())
        }),
        open: entry!(P: Provider, provider, (index: u32, device: *mut *mut abi::Device) => {
            provider.open(index as usize, &Host::current()).map(|opened| *device = into_handle(opened))
        }),
        close: close::<P>,
    }
}

pub(super) fn library_table<P: Provider>() -> abi::LibraryTable {
    abi::LibraryTable {
        size: size_of::<abi::LibraryTable>(),
        list: entry!(P: Provider, provider, (host: *const abi::Host, report: Report<abi::Library>, list: *mut c_void) => {
            let libraries = provider.libraries(&Host::register(host));
            libraries.iter().for_each(|library| library.with_abi(|library| report(list, library)));
            Ok(())
        }),
    }
}
