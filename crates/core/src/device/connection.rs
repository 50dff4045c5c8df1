//! The provider's handles: that of an open device, and those of the resources created on it.

use std::ptr;
use std::sync::Arc;

use crate::provider::Provider;
use crate::{Result, abi};

/// Calls `entry` with the device of `connection`, the other arguments and an error sink, and returns its status as
/// a `Result`. It needs an `unsafe` block.
macro_rules! invoke {
    ($connection:expr, $entry:expr $(, $argument:expr)*) => {
        $crate::abi::checked(|error| ($entry)($connection.raw, $($argument,)* error))
    };
}
pub(crate) use invoke;

/// An open device. Every [`Resource`] holds it, so the device closes last.
pub(crate) struct Connection {
    pub provider: Arc<Provider>,
    pub raw: *mut abi::Device,
}

/// The entry that releases a handle to a `T`.
type Destructor<T> = unsafe extern "C" fn(*mut abi::Device, *mut T);

/// An owned handle to a buffer, stream, event, program, kernel or model. Dropping it releases the handle.
pub(crate) struct Resource<T> {
    pub connection: Arc<Connection>,
    pub raw: *mut T,
    destroy: Destructor<T>,
}

// SAFETY: the ABI lets several threads use a device at once.
unsafe impl Send for Connection {}
// SAFETY: as for `Send`.
unsafe impl Sync for Connection {}
// SAFETY: the ABI lets several threads use a handle at once, and any thread release it.
unsafe impl<T> Send for Resource<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Resource<T> {}

impl Connection {
    /// Opens the device with `index` in the list of `provider`.
    pub fn open(provider: Arc<Provider>, index: usize) -> Result<Arc<Self>> {
        let (open, mut raw) = (provider.devices.open, ptr::null_mut());
        // SAFETY: the context is the table's own, and `list` has been called.
        abi::checked(|error| unsafe { open(provider.table.context, index as u32, &raw mut raw, error) })?;
        Ok(Arc::new(Self { provider, raw }))
    }

    /// Takes ownership of the handle that `create` writes.
    ///
    /// # Safety
    /// If `create` succeeds, it must have written a handle of this device that `destroy` accepts.
    pub unsafe fn create<T>(
        self: &Arc<Self>,
        destroy: Destructor<T>,
        create: impl FnOnce(*mut *mut T) -> Result<()>,
    ) -> Result<Resource<T>> {
        let mut raw = ptr::null_mut();
        create(&raw mut raw).map(|()| Resource { connection: self.clone(), raw, destroy })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: every resource of the device held this connection, so none is left.
        unsafe { (self.provider.devices.close)(self.raw) }
    }
}

impl<T> Drop for Resource<T> {
    fn drop(&mut self) {
        // SAFETY: `self` is the handle's only owner.
        unsafe { (self.destroy)(self.connection.raw, self.raw) }
    }
}
