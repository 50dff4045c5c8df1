//! Finds and starts ONNX Runtime.

use std::ffi::CStr;
use std::path::PathBuf;
use std::ptr;
use std::sync::Arc;

use halogrid_sdk::vendor::{LibrarySearch, VendorLibrary};
use halogrid_sdk::{Error, Host, Result, Version};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::{ortsys, sys};
use parking_lot::Mutex;

pub(crate) const NAME: &str = "ONNX Runtime";
/// Names the library's file, here as for any other user of `ort`.
const PATH_VARIABLE: &str = "ORT_DYLIB_PATH";
const TELEMETRY_VARIABLE: &str = "ORT_DISABLE_TELEMETRY";

const SEARCH: LibrarySearch = LibrarySearch {
    names: cfg_select! {
        windows => &["onnxruntime.dll"],
        target_vendor = "apple" => &["libonnxruntime.dylib"],
        _ => &["libonnxruntime.so.1", "libonnxruntime.so"],
    },
    // Every build serves the CPU, so those that also serve a GPU come first.
    runtimes: &[
        "onnxruntime-gpu",
        "onnxruntime-migraphx",
        "onnxruntime-directml",
        "onnxruntime",
        "onnxruntime-openvino",
    ],
    directories: &[],
};

/// The build of ONNX Runtime that this process uses.
pub(crate) struct Runtime {
    pub environment: Environment,
    pub version: Version,
    pub file: PathBuf,
    pub providers: Vec<String>,
}

/// Turns an error of ONNX Runtime into ours.
pub(crate) fn convert_error<R>(error: ort::Error<R>) -> Error {
    Error::Provider(format!("{NAME} says: {}", error.message().trim_end()))
}

impl Runtime {
    /// Returns the runtime. A failure is not remembered, so one that is installed later is found.
    pub fn get(host: &Host) -> Result<&'static Self> {
        static STARTED: Mutex<Option<&'static Runtime>> = Mutex::new(None);
        let mut started = STARTED.lock();
        if let Some(runtime) = *started {
            return Ok(runtime);
        }
        let explain =
            |cause| format!("{NAME} cannot be loaded ({cause}); run `halogrid install onnxruntime`");
        let runtime = Self::start(host).map_err(explain).map_err(Error::Unsupported)?;
        Ok(started.insert(Box::leak(Box::new(runtime))))
    }

    fn start(host: &Host) -> Result<Self, String> {
        if std::env::var_os(TELEMETRY_VARIABLE).is_none_or(|value| value != "1") {
            // SAFETY: this could race with a foreign thread that reads the environment. The library has no
            // other switch that acts before it starts to report, and it is set once in a process.
            unsafe { std::env::set_var(TELEMETRY_VARIABLE, "1") };
        }
        // Each plugin has its own copy of this code, and two builds of the library clash in one process.
        let path = host.resolve_shared_path(NAME, || {
            match std::env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()) {
                Some(path) => VendorLibrary::open(path.as_ref())
                    .map(|library| library.path)
                    .map_err(|cause| format!("{PATH_VARIABLE} names it: {cause}")),
                None => SEARCH.load(host).map(|library| library.path),
            }
        })?;
        let library = VendorLibrary::open(&path)?;
        let file = library.locate_symbol("OrtGetApiBase")?;
        let builder = ort::init_from(&file).map_err(|error| error.to_string())?;
        // SAFETY: this is the type of the library's one entry, whose answer and its text are static.
        let version = unsafe {
            let base = library
                .get_function::<unsafe extern "system" fn() -> *const sys::OrtApiBase>("OrtGetApiBase")?;
            CStr::from_ptr(((*base()).GetVersionString)()).to_string_lossy()
        };
        let version = Version::parse(&version).ok_or_else(|| format!("its version is {version:?}"))?;
        let providers = list_providers().map_err(|error| error.to_string())?;
        let builder = builder.with_name("halogrid").with_telemetry(false).with_logger(Arc::new(log));
        let environment = builder.build().map_err(|error| error.to_string())?;
        environment.set_log_level(LogLevel::Warning);
        Ok(Self { environment, version, file, providers })
    }

    pub fn has(&self, provider: &str) -> bool {
        self.providers.iter().any(|name| name == provider)
    }
}

/// Its errors come back as results too, and most of its warnings are about how a model was exported.
fn log(level: LogLevel, _category: &str, _session: &str, _location: &str, message: &str) {
    match level {
        LogLevel::Verbose | LogLevel::Info => tracing::trace!("{message}"),
        _ => tracing::info!("{message}"),
    }
}

fn list_providers() -> ort::Result<Vec<String>> {
    let (mut names, mut count) = (ptr::null_mut(), 0);
    ortsys![unsafe GetAvailableProviders(&mut names, &mut count)?];
    // SAFETY: the library returned this many NUL-terminated names, which are released only below.
    let copy = |index| unsafe { CStr::from_ptr(*names.add(index)) }.to_string_lossy().into_owned();
    let providers = (0..count as usize).map(copy).collect();
    ortsys![unsafe ReleaseAvailableProviders(names, count)?];
    Ok(providers)
}
