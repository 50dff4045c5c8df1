//! The entries for streams and events.

use halogrid_core::abi::{self, Event, Stream};

use super::entry::{borrow, entry, into_handle, release};
use crate::Device;

pub(super) fn table<D: Device>() -> abi::StreamTable {
    abi::StreamTable {
        size: size_of::<abi::StreamTable>(),
        create: entry!(D: Device, device, (stream: *mut *mut Stream) => device.stream().map(|value| *stream = into_handle(value))),
        destroy: release::<D::Stream, _>,
        synchronise: entry!(D: Device, device, (stream: *mut Stream) => device.synchronise(borrow(stream))),
        record: entry!(D: Device, device, (stream: *mut Stream, event: *mut *mut Event) => {
            device.record(borrow(stream)).map(|value| *event = into_handle(value))
        }),
        wait: entry!(D: Device, device, (stream: *mut Stream, event: *mut Event) => device.wait(borrow(stream), borrow(event))),
        query: entry!(D: Device, device, (event: *mut Event, block: bool, complete: *mut bool) => {
            device.query(borrow(event), block).map(|answer| *complete = answer)
        }),
        destroy_event: release::<D::Event, _>,
    }
}
