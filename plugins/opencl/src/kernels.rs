//! Loads and launches kernels.

use std::ffi::CString;
use std::ptr::null;

use halogrid_sdk::gpu::{Argument, Arithmetic, Gpu, Launch, Target};
use halogrid_sdk::{Cache, DeviceKind, Error, Result};
use ocl::core::{CommandQueue, Mem};
use ocl::ffi;
use parking_lot::Mutex;

use crate::device::OpenClDevice;
use crate::error::{call, create, enqueue};
use crate::info::Quirk;
use crate::query::{query, to_value};

pub struct Kernel {
    name: String,
    parameter_count: usize,
    /// Arguments are state of the handle, so it is held from the first of them to the launch.
    handle: Mutex<ocl::core::Kernel>,
}

impl Gpu for OpenClDevice {
    type Kernel = Kernel;

    fn target(&self) -> &Target {
        &self.properties.target
    }

    fn is_processor(&self) -> bool {
        // Oclgrind is there to check the kernels that a GPU gets.
        self.properties.info.kind == DeviceKind::Cpu && self.properties.quirk != Some(Quirk::Oclgrind)
    }

    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn build(&self, source: &str, arithmetic: Arithmetic) -> Result<Vec<u8>> {
        self.compile_source(source, arithmetic)
    }

    unsafe fn load(&self, binary: &[u8], name: &str, arithmetic: Arithmetic) -> Result<Kernel> {
        let _guard = self.lock_compiler();
        // SAFETY: the trait's contract.
        let program = unsafe { self.load_program(binary, arithmetic) }?;
        let not_found = |cause: &dyn ToString| {
            Error::Argument(format!("the source has no kernel called `{name}` ({})", cause.to_string()))
        };
        let symbol = CString::new(name).map_err(|cause| not_found(&cause))?;
        // SAFETY: the program is built, and the new handle has no other owner.
        unsafe {
            let raw = create!(clCreateKernel(program.as_ptr(), symbol.as_ptr()))
                .map_err(|cause| not_found(&cause))?;
            let handle = Mutex::new(ocl::core::Kernel::from_raw_create_ptr(raw));
            let parameter_count =
                to_value::<ffi::cl_uint>(query!(clGetKernelInfo(raw, ffi::CL_KERNEL_NUM_ARGS))?) as usize;
            Ok(Kernel { name: name.into(), parameter_count, handle })
        }
    }

    fn buffer_bytes(&self) -> usize {
        self.properties.buffer_bytes
    }

    unsafe fn launch(
        &self,
        stream: &CommandQueue,
        kernel: &Kernel,
        launch: Launch,
        arguments: &[Argument<Mem>],
    ) -> Result<()> {
        let Kernel { name, parameter_count, handle } = kernel;
        if arguments.len() != *parameter_count {
            let count = arguments.len();
            return Err(Error::Argument(format!(
                "`{name}` takes {parameter_count} arguments, and was given {count}"
            )));
        }
        let handle = handle.lock();
        for (index, argument) in (0..).zip(arguments) {
            // SAFETY: the size is that of what is pointed to, which is copied before the call returns.
            let set = |size, from| unsafe { call!(clSetKernelArg(handle.as_ptr(), index, size, from)) };
            match argument {
                Argument::Read(buffer) | Argument::Write(buffer) => {
                    set(size_of::<ffi::cl_mem>(), [buffer.as_ptr()].as_ptr().cast())
                }
                Argument::Value(bytes) => set(bytes.len(), bytes.as_ptr().cast()),
            }
            .map_err(|cause| Error::Argument(format!("argument {index} does not fit `{name}` ({cause})")))?;
        }
        let local = launch.threads.map(|threads| threads as usize);
        let global = [0, 1].map(|axis| local[axis] * launch.groups[axis] as usize);
        let (queue, kernel) = (stream.as_ptr(), handle.as_ptr());
        // SAFETY: the trait's contract, and both sizes have two numbers.
        unsafe { enqueue!(clEnqueueNDRangeKernel(queue, kernel, 2, null(), global.as_ptr(), local.as_ptr())) }
    }
}
