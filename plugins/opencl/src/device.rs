//! An open device: a context of its own, with in-order queues as streams and markers as events.

use std::collections::HashMap;
use std::ptr::{NonNull, null, null_mut};

use halogrid_sdk::gpu::Arithmetic;
use halogrid_sdk::vendor::pad_pitch;
use halogrid_sdk::{Cache, Device, Host, Place, Result, Shape};
use ocl::core::{CommandQueue, Context, Event, Mem, Program};
use ocl::ffi;
use parking_lot::Mutex;

use crate::error::{call, check, create, to_device_lost};
use crate::info::DeviceProperties;
use crate::query::{query, to_value};
use crate::transfers::{enqueue_copy, enqueue_transfer};

pub struct OpenClDevice {
    pub properties: DeviceProperties,
    pub cache: Cache,
    /// Programs that were compiled and not yet loaded, by their binaries, so that loading need not build them again.
    pub unloaded: Mutex<HashMap<(Vec<u8>, Arithmetic), Program>>,
    /// The buffers behind pinned host memory, by the address at which they are mapped.
    pub pinned: Mutex<HashMap<usize, Mem>>,
    /// For allocating, which must not wait behind a stream's work.
    pub allocation_queue: CommandQueue,
    pub context: Context,
}

fn create_queue(context: &Context, properties: &DeviceProperties) -> Result<CommandQueue> {
    // SAFETY: the context is this device's, and the new handle has no other owner.
    unsafe { create!(clCreateCommandQueue(context.as_ptr(), properties.id.as_raw(), 0) as CommandQueue) }
}

impl OpenClDevice {
    pub fn new(properties: DeviceProperties, host: &Host) -> Result<Self> {
        let attributes = [ffi::CL_CONTEXT_PLATFORM as isize, properties.platform.as_ptr() as isize, 0];
        let (attributes, id) = (attributes.as_ptr(), properties.id.as_raw());
        // SAFETY: the list ends with a zero, the device is the platform's, and the new handle has no other owner.
        let context = unsafe { create!(clCreateContext(attributes, 1, &id, None, null_mut()) as Context) }?;
        let allocation_queue = create_queue(&context, &properties)?;
        let (unloaded, pinned) = Default::default();
        Ok(Self { properties, cache: Cache::new(host), unloaded, pinned, allocation_queue, context })
    }
}

// SAFETY: pinned memory stays mapped until `free_host`, and completion is reported by the driver.
unsafe impl Device for OpenClDevice {
    type Buffer = Mem;
    type Stream = CommandQueue;
    type Event = Event;

    fn allocate(&self, shape: Shape) -> Result<(Mem, usize)> {
        let pitch = pad_pitch(shape.row_bytes);
        Ok((self.create_resident_buffer(pitch.saturating_mul(shape.rows))?, pitch))
    }

    fn allocate_host(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.pin(bytes)
    }

    unsafe fn free_host(&self, memory: NonNull<u8>, _: usize) {
        self.unpin(memory);
    }

    unsafe fn zero(&self, stream: &CommandQueue, to: Place<Mem>, shape: Shape) -> Result<()> {
        self.zero_rectangle(stream, to, shape)
    }

    unsafe fn upload(
        &self,
        stream: &CommandQueue,
        to: Place<Mem>,
        from: *const u8,
        pitch: usize,
        shape: Shape,
    ) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            enqueue_transfer!(clEnqueueWriteBuffer, clEnqueueWriteBufferRect, stream, to, from, pitch, shape)
        }
    }

    unsafe fn download(
        &self,
        stream: &CommandQueue,
        to: *mut u8,
        pitch: usize,
        from: Place<Mem>,
        shape: Shape,
    ) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            enqueue_transfer!(clEnqueueReadBuffer, clEnqueueReadBufferRect, stream, from, to, pitch, shape)
        }
    }

    unsafe fn copy(
        &self,
        queue: &CommandQueue,
        to: Place<Mem>,
        from: Place<Mem>,
        shape: Shape,
    ) -> Result<()> {
        enqueue_copy(queue, to, from, shape)
    }

    fn stream(&self) -> Result<CommandQueue> {
        create_queue(&self.context, &self.properties)
    }

    fn synchronise(&self, stream: &CommandQueue) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(clFinish(stream.as_ptr())) }.map_err(to_device_lost)
    }

    fn record(&self, stream: &CommandQueue) -> Result<Event> {
        let mut raw = null_mut();
        // SAFETY: the queue is alive, and the new handle has no other owner.
        unsafe {
            call!(clEnqueueMarkerWithWaitList(stream.as_ptr(), 0, null(), &raw mut raw))?;
            let event = Event::from_raw_create_ptr(raw);
            // Until it is flushed, neither polling nor another queue need ever see it complete.
            call!(clFlush(stream.as_ptr())).map(|()| event)
        }
    }

    fn wait(&self, stream: &CommandQueue, event: &Event) -> Result<()> {
        // SAFETY: both are alive, and of one context.
        unsafe { call!(clEnqueueBarrierWithWaitList(stream.as_ptr(), 1, event.as_ptr_ref(), null_mut())) }
    }

    fn query(&self, event: &Event, block: bool) -> Result<bool> {
        // SAFETY: the event is alive.
        let status = unsafe {
            let (raw, name) = (event.as_ptr_ref(), ffi::CL_EVENT_COMMAND_EXECUTION_STATUS);
            if block {
                return call!(clWaitForEvents(1, raw)).map(|()| true).map_err(to_device_lost);
            }
            to_value::<ffi::cl_int>(query!(clGetEventInfo(*raw, name))?)
        };
        check(status.min(0), "queued work").map_err(to_device_lost)?;
        Ok(status == ffi::CL_COMPLETE as ffi::cl_int)
    }
}
