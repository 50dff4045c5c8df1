//! NVRTC and hiprtc. The host's C++ compiler makes a shared library of the source, which is the binary.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::{fs, slice};

use crate::{ApiError, Status, give, image, settings};

const PRELUDE: &str = include_str!("prelude.hpp");
/// A misaligned access traps, as it does on a GPU.
const FLAGS: &str = "-std=gnu++17 -march=native -w -pipe -shared -fPIC -nostdlib -fno-exceptions \
    -fno-math-errno -fno-strict-aliasing -fno-semantic-interposition -fno-gnu-unique \
    -fsanitize=alignment -fsanitize-undefined-trap-on-error";
/// Options that ask for what the host does anyway. Any that lowers precision is missing, and so rejected.
const CUDA_OPTIONS: [&str; 6] =
    ["--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=true", "--fmad=false", "--no-cache"];
const HIP_OPTIONS: [&str; 3] = ["-O3", "-fno-gpu-flush-denormals-to-zero", "-ffp-contract=off"];

#[derive(Default)]
struct Program {
    source: String,
    log: Vec<u8>,
    binary: Vec<u8>,
    is_ptx: bool,
}

fn architectures() -> &'static [i32] {
    let all = &[50, 60, 70, 75, 80, 86, 89, 90, 100, 120];
    if settings::version() < [13, 0] { &all[..8] } else { &all[3..] }
}

/// Returns a line for each `__global__` function, which tells the driver how to call it.
fn entry_points(source: &str) -> String {
    let entry = |declaration: &str| {
        let (mut bounds, mut rest) = ("0", declaration);
        loop {
            let (head, tail) = rest.split_once('(')?;
            match head.split_whitespace().next_back()? {
                "__launch_bounds__" => (bounds, rest) = tail.split_once(')')?,
                name => return Some(format!("\nEMULATED_ENTRY({name}, {})", bounds.split(',').next()?)),
            }
        }
    };
    source.split("__global__").skip(1).filter_map(entry).collect()
}

impl Program {
    /// Returns the host compiler's flags for what the options ask.
    fn flags(&mut self, options: &[&str]) -> Vec<String> {
        let (target, known) = match settings::capability() {
            None => (format!("--offload-arch={}", settings::architecture()), &HIP_OPTIONS[..]),
            Some(gpu) => {
                let best = *architectures().iter().rfind(|&&known| known <= gpu).expect("it knows the GPU");
                self.is_ptx = best != gpu;
                let kind = if self.is_ptx { "compute" } else { "sm" };
                (format!("--gpu-architecture={kind}_{best}"), &CUDA_OPTIONS[..])
            }
        };
        assert!(options.contains(&&*target), "{options:?} lack {target}");
        assert!(
            options.iter().all(|it| *it == target || known.contains(it)),
            "{options:?} are not all known"
        );
        assert!(settings::version() >= [12, 9] || !options.contains(&"--no-cache"), "it has no cache yet");
        // Both vendors fuse unless they are told not to.
        let fuses = !options.iter().any(|option| ["--fmad=false", "-ffp-contract=off"].contains(option));
        let expected = [
            (true, &*format!("-DEMULATED_LANES={}", settings::lanes())),
            (settings::is_hip(), "-DEMULATED_HIP"),
            (settings::is_hip() && settings::version() < [6, 0], "-DEMULATED_ROUGH_SQRT"),
            // Fusing needs the higher level, and the lower one compiles a quarter faster.
            (true, if fuses { "-O1" } else { "-Og" }),
            (fuses, "-fexpensive-optimizations"),
            (true, if fuses { "-ffp-contract=fast" } else { "-ffp-contract=off" }),
        ];
        expected.into_iter().filter(|(expected, _)| *expected).map(|(_, flag)| flag.into()).collect()
    }

    fn compile(&mut self, options: &[&str]) -> Status {
        let directory = tempfile::tempdir().expect("there is a temporary directory");
        let (input, output) = (directory.path().join("kernel.cpp"), directory.path().join("kernel.so"));
        // Kernels may be declared through macros.
        fs::write(&input, &self.source).expect("the disk has space");
        let expanded = Command::new("g++").args(["-E", "-P"]).arg(&input).output().expect("g++ is installed");
        let entry_points = entry_points(&String::from_utf8_lossy(&expanded.stdout));
        fs::write(&input, [PRELUDE, &self.source, &entry_points].concat()).expect("the disk has space");
        let mut command = Command::new("g++");
        command.args(FLAGS.split_whitespace()).args(self.flags(options));
        let result = command.arg(input).arg("-o").arg(&output).args(["-lm", "-lgcc"]).output();
        self.log = [&result.expect("g++ is installed").stderr[..], &[0]].concat();
        self.binary = image::wrap(&fs::read(output).map_err(|_| ApiError::Compilation)?);
        Ok(())
    }
}

/// # Safety
/// `to` must be large enough for them.
unsafe fn give_all<T: Copy>(to: *mut T, values: &[T]) -> Status {
    // SAFETY: guaranteed by the caller.
    unsafe { to.copy_from(values.as_ptr(), values.len()) };
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(_: u32) -> *const c_char {
    c"NVRTC_ERROR_COMPILATION".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(_: u32) -> *const c_char {
    c"HIPRTC_ERROR_COMPILATION".as_ptr()
}

entries! {
    [nvrtcVersion](major: *mut i32, minor: *mut i32) {
        [*major, *minor] = settings::version();
        Ok(())
    }
    [nvrtcGetNumSupportedArchs](count: *mut i32) {
        give(count, architectures().len() as i32)
    }
    [nvrtcGetSupportedArchs](list: *mut i32) {
        give_all(list, architectures())
    }
    [nvrtcCreateProgram, hiprtcCreateProgram](
        program: *mut Box<Program>, source: *const c_char, _name: usize, headers: i32, _texts: usize, _names: usize,
    ) {
        assert_eq!(headers, 0);
        let source = CStr::from_ptr(source).to_string_lossy().into();
        give(program, Box::new(Program { source, ..Program::default() }))
    }
    [nvrtcDestroyProgram, hiprtcDestroyProgram](program: &mut Option<Box<Program>>) {
        assert!(program.take().is_some());
        Ok(())
    }
    [nvrtcCompileProgram, hiprtcCompileProgram](program: &mut Program, count: i32, options: *const *const c_char) {
        let text = |&option| CStr::from_ptr(option).to_str().expect("an option is ASCII");
        program.compile(&slice::from_raw_parts(options, count as usize).iter().map(text).collect::<Vec<_>>())
    }
    [nvrtcGetProgramLogSize, hiprtcGetProgramLogSize](program: &Program, size: *mut usize) {
        give(size, program.log.len())
    }
    [nvrtcGetProgramLog, hiprtcGetProgramLog](program: &Program, log: *mut u8) {
        give_all(log, &program.log)
    }
    [nvrtcGetCUBINSize, hiprtcGetCodeSize](program: &Program, size: *mut usize) {
        assert!(!program.is_ptx, "a virtual architecture has no cubin");
        give(size, program.binary.len())
    }
    [nvrtcGetPTXSize](program: &Program, size: *mut usize) {
        assert!(program.is_ptx, "a driver may refuse the PTX of a newer NVRTC, so the cubin is the one to take");
        give(size, program.binary.len())
    }
    [nvrtcGetCUBIN, nvrtcGetPTX, hiprtcGetCode](program: &Program, binary: *mut u8) {
        give_all(binary, &program.binary)
    }
}
