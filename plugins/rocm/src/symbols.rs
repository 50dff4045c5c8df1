//! The symbol table of the HIP runtime.
//!
//! hip-sys provides the types and signatures of HIP 5.4. Only those that are unchanged in 6 and 7 are used.

use std::ffi::{c_char, c_int, c_uint, c_void};

use hip_sys::hiprt::{self, *};

halogrid_sdk::vendor_functions! {
    /// The HIP runtime.
    pub struct Hip from hiprt {
        fn hipInit(flags: c_uint);
        fn hipRuntimeGetVersion(version: *mut c_int);
        fn hipGetDeviceCount(count: *mut c_int);
        fn hipMalloc(address: *mut *mut c_void, bytes: usize);
        fn hipMallocPitch(address: *mut *mut c_void, pitch: *mut usize, row_bytes: usize, rows: usize);
        fn hipFree(address: *mut c_void);
        fn hipHostMalloc(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
        fn hipMemGetAddressRange(start: *mut *mut c_void, bytes: *mut usize, address: *mut c_void);
        fn hipMemsetAsync(to: *mut c_void, value: c_int, bytes: usize, stream: hipStream_t);
        fn hipMemset2DAsync(
            to: *mut c_void, pitch: usize, value: c_int, row_bytes: usize, rows: usize, stream: hipStream_t,
        );
        fn hipMemcpyAsync(
            to: *mut c_void, from: *const c_void, bytes: usize, kind: hipMemcpyKind, stream: hipStream_t,
        );
        fn hipMemcpy2DAsync(
            to: *mut c_void, to_pitch: usize, from: *const c_void, from_pitch: usize,
            row_bytes: usize, rows: usize, kind: hipMemcpyKind, stream: hipStream_t,
        );
        fn hipEventQuery(event: hipEvent_t);
    }

    unsafe impl DriverApi {
        // A thread has a current device, and no context of its own.
        type Context = c_int;
        type Stream = ihipStream_t;
        type Event = hipEvent_t;
        type Module = hipModule_t;
        type Function = hipFunction_t;
        type DeviceAttribute = hipDeviceAttribute_t;
        type FunctionAttribute = hipFunction_attribute;

        fn get_device_name = hipDeviceGetName(name: *mut c_char, length: c_int, device: c_int);
        fn get_pci_bus_id = hipDeviceGetPCIBusId(id: *mut c_char, length: c_int, device: c_int);
        fn get_total_memory = hipDeviceTotalMem(bytes: *mut usize, device: c_int);
        fn get_device_attribute = hipDeviceGetAttribute(value: *mut c_int, name: hipDeviceAttribute_t, device: c_int);
        fn get_current_context = hipGetDevice(device: *mut c_int);
        fn set_current_context = hipSetDevice(device: c_int);
        fn synchronise_context = hipDeviceSynchronize();
        fn free_pinned = hipHostFree(memory: *mut c_void);
        fn create_stream = hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: c_uint);
        fn destroy_stream = hipStreamDestroy(stream: hipStream_t);
        fn synchronise_stream = hipStreamSynchronize(stream: hipStream_t);
        fn wait_for_event = hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint);
        fn create_event = hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint);
        fn destroy_event = hipEventDestroy(event: hipEvent_t);
        fn record_event = hipEventRecord(event: hipEvent_t, stream: hipStream_t);
        fn synchronise_event = hipEventSynchronize(event: hipEvent_t);
        fn load_module = hipModuleLoadData(module: *mut hipModule_t, image: *const c_void);
        fn unload_module = hipModuleUnload(module: hipModule_t);
        fn get_function = hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t, name: *const c_char);
        fn get_function_attribute = hipFuncGetAttribute(
            value: *mut c_int, name: hipFunction_attribute, function: hipFunction_t,
        );
        fn get_max_active_blocks = hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
            block_count: *mut c_int, function: hipFunction_t, block_size: c_int, shared_bytes: usize,
        );
        fn launch_kernel = hipModuleLaunchKernel(
            function: hipFunction_t, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: hipStream_t, parameters: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
}
