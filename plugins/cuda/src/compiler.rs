//! Finds an NVRTC that suits the driver and the GPU, and sets the options that keep the arithmetic contract.

use std::ffi::c_int;
use std::fmt;
use std::path::{Path, PathBuf};

use halogrid_sdk::gpu::Arithmetic;
use halogrid_sdk::vendor::{Compiler, LibrarySearch, Rtc, VendorLibrary, list_installation_directories};
use halogrid_sdk::{Host, Library, Result, Version};

/// The major versions of NVRTC, newest first. A driver loads the code of those up to its own.
const MAJOR_VERSIONS: [u32; 2] = [13, 12];
/// Subnormals are almost free on these GPUs, so they are never flushed.
const IEEE_OPTIONS: [&str; 3] = ["--ftz=false", "--prec-div=true", "--prec-sqrt=true"];

/// NVRTC, configured for one GPU.
pub struct Nvrtc {
    rtc: Rtc,
    path: PathBuf,
    version: Version,
    driver_version: Version,
    options: Vec<String>,
    /// Whether it supports the GPU's own architecture. If not, it emits PTX for the driver to compile.
    emits_cubin: bool,
}

impl Nvrtc {
    /// Returns the first NVRTC that supports `compute_capability`, or else the first that supports an older one.
    /// An error gives the reason for each candidate.
    pub fn find(host: &Host, driver_version: Version, compute_capability: c_int) -> Result<Self, String> {
        let usable_majors = MAJOR_VERSIONS.into_iter().filter(|&major| major <= driver_version.major);
        let file_name = |major| {
            if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
        };
        let file_names: Vec<_> = usable_majors.map(file_name).collect();
        let names: Vec<_> = file_names.iter().map(String::as_str).collect();
        let toolkits = list_installation_directories(&["CUDA_PATH", "CUDA_HOME"], "/usr/local/cuda");
        let search = LibrarySearch { names: &names, runtimes: &["nvrtc"], directories: &toolkits };
        let (mut fallback, mut causes) = (None, Vec::new());
        for path in search.list_candidates(host) {
            match Self::open(&path, driver_version, compute_capability) {
                Ok(nvrtc) if nvrtc.emits_cubin => return Ok(nvrtc),
                Ok(nvrtc) => _ = fallback.get_or_insert(nvrtc),
                Err(cause) => causes.push(cause),
            }
        }
        fallback.ok_or_else(|| causes.join("; "))
    }

    fn open(path: &Path, driver_version: Version, capability: c_int) -> Result<Self, String> {
        type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> u32;
        type GetIntegers = unsafe extern "C" fn(*mut c_int) -> u32;
        let library = VendorLibrary::open(path)?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: these are the functions' types, and `supported` has the length that NVRTC reports.
        let supported = unsafe {
            library.get_function::<GetVersion>("nvrtcVersion")?(&raw mut major, &raw mut minor);
            library.get_function::<GetIntegers>("nvrtcGetNumSupportedArchs")?(&raw mut count);
            let mut supported = vec![0; count as usize];
            library.get_function::<GetIntegers>("nvrtcGetSupportedArchs")?(supported.as_mut_ptr());
            supported
        };
        let target = supported.into_iter().filter(|&target| target <= capability).max().ok_or_else(|| {
            format!(
                "{} is NVRTC {major}.{minor}, which no longer compiles for sm_{capability}",
                path.display()
            )
        })?;
        // NVRTC opens its builtins by name alone, which finds a library that is already loaded. If this
        // fails the system's search may still succeed, and NVRTC's log reports it if not.
        let _ = VendorLibrary::open(&path.with_file_name(if cfg!(windows) {
            format!("nvrtc-builtins64_{major}{minor}.dll")
        } else {
            format!("libnvrtc-builtins.so.{major}.{minor}")
        }));
        let emits_cubin = target == capability;
        let (prefix, output) = if emits_cubin { ("sm", "CUBIN") } else { ("compute", "PTX") };
        // SAFETY: `library` is NVRTC.
        let rtc = unsafe { Rtc::new(&library, "nvrtc", output) }?;
        let mut options = vec![format!("--gpu-architecture={prefix}_{target}")];
        options.extend(IEEE_OPTIONS.map(String::from));
        let version = Version::new(major as u32, minor as u32, 0);
        Ok(Self { rtc, path: path.into(), version, driver_version, options, emits_cubin })
    }

    pub fn describe_library(&self) -> Library {
        Library::found("NVRTC", self.version, &self.path)
    }
}

impl Compiler for Nvrtc {
    fn compile(&self, source: &str, arithmetic: Arithmetic) -> Result<Vec<u8>> {
        let mut options = self.options.clone();
        options.push(format!("--fmad={}", arithmetic == Arithmetic::Fusing));
        // NVRTC would keep a second copy of each binary, outside the host's cache.
        options.extend((self.version >= Version::new(12, 9, 0)).then(|| "--no-cache".into()));
        self.rtc.compile(source, &options)
    }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA {}, NVRTC {} {}", self.driver_version, self.version, self.options.join(" "))
    }
}
