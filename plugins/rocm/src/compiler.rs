//! Finds the runtime's own hiprtc, and sets the options that keep the arithmetic contract.

use std::fmt;

use halogrid_sdk::gpu::Arithmetic;
use halogrid_sdk::vendor::{Compiler, Rtc, VendorLibrary};
use halogrid_sdk::{Error, Result, Version};

/// Subnormals are almost free on these GPUs, so they are never flushed. Division is correctly rounded by default.
const OPTIONS: [&str; 2] = ["-O3", "-fno-gpu-flush-denormals-to-zero"];
/// The oldest version whose `sqrtf` is known to be correctly rounded. That of 5.2 is not, with any option.
const MIN_EXACT_SQRT_VERSION: Version = Version::new(6, 3, 0);
/// A square root in `double` is precise enough that rounding it again gives the correctly rounded `float`.
const EXACT_SQRT_PRELUDE: &str = "#define sqrtf(x) ((float)sqrt((double)(x)))\n#line 1\n";

/// hiprtc, configured for one GPU.
pub struct Hiprtc {
    rtc: Rtc,
    /// The runtime's version, since hiprtc reports the same number in every release.
    version: Version,
    options: Vec<String>,
}

impl Hiprtc {
    /// Loads the hiprtc beside `runtime`, or inside it as in early releases of HIP 5, for `architecture`.
    pub fn find(runtime: &VendorLibrary, version: Version, architecture: &str) -> Result<Self> {
        let Version { major, minor, .. } = version;
        let file_name = if cfg!(windows) {
            format!("hiprtc{major:02}{minor:02}.dll")
        } else {
            format!("libhiprtc.so.{major}")
        };
        // SAFETY: the symbols of these libraries with this prefix are hiprtc's.
        let resolve = |library: &VendorLibrary| unsafe { Rtc::new(library, "hiprtc", "Code") };
        let rtc = VendorLibrary::open(&runtime.path.with_file_name(file_name))
            .and_then(|library| resolve(&library))
            .or_else(|cause| resolve(runtime).map_err(|_| cause))
            .map_err(|cause| {
                Error::Provider(format!(
                    "HIP {major}.{minor} works, but there is no hiprtc to compile kernels: {cause}; install that \
                     of the same ROCm release"
                ))
            })?;
        let mut options = vec![format!("--offload-arch={architecture}")];
        options.extend(OPTIONS.map(String::from));
        Ok(Self { rtc, version, options })
    }
}

impl Compiler for Hiprtc {
    fn compile(&self, source: &str, arithmetic: Arithmetic) -> Result<Vec<u8>> {
        if arithmetic == Arithmetic::Fusing {
            return self.rtc.compile(source, &self.options);
        }
        let prelude = if self.version < MIN_EXACT_SQRT_VERSION { EXACT_SQRT_PRELUDE } else { "" };
        let options = [&self.options[..], &["-ffp-contract=off".into()]].concat();
        self.rtc.compile(&[prelude, source].concat(), &options)
    }
}

impl fmt::Display for Hiprtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HIP {} {}", self.version, self.options.join(" "))
    }
}
