//! Compiles OpenCL C into binaries, and binaries into programs.
//!
//! On PoCL a source stands for its own binary. PoCL has a disk cache of its own, and when it is asked
//! for a binary it compiles each kernel once more, for groups of any size, which takes longer than
//! everything else and gives code that never runs.

use std::ptr::null_mut;

use halogrid_sdk::gpu::Arithmetic;
use halogrid_sdk::{Error, Result};
use ocl::core::Program;
use ocl::ffi;
use parking_lot::{Mutex, MutexGuard};

use crate::device::OpenClDevice;
use crate::error::{call, create};
use crate::info::Quirk;
use crate::query::{query, to_text, to_value};

impl OpenClDevice {
    /// Serialises building and loading, where the platform needs that.
    pub fn lock_compiler(&self) -> Option<MutexGuard<'static, ()>> {
        static BUILDING: Mutex<()> = Mutex::new(());
        (self.properties.quirk == Some(Quirk::Oclgrind)).then(|| BUILDING.lock())
    }

    pub fn compile_source(&self, source: &str, arithmetic: Arithmetic) -> Result<Vec<u8>> {
        let _guard = self.lock_compiler();
        let program = self.build_source(source.as_bytes(), arithmetic)?;
        let binary =
            if self.properties.quirk == Some(Quirk::Pocl) { source.into() } else { read_binary(&program)? };
        self.unloaded.lock().insert((binary.clone(), arithmetic), program);
        Ok(binary)
    }

    /// # Safety
    /// `binary` must be a result of [`Self::compile_source`] for `arithmetic`.
    pub unsafe fn load_program(&self, binary: &[u8], arithmetic: Arithmetic) -> Result<Program> {
        let unloaded = self.unloaded.lock().remove(&(binary.into(), arithmetic));
        match unloaded {
            Some(program) => Ok(program),
            None if self.properties.quirk == Some(Quirk::Pocl) => self.build_source(binary, arithmetic),
            None => {
                let (context, id) = (self.context.as_ptr(), self.properties.id.as_raw());
                let (start, length) = (binary.as_ptr(), binary.len());
                // SAFETY: guaranteed by the caller, and there is one device and one binary, of `length` bytes.
                let program = unsafe {
                    create!(clCreateProgramWithBinary(context, 1, &id, &length, &start, null_mut()) as Program)
                };
                self.build_program(program?, arithmetic)
            }
        }
    }

    /// Builds `program` for this device, with the options for `arithmetic`.
    fn build_program(&self, program: Program, arithmetic: Arithmetic) -> Result<Program> {
        let rounding =
            if self.properties.rounds_correctly { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
        let flushing = if arithmetic == Arithmetic::Flushing { " -cl-denorms-are-zero" } else { "" };
        // PoCL tells stderr how many loops its front end left for its back end to vectorise.
        let is_noisy = self.properties.quirk == Some(Quirk::Pocl) && arithmetic != Arithmetic::Fusing;
        let quiet = if is_noisy { " -w" } else { "" };
        let options = format!("-cl-std=CL1.2{rounding}{flushing}{quiet}\0");
        let (raw, id, options) = (program.as_ptr(), self.properties.id.as_raw(), options.as_ptr().cast());
        // SAFETY: the handles are alive, and the options are NUL-terminated.
        unsafe {
            if let Err(cause) = call!(clBuildProgram(raw, 1, &id, options, None, null_mut())) {
                let log = query!(clGetProgramBuildInfo(raw, id, ffi::CL_PROGRAM_BUILD_LOG))?;
                return Err(Error::Provider(format!("{cause}:\n{}", to_text(log))));
            }
        }
        Ok(program)
    }

    fn build_source(&self, source: &[u8], arithmetic: Arithmetic) -> Result<Program> {
        // A length of 0 would mean that the text ends with a zero.
        let source = if source.is_empty() { b" " } else { source };
        let (context, text, length) = (self.context.as_ptr(), source.as_ptr().cast(), source.len());
        // SAFETY: there is one string, of this length.
        let program = unsafe { create!(clCreateProgramWithSource(context, 1, &text, &length) as Program) };
        self.build_program(program?, arithmetic)
    }
}

fn read_binary(program: &Program) -> Result<Vec<u8>> {
    let raw = program.as_ptr();
    // SAFETY: the program has one device, so each result is one item, and `binary` has the size that was reported.
    unsafe {
        let mut binary = vec![0u8; to_value(query!(clGetProgramInfo(raw, ffi::CL_PROGRAM_BINARY_SIZES))?)];
        let (mut start, size) = (binary.as_mut_ptr(), size_of::<*mut u8>());
        call!(clGetProgramInfo(raw, ffi::CL_PROGRAM_BINARIES, size, (&raw mut start).cast(), null_mut()))?;
        Ok(binary)
    }
}
