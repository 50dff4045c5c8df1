//! Loads OpenCL's loader at run time.
//!
//! ocl's bindings are plain imports, and a plugin that imported them could not even be opened on a
//! machine without OpenCL, let alone say what to install. So each is defined here, as a jump
//! through an address that [`load`] fills in.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use halogrid_sdk::vendor::{LibrarySearch, VendorLibrary};
use halogrid_sdk::{Error, Host, Result};

const NAME: &str = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };

macro_rules! functions {
    ($($name:ident)*) => {
        $(
            #[expect(non_upper_case_globals, reason = "it has the name of its function")]
            static $name: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            std::arch::global_asm!(
                ".text\n .p2align 2",
                concat!(".globl ", stringify!($name), "\n", stringify!($name), ":"),
                #[cfg(target_arch = "x86_64")]
                "jmp qword ptr [rip + {address}]",
                #[cfg(target_arch = "aarch64")]
                "adrp x16, {address}\n ldr x16, [x16, :lo12:{address}]\n br x16",
                address = sym $name,
            );
        )*

        fn bind(library: &VendorLibrary) -> Result<(), String> {
            // SAFETY: the address is only jumped to, by callers that have ocl's signature for the name.
            $($name.store(unsafe { library.get_function(stringify!($name)) }?, Ordering::Release);)*
            Ok(())
        }
    };
}

functions! {
    clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo
    clCreateContext clReleaseContext
    clCreateCommandQueue clGetCommandQueueInfo clRetainCommandQueue clReleaseCommandQueue clFlush clFinish
    clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clWaitForEvents clGetEventInfo clReleaseEvent
    clCreateBuffer clGetMemObjectInfo clRetainMemObject clReleaseMemObject
    clEnqueueMapBuffer clEnqueueUnmapMemObject clEnqueueFillBuffer
    clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer
    clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
    clCreateProgramWithSource clCreateProgramWithBinary clBuildProgram
    clGetProgramInfo clGetProgramBuildInfo clReleaseProgram
    clCreateKernel clGetKernelInfo clSetKernelArg clEnqueueNDRangeKernel clReleaseKernel
}

/// Loads the ICD loader. It must have succeeded before any function of OpenCL is called.
pub fn load(host: &Host) -> Result<()> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
    let directories = ["/usr/local/cuda/lib64", "/opt/rocm/lib"].map(PathBuf::from);
    let search = LibrarySearch { names: &[NAME], directories: &directories, ..LibrarySearch::default() };
    OUTCOME.get_or_init(|| bind(&search.load(host)?)).clone().map_err(|cause| {
        Error::NoDevice(format!(
            "there is no loader for OpenCL 1.2 ({cause}); install one (on Debian and Ubuntu, \
             ocl-icd-libopencl1), and the OpenCL driver of your device"
        ))
    })
}
