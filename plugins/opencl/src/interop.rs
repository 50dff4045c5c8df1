//! Shares buffers and queues with an application's own OpenCL code.

use halogrid_sdk::{Error, Interop, Result};
use ocl::core::{CommandQueue, Mem};
use ocl::ffi;

use crate::device::OpenClDevice;
use crate::query::{query, to_value};

impl OpenClDevice {
    /// Rejects a `what` whose `context` is not this device's.
    fn check_context(&self, context: Vec<u8>, what: &str) -> Result<()> {
        if to_value::<usize>(context) == self.context.as_ptr().addr() {
            return Ok(());
        }
        Err(Error::Argument(format!(
            "the {what} belongs to another OpenCL context; create it in that of one of the device's arrays"
        )))
    }
}

impl Interop for OpenClDevice {
    fn buffer_handle(&self, buffer: &Mem) -> u64 {
        buffer.as_ptr().expose_provenance() as u64
    }

    fn stream_handle(&self, stream: &CommandQueue) -> Result<u64> {
        Ok(stream.as_ptr().expose_provenance() as u64)
    }

    unsafe fn wrap_buffer(&self, handle: u64, _: usize) -> Result<Mem> {
        let raw = handle as ffi::cl_mem;
        // SAFETY: the caller guarantees the handle, and the result counts as one more reference to it.
        unsafe {
            let context = query!(clGetMemObjectInfo(raw, ffi::CL_MEM_CONTEXT))?;
            self.check_context(context, "buffer").map(|()| Mem::from_raw_copied_ptr(raw))
        }
    }

    unsafe fn wrap_stream(&self, handle: u64) -> Result<CommandQueue> {
        let raw = handle as ffi::cl_command_queue;
        // SAFETY: the caller guarantees `handle`.
        let query = |name| unsafe { query!(clGetCommandQueueInfo(raw, name)) };
        self.check_context(query(ffi::CL_QUEUE_CONTEXT)?, "queue")?;
        let properties = to_value::<u64>(query(ffi::CL_QUEUE_PROPERTIES)?);
        if properties & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(Error::Argument("the queue runs out of order; give one that runs in order".into()));
        }
        // SAFETY: as above, and the result counts as one more reference to it.
        Ok(unsafe { CommandQueue::from_raw_copied_ptr(raw) })
    }
}
