//! The calls and facts that are specific to HIP.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use halogrid_onnx::{Session, providers};
use halogrid_sdk::gpu::Dialect;
use halogrid_sdk::vendor::{
    DeviceAttributes, Driver, LibrarySearch, MemoryKind, PitchedPointer, list_installation_directories,
    read_output,
};
use halogrid_sdk::{
    DeviceInfo, Error, ExecutionProvider, Flags, Host, Library, ModelSource, Result, Shape, Version,
};
use hip_sys::hiprt::{hipDeviceAttribute_t::*, hipFunction_attribute::*, *};

use crate::compiler::Hiprtc;
use crate::symbols::Hip;

/// The runtime of ROCm 7, 6 and 5.
const LIBRARY_NAMES: [&str; 3] = if cfg!(windows) {
    ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
} else {
    ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"]
};
/// Each function that fills a fixed version of `hipDeviceProp_t`, and the offset of `gcnArchName` in it.
const PROPERTY_LAYOUTS: [(&str, usize); 2] =
    [("hipGetDevicePropertiesR0600", 1160), ("hipGetDeviceProperties", 396)];

impl Hip {
    fn get_version(&self) -> Result<Version> {
        // SAFETY: the call writes one integer.
        let number = unsafe { read_output(|version| self.hipRuntimeGetVersion(version)) }?.cast_unsigned();
        Ok(Version::new(number / 10_000_000, number / 100_000 % 100, number % 100_000))
    }

    /// Returns the error for a runtime that cannot start or count its devices because of `cause`.
    fn explain_missing_devices(&self, cause: &Error) -> Error {
        Error::Provider(format!(
            "{} finds no AMD GPU: {cause}; with one, install the amdgpu driver, and get access to /dev/kfd and \
             /dev/dri (the `render` group, or `docker run --device`)",
            self.library.path.display()
        ))
    }

    /// Returns the instruction set of `device` and its modes, as `gfx90a:sramecc+:xnack-`. No attribute gives it,
    /// and the layout of the struct that does changed in HIP 6.
    fn get_architecture(&self, device: c_int) -> Option<String> {
        #[repr(C, align(8))]
        struct Properties([u8; 2048]);
        type GetProperties = unsafe extern "C" fn(*mut Properties, c_int) -> u32;

        PROPERTY_LAYOUTS.into_iter().find_map(|(symbol, offset)| {
            let mut properties = Properties([0; _]);
            // SAFETY: this is the function's type, and both versions of the struct fit the buffer.
            let status = unsafe {
                self.library.get_function::<GetProperties>(symbol).ok()?(&raw mut properties, device)
            };
            let name = CStr::from_bytes_until_nul(&properties.0[offset..]).ok()?.to_string_lossy();
            (status == 0 && name.starts_with("gfx")).then(|| name.into())
        })
    }
}

fn has_rocm_provider(host: &Host) -> bool {
    halogrid_onnx::require_provider(host, providers::ROCM).is_ok()
}

// SAFETY: each method forwards to the runtime's function for that purpose.
unsafe impl Driver for Hip {
    type Architecture = String;
    type Compiler = Hiprtc;
    type Model = Session;

    const PROVIDER_NAME: &CStr = c"rocm";
    const API_NAME: &str = "HIP";
    const DIALECT: Dialect = Dialect::Hip;
    /// The runtime has shut down, a kernel faulted or timed out, or the hardware failed.
    const FATAL_STATUSES: &[u32] = &[4, 53, 214, 700, 702, 709, 710, 719];
    const DEVICE_ATTRIBUTES: DeviceAttributes<hipDeviceAttribute_t> = DeviceAttributes {
        integrated: hipDeviceAttributeIntegrated,
        multiprocessor_count: hipDeviceAttributeMultiprocessorCount,
        warp_size: hipDeviceAttributeWarpSize,
        max_threads_per_block: hipDeviceAttributeMaxThreadsPerBlock,
        max_shared_memory_per_block: hipDeviceAttributeMaxSharedMemoryPerBlock,
        max_pitch: hipDeviceAttributeMaxPitch,
    };
    const RESOURCE_ATTRIBUTES: [hipFunction_attribute; 2] =
        [HIP_FUNC_ATTRIBUTE_NUM_REGS, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES];
    const STREAM_NON_BLOCKING: c_uint = hipStreamNonBlocking;
    const EVENT_DISABLE_TIMING: c_uint = hipEventDisableTiming;

    fn load(host: &Host) -> Result<Self> {
        let directories = &list_installation_directories(&["ROCM_PATH", "HIP_PATH"], "/opt/rocm");
        // A distribution's old runtime on the system's path must not hide AMD's newer one.
        let load = |name| LibrarySearch { names: &[name], runtimes: &[], directories }.load(host);
        let library = LIBRARY_NAMES[1..].iter().fold(load(LIBRARY_NAMES[0]), |newer, &name| {
            newer.or_else(|cause| load(name).map_err(|_| cause))
        });
        let driver = library.and_then(Self::resolve).map_err(|cause| {
            Error::Provider(format!(
                "there is no usable HIP runtime: {cause}; with an AMD GPU, install ROCm 5, 6 or 7, or set \
                 ROCM_PATH to where it is"
            ))
        })?;
        // SAFETY: `hipInit` may be called any number of times.
        unsafe { driver.hipInit(0) }.map_err(|error| driver.explain_missing_devices(&error))?;
        Ok(driver)
    }

    fn describe_status(&self, status: u32) -> Option<&'static CStr> {
        type GetErrorString = unsafe extern "C" fn(u32) -> *const c_char;
        // SAFETY: this is the function's type, and it returns a static string for every status.
        unsafe {
            let get = self.library.get_function::<GetErrorString>("hipGetErrorString").ok()?;
            Some(CStr::from_ptr(get(status)))
        }
    }

    fn count_devices(&self) -> Result<c_int> {
        // SAFETY: the call writes one integer.
        let count = unsafe { read_output(|count| self.hipGetDeviceCount(count)) };
        count.map_err(|error| self.explain_missing_devices(&error))
    }

    /// Omits the UUID, because HIP invents one that no other API shares.
    fn identify_device(&self, device: c_int, info: &mut DeviceInfo) -> Result<String> {
        let architecture = self.get_architecture(device).ok_or_else(|| {
            let path = self.library.path.display();
            Error::Provider(format!(
                "{path} names no architecture for device {device}; install ROCm 5, 6 or 7"
            ))
        })?;
        // The name comes from a file of libdrm, which containers often lack.
        if info.name.is_empty() {
            info.name = format!("AMD {architecture}");
        }
        Ok(architecture)
    }

    fn find_compiler(&self, _: &Host, architecture: &String, _: &str) -> Result<Hiprtc> {
        Hiprtc::find(&self.library, self.get_version()?, architecture)
    }

    fn retain_context(&self, device: c_int) -> Result<c_int> {
        Ok(device)
    }

    unsafe fn allocate(&self, address: *mut u64, bytes: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller, and HIP exists only where a pointer has 64 bits.
        unsafe { self.hipMalloc(address.cast(), bytes) }
    }

    unsafe fn allocate_pitched(&self, address: *mut u64, pitch: *mut usize, shape: Shape) -> Result<()> {
        // SAFETY: as in `allocate`.
        unsafe { self.hipMallocPitch(address.cast(), pitch, shape.row_bytes, shape.rows) }
    }

    unsafe fn allocate_pinned(&self, memory: *mut *mut c_void, bytes: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.hipHostMalloc(memory, bytes, hipHostMallocDefault) }
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.hipFree(address as *mut c_void) }
    }

    unsafe fn owns_address(&self, _: c_int, address: u64) -> Result<bool> {
        // SAFETY: the call writes one pointer and one size.
        unsafe { self.hipMemGetAddressRange(&mut ptr::null_mut(), &mut 0, address as *mut c_void) }
            .map(|()| true)
    }

    unsafe fn zero(&self, to: PitchedPointer, shape: Shape, stream: hipStream_t) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match shape.rows {
                1 => self.hipMemsetAsync(to.as_ptr(), 0, shape.row_bytes, stream),
                rows => self.hipMemset2DAsync(to.as_ptr(), to.pitch, 0, shape.row_bytes, rows, stream),
            }
        }
    }

    unsafe fn copy(
        &self,
        to: PitchedPointer,
        from: PitchedPointer,
        shape: Shape,
        stream: hipStream_t,
    ) -> Result<()> {
        let kind = match (from.kind, to.kind) {
            (MemoryKind::Host, _) => hipMemcpyKind::hipMemcpyHostToDevice,
            (_, MemoryKind::Host) => hipMemcpyKind::hipMemcpyDeviceToHost,
            _ => hipMemcpyKind::hipMemcpyDeviceToDevice,
        };
        let (target, source, width) = (to.as_ptr(), from.as_ptr(), shape.row_bytes);
        // SAFETY: guaranteed by the caller.
        unsafe {
            match shape.rows {
                1 => self.hipMemcpyAsync(target, source, width, kind, stream),
                rows => {
                    self.hipMemcpy2DAsync(target, to.pitch, source, from.pitch, width, rows, kind, stream)
                }
            }
        }
    }

    unsafe fn query_event(&self, event: hipEvent_t) -> Result<bool> {
        // SAFETY: guaranteed by the caller.
        self.check_completion("hipEventQuery", unsafe { (self.hipEventQuery)(event) })
    }

    fn get_execution_provider(ordinal: usize, flags: Flags, host: &Host) -> ExecutionProvider {
        providers::rocm(ordinal, flags, has_rocm_provider(host))
    }

    fn load_model(source: &ModelSource, host: &Host) -> Result<Session> {
        Session::load(source, host)
    }

    /// Omits a missing HIP runtime, since listing the devices reports it.
    fn list_libraries(host: &Host) -> Vec<Library> {
        let mut libraries = Vec::new();
        if let Ok(driver) = Self::load(host)
            && let Ok(version) = driver.get_version()
        {
            let provider = if has_rocm_provider(host) { providers::ROCM } else { providers::MIGRAPHX };
            libraries.push(Library::found("HIP runtime", version, &driver.library.path));
            libraries.push(halogrid_onnx::describe_runtime(host, provider));
        }
        libraries.push(halogrid_onnx::check_miopen(host));
        libraries
    }
}
