//! Modules, their functions, and launches.

use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::{Arc, Weak};

use crate::image::{Image, Kernel};
use crate::machine::{Machine, gpu};
use crate::settings::{self, MAX_THREADS};
use crate::{ApiError, Status, give, threads};

const PARAMETER_BYTES: usize = 4096;
/// What a multiprocessor has.
const REGISTERS: u32 = 65_536;
const RESIDENT_THREADS: u32 = 2048;

/// Each queued launch holds a reference to its module.
pub type Module = Image;

pub struct Function {
    module: Weak<Module>,
    kernel: Kernel,
}

/// A piece of a parameter, aligned for any type.
#[repr(align(16))]
#[derive(Clone, Copy)]
struct Chunk(#[expect(dead_code, reason = "kernels read it")] [u8; 16]);

impl Machine {
    fn function(&mut self, handle: usize) -> (Arc<Module>, Kernel) {
        let Function { module, kernel } = self.functions.get(handle);
        (module.upgrade().expect("the function's module is loaded"), *kernel)
    }

    /// # Safety
    /// There must be a pointer to each of the kernel's parameters.
    unsafe fn launch(
        &mut self,
        function: usize,
        groups: [u32; 3],
        threads: [u32; 3],
        stream: usize,
        parameters: *const *const u8,
    ) -> Status {
        let (module, kernel) = self.function(function);
        let entry = kernel.entry.expect("a real compiler's binary cannot run here");
        let max_threads =
            if entry.launch_bounds == 0 { MAX_THREADS.into() } else { entry.launch_bounds as u64 };
        // HIP counts the threads along each axis in 32 bits.
        let max_x = if settings::is_hip() { u32::MAX / threads[0].max(1) } else { i32::MAX as u32 };
        let within = |(count, limit): (u32, u32)| (1..=limit).contains(&count);
        if !(groups.into_iter().zip([max_x, 65_535, 65_535]).all(within)
            && (1..=max_threads).contains(&threads.into_iter().map(u64::from).product()))
        {
            return Err(ApiError::InvalidValue);
        }
        // SAFETY: guaranteed by the caller, and the module is loaded.
        let values: Vec<_> = unsafe {
            let sizes = (0..).map(|at| *entry.sizes.add(at)).take_while(|&size| size > 0);
            assert!(sizes.clone().sum::<usize>() <= PARAMETER_BYTES, "the parameters fit");
            let copy = |(at, size): (usize, usize)| {
                let mut value = vec![Chunk([0; 16]); size.div_ceil(16)];
                slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size)
                    .copy_from_slice(slice::from_raw_parts(*parameters.add(at), size));
                value
            };
            sizes.enumerate().map(copy).collect()
        };
        self.queue(stream, move || {
            let pointers: Vec<_> = values.iter().map(|value| value.as_ptr().cast()).collect();
            // SAFETY: the module is loaded, and the machine's lock lets one launch run at a time.
            unsafe { threads::run(entry, groups, threads, pointers.as_ptr()) };
            drop(module);
        })
    }
}

entries! {
    [cuModuleLoadData, hipModuleLoadData](module: *mut usize, image: *const u8) {
        give(module, gpu()?.modules.add(Arc::new(Image::read(image))))
    }
    [cuModuleUnload, hipModuleUnload](module: usize) {
        assert_eq!(Arc::strong_count(&gpu()?.modules.remove(module)), 1, "no launch of the module is queued");
        Ok(())
    }
    [cuModuleGetFunction, hipModuleGetFunction](function: *mut usize, module: usize, name: *const c_char) {
        let mut gpu = gpu()?;
        let module = gpu.modules.get(module);
        let kernel = module.kernel(&CStr::from_ptr(name).to_string_lossy()).ok_or(ApiError::NotFound)?;
        let shared_bytes = kernel.entry.map_or(0, |entry| entry.shared_bytes());
        assert!(shared_bytes <= settings::shared_bytes(), "{shared_bytes} bytes of shared memory do not fit");
        let module = Arc::downgrade(module);
        give(function, gpu.functions.add(Function { module, kernel }))
    }
    [cuFuncGetAttribute, hipFuncGetAttribute](value: *mut u32, which: i32, function: usize) {
        let (_, kernel) = gpu()?.function(function);
        match which {
            3 => give(value, kernel.local_bytes),
            4 => give(value, kernel.registers),
            _ => panic!("attribute {which} is not emulated"),
        }
    }
    [cuOccupancyMaxActiveBlocksPerMultiprocessor, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor](
        groups: *mut u32, function: usize, threads: u32, _shared_bytes: usize,
    ) {
        let (_, kernel) = gpu()?.function(function);
        give(groups, (RESIDENT_THREADS.min(REGISTERS / kernel.registers.max(1)) / threads).min(32))
    }
    [cuLaunchKernel, hipModuleLaunchKernel](
        function: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        shared_bytes: u32, stream: usize, parameters: *const *const u8, extra: usize,
    ) {
        assert_eq!((shared_bytes, extra), (0, 0), "neither is emulated");
        gpu()?.launch(function, [x, y, z], [width, height, depth], stream, parameters)
    }
}
