//! The symbol table of the CUDA driver.
//!
//! cudarc provides the types and signatures. Its loader is not used: it panics on a missing symbol, prefers the
//! toolkit's stub to the driver, and converts every status to a closed enum.

use std::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{self, *};

halogrid_sdk::vendor_functions! {
    /// The CUDA driver.
    pub struct Cuda from sys {
        fn cuInit(flags: c_uint);
        fn cuDriverGetVersion(version: *mut c_int);
        fn cuDeviceGetCount(count: *mut c_int);
        fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
        fn cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
        fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
        fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
        fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
        fn cuMemAllocPitch_v2(
            address: *mut CUdeviceptr, pitch: *mut usize, row_bytes: usize, rows: usize, access_bytes: c_uint,
        );
        fn cuMemFree_v2(address: CUdeviceptr);
        fn cuMemAllocHost_v2(memory: *mut *mut c_void, bytes: usize);
        fn cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute, address: CUdeviceptr);
        fn cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
        fn cuMemsetD2D8Async(to: CUdeviceptr, pitch: usize, value: u8, width: usize, rows: usize, stream: CUstream);
        fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
        fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
        fn cuEventQuery(event: CUevent);
    }

    unsafe impl DriverApi {
        type Context = CUcontext;
        type Stream = CUstream_st;
        type Event = CUevent;
        type Module = CUmodule;
        type Function = CUfunction;
        type DeviceAttribute = CUdevice_attribute;
        type FunctionAttribute = CUfunction_attribute;

        fn get_device_name = cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
        fn get_pci_bus_id = cuDeviceGetPCIBusId(id: *mut c_char, length: c_int, device: CUdevice);
        fn get_total_memory = cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
        fn get_device_attribute = cuDeviceGetAttribute(value: *mut c_int, name: CUdevice_attribute, device: CUdevice);
        fn get_current_context = cuCtxGetCurrent(context: *mut CUcontext);
        fn set_current_context = cuCtxSetCurrent(context: CUcontext);
        fn synchronise_context = cuCtxSynchronize();
        fn free_pinned = cuMemFreeHost(memory: *mut c_void);
        fn create_stream = cuStreamCreate(stream: *mut CUstream, flags: c_uint);
        fn destroy_stream = cuStreamDestroy_v2(stream: CUstream);
        fn synchronise_stream = cuStreamSynchronize(stream: CUstream);
        fn wait_for_event = cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
        fn create_event = cuEventCreate(event: *mut CUevent, flags: c_uint);
        fn destroy_event = cuEventDestroy_v2(event: CUevent);
        fn record_event = cuEventRecord(event: CUevent, stream: CUstream);
        fn synchronise_event = cuEventSynchronize(event: CUevent);
        fn load_module = cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
        fn unload_module = cuModuleUnload(module: CUmodule);
        fn get_function = cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
        fn get_function_attribute = cuFuncGetAttribute(
            value: *mut c_int, name: CUfunction_attribute, function: CUfunction,
        );
        fn get_max_active_blocks = cuOccupancyMaxActiveBlocksPerMultiprocessor(
            block_count: *mut c_int, function: CUfunction, block_size: c_int, shared_bytes: usize,
        );
        fn launch_kernel = cuLaunchKernel(
            function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
}
