//! The calls and facts that are specific to CUDA.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::ptr;

use cudarc::driver::sys::{CUdevice_attribute::*, CUfunction_attribute::*, *};
use halogrid_onnx::{Session, providers};
use halogrid_sdk::gpu::Dialect;
use halogrid_sdk::vendor::{
    DeviceAttributes, Driver, LibrarySearch, MemoryKind, PitchedPointer, read_output,
};
use halogrid_sdk::{
    DeviceInfo, Error, ExecutionProvider, Flags, Host, Library, ModelSource, Result, Shape, Version,
};

use crate::compiler::Nvrtc;
use crate::symbols::Cuda;

/// The size of the widest load in a kernel.
const MAX_ACCESS_BYTES: c_uint = 16;

impl Cuda {
    /// Returns the newest version of CUDA that the driver supports.
    fn get_version(&self) -> Result<Version> {
        // SAFETY: the call writes one integer.
        let number = unsafe { read_output(|version| self.cuDriverGetVersion(version)) }?.cast_unsigned();
        Ok(Version::new(number / 1000, number % 1000 / 10, 0))
    }

    /// Returns the compute capability of `device`, as 86 for 8.6.
    fn get_compute_capability(&self, device: CUdevice) -> Result<c_int> {
        // SAFETY: the call writes one integer.
        let get = |name| unsafe { read_output(|value| self.cuDeviceGetAttribute(value, name, device)) };
        Ok(10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }
}

// SAFETY: each method forwards to the driver's function for that purpose.
unsafe impl Driver for Cuda {
    type Architecture = c_int;
    type Compiler = Nvrtc;
    type Model = Session;

    const PROVIDER_NAME: &CStr = c"cuda";
    const API_NAME: &str = "CUDA";
    const DIALECT: Dialect = Dialect::Cuda;
    /// A destroyed context, or a sticky error: a fault in a kernel, a timeout, or failed hardware.
    const FATAL_STATUSES: &[u32] =
        &[4, 214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 911, 999];
    const DEVICE_ATTRIBUTES: DeviceAttributes<CUdevice_attribute> = DeviceAttributes {
        integrated: CU_DEVICE_ATTRIBUTE_INTEGRATED,
        multiprocessor_count: CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        warp_size: CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        max_threads_per_block: CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        max_shared_memory_per_block: CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
        max_pitch: CU_DEVICE_ATTRIBUTE_MAX_PITCH,
    };
    const RESOURCE_ATTRIBUTES: [CUfunction_attribute; 2] =
        [CU_FUNC_ATTRIBUTE_NUM_REGS, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES];
    const STREAM_NON_BLOCKING: c_uint = CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint;
    const EVENT_DISABLE_TIMING: c_uint = CUevent_flags::CU_EVENT_DISABLE_TIMING as c_uint;

    fn load(host: &Host) -> Result<Self> {
        let unusable = |cause: String| {
            Error::Provider(format!(
                "there is no usable NVIDIA driver: {cause}; with an NVIDIA GPU, install driver 525 or later, \
                 and pass the GPU to a container (`docker run --gpus all`)"
            ))
        };
        let search = LibrarySearch {
            names: &[if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }],
            runtimes: &[],
            directories: &["/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"].map(PathBuf::from),
        };
        let driver = search.load(host).and_then(Self::resolve).map_err(unusable)?;
        // SAFETY: `cuInit` may be called any number of times.
        unsafe { driver.cuInit(0) }.map_err(|error| unusable(error.to_string()))?;
        let Version { major, minor, .. } = driver.get_version()?;
        if major < 12 {
            let path = driver.library.path.display();
            return Err(unusable(format!("{path} is for CUDA {major}.{minor}, and 12.0 is needed")));
        }
        Ok(driver)
    }

    fn describe_status(&self, status: u32) -> Option<&'static CStr> {
        type GetErrorString = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
        let mut text = ptr::null();
        // SAFETY: this is the function's type, and it writes a static string or null.
        unsafe {
            self.library.get_function::<GetErrorString>("cuGetErrorString").ok()?(status, &raw mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text))
        }
    }

    fn count_devices(&self) -> Result<c_int> {
        // SAFETY: the call writes one integer.
        unsafe { read_output(|count| self.cuDeviceGetCount(count)) }
    }

    fn get_device(&self, ordinal: c_int) -> Result<CUdevice> {
        // SAFETY: the call writes one integer.
        unsafe { read_output(|device| self.cuDeviceGet(device, ordinal)) }
    }

    fn identify_device(&self, device: CUdevice, info: &mut DeviceInfo) -> Result<c_int> {
        // SAFETY: the call writes one UUID.
        let uuid = unsafe { read_output(|uuid| self.cuDeviceGetUuid_v2(uuid, device)) };
        info.uuid = uuid.ok().map(|uuid| uuid.bytes.map(|byte| byte.to_ne_bytes()[0]));
        self.get_compute_capability(device)
    }

    fn find_compiler(&self, host: &Host, &compute_capability: &c_int, gpu_name: &str) -> Result<Nvrtc> {
        let driver_version = self.get_version()?;
        Nvrtc::find(host, driver_version, compute_capability).map_err(|causes| {
            Error::Provider(format!(
                "the driver works, but there is no NVRTC to compile kernels for the {gpu_name} ({causes}); run \
                 `halogrid install nvrtc`, or set CUDA_PATH to a CUDA toolkit that is no newer than the driver's \
                 CUDA {}",
                driver_version.major
            ))
        })
    }

    fn retain_context(&self, device: CUdevice) -> Result<CUcontext> {
        // SAFETY: the call writes one handle.
        unsafe { read_output(|context| self.cuDevicePrimaryCtxRetain(context, device)) }
    }

    unsafe fn release_context(&self, device: CUdevice) {
        // SAFETY: guaranteed by the caller.
        let _ = unsafe { self.cuDevicePrimaryCtxRelease_v2(device) };
    }

    fn is_default_for(context: CUcontext, ordinal: c_int) -> bool {
        context.is_null() && ordinal == 0
    }

    unsafe fn allocate(&self, address: *mut u64, bytes: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.cuMemAlloc_v2(address, bytes) }
    }

    unsafe fn allocate_pitched(&self, address: *mut u64, pitch: *mut usize, shape: Shape) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.cuMemAllocPitch_v2(address, pitch, shape.row_bytes, shape.rows, MAX_ACCESS_BYTES) }
    }

    unsafe fn allocate_pinned(&self, memory: *mut *mut c_void, bytes: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.cuMemAllocHost_v2(memory, bytes) }
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.cuMemFree_v2(address) }
    }

    unsafe fn owns_address(&self, ordinal: c_int, address: u64) -> Result<bool> {
        let (name, mut owner) = (CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, -1);
        // SAFETY: this attribute is one integer.
        unsafe { self.cuPointerGetAttribute((&raw mut owner).cast(), name, address) }
            .map(|()| owner == ordinal)
    }

    unsafe fn zero(&self, to: PitchedPointer, shape: Shape, stream: CUstream) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match shape.rows {
                1 => self.cuMemsetD8Async(to.address, 0, shape.row_bytes, stream),
                rows => self.cuMemsetD2D8Async(to.address, to.pitch, 0, shape.row_bytes, rows, stream),
            }
        }
    }

    unsafe fn copy(
        &self,
        to: PitchedPointer,
        from: PitchedPointer,
        shape: Shape,
        stream: CUstream,
    ) -> Result<()> {
        if shape.rows == 1 {
            // SAFETY: guaranteed by the caller.
            return unsafe { self.cuMemcpyAsync(to.address, from.address, shape.row_bytes, stream) };
        }
        let [to_type, from_type] = [to.kind, from.kind].map(|kind| match kind {
            MemoryKind::Host => CUmemorytype::CU_MEMORYTYPE_HOST,
            MemoryKind::Device => CUmemorytype::CU_MEMORYTYPE_DEVICE,
        });
        // The memory type selects whether the driver reads the host or the device address.
        let parameters = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from_type,
            srcHost: from.as_ptr(),
            srcDevice: from.address,
            srcArray: ptr::null_mut(),
            srcPitch: from.pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to_type,
            dstHost: to.as_ptr(),
            dstDevice: to.address,
            dstArray: ptr::null_mut(),
            dstPitch: to.pitch,
            WidthInBytes: shape.row_bytes,
            Height: shape.rows,
        };
        // SAFETY: guaranteed by the caller.
        unsafe { self.cuMemcpy2DAsync_v2(&raw const parameters, stream) }
    }

    unsafe fn query_event(&self, event: CUevent) -> Result<bool> {
        // SAFETY: guaranteed by the caller.
        self.check_completion("cuEventQuery", unsafe { (self.cuEventQuery)(event) })
    }

    fn get_execution_provider(ordinal: usize, flags: Flags, _: &Host) -> ExecutionProvider {
        providers::cuda(ordinal, flags)
    }

    fn load_model(source: &ModelSource, host: &Host) -> Result<Session> {
        Session::load(source, host)
    }

    /// Omits a missing driver or NVRTC, since listing the devices reports those.
    fn list_libraries(host: &Host) -> Vec<Library> {
        let mut libraries = Vec::new();
        if let Ok(driver) = Self::load(host)
            && let Ok(version) = driver.get_version()
            && let Ok(capability) = driver.get_device(0).and_then(|gpu| driver.get_compute_capability(gpu))
        {
            libraries.push(Library::found("CUDA driver", version, &driver.library.path));
            libraries.extend(Nvrtc::find(host, version, capability).map(|nvrtc| nvrtc.describe_library()));
            libraries.push(halogrid_onnx::describe_runtime(host, providers::CUDA));
        }
        libraries.push(halogrid_onnx::check_cudnn(host));
        libraries
    }
}
