//! What an execution provider needs beyond ONNX Runtime itself, checked before a model is loaded so
//! that an error has a name and a remedy.

use std::path::Path;

use halogrid_sdk::vendor::{CUDNN, MIOPEN, VendorLibrary};
use halogrid_sdk::{Error, Flags, Host, Library, Result, Version};
use serde_json::Value;

use crate::providers;
use crate::runtime::{NAME, Runtime};

impl Runtime {
    /// Returns what `halogrid install` recorded about this build, or null for one from elsewhere.
    fn read_metadata(&self) -> Value {
        let read = |directory: &Path| {
            serde_json::from_slice(&std::fs::read(directory.join("runtime.json")).ok()?).ok()
        };
        self.file.ancestors().nth(2).and_then(read).unwrap_or_default()
    }

    fn get_built_for(&self, library: &str) -> Option<Version> {
        Version::parse(self.read_metadata()["built_for"][library].as_str()?)
    }
}

/// Describes ONNX Runtime, for the list of libraries of a provider whose devices need this execution provider.
pub fn describe_runtime(host: &Host, provider: &str) -> Library {
    let mut library = Library::missing(NAME, "");
    if let Ok(runtime) = Runtime::get(host) {
        library = Library::found(NAME, runtime.version, &runtime.file);
        library.execution_providers.clone_from(&runtime.providers);
    }
    library.problem = require_provider(host, provider).err().map(|problem| problem.to_string());
    library
}

/// Describes cuDNN, checked against the version that ONNX Runtime was built for. Where that is not recorded, it is 9.0 from 1.19 on.
pub fn check_cudnn(host: &Host) -> Library {
    let built_for = Runtime::get(host).ok().and_then(|runtime| {
        let is_old = runtime.version < Version::new(1, 19, 0);
        runtime.get_built_for("cudnn").or(is_old.then_some(Version::new(8, 9, 0)))
    });
    CUDNN.check(host, built_for.or(Some(Version::new(9, 0, 0))))
}

/// Describes MIOpen, checked against the version that ONNX Runtime was built for. One release of that is built for several of ROCm, so
/// only a record can tell.
pub fn check_miopen(host: &Host) -> Library {
    let built_for = Runtime::get(host).ok().and_then(|runtime| match runtime.get_built_for("rocm")? {
        Version { major: 6, minor, .. } => Some(Version::new(3, minor, 0)),
        Version { major: 7, minor: ..=2, .. } => Some(Version::new(3, 5, 0)),
        _ => None,
    });
    MIOPEN.check(host, built_for)
}

/// Returns how to get an execution provider, with all that it needs.
pub(crate) fn get_remedy(provider: &str) -> &'static str {
    match provider {
        providers::CUDA => "run `halogrid install onnxruntime-gpu`",
        providers::DIRECTML => "run `halogrid install onnxruntime-directml`",
        providers::ROCM | providers::MIGRAPHX => {
            "run `halogrid install --from WHEEL` with AMD's onnxruntime-migraphx wheel for your ROCm"
        }
        _ => "set ORT_DYLIB_PATH to the library of a build that has it",
    }
}

/// Returns the runtime, if it has an execution provider.
pub(crate) fn require_runtime(host: &Host, provider: &str) -> Result<&'static Runtime> {
    let problem = match Runtime::get(host) {
        Ok(runtime) if runtime.has(provider) => return Ok(runtime),
        Err(error) if provider == providers::CPU => return Err(error),
        Ok(Runtime { version, file, .. }) => format!("ONNX Runtime {version} ({}) has no", file.display()),
        Err(_) => "no ONNX Runtime can be loaded, so there is no".into(),
    };
    Err(Error::Unsupported(format!("{problem} {provider}; {}", get_remedy(provider))))
}

/// Succeeds if ONNX Runtime is installed and has an execution provider. An error says how to get it.
pub fn require_provider(host: &Host, provider: &str) -> Result<()> {
    require_runtime(host, provider).map(drop)
}

type Check = fn(&Host) -> Library;

/// Returns the check of the DNN library that a provider needs, unless the flags forbid such a library.
fn get_dnn_check(provider: &str, flags: Flags) -> Result<Option<Check>> {
    let check = match provider {
        providers::CUDA => check_cudnn,
        providers::ROCM | providers::MIGRAPHX => check_miopen,
        _ => return Ok(None),
    };
    let forbidden = || format!("the `enabled` flag is off, and {provider} needs its vendor's DNN library");
    if flags.enabled { Ok(Some(check)) } else { Err(Error::Unsupported(forbidden())) }
}

/// Loads the vendor's libraries that a provider will ask for by name, and checks their versions.
pub(crate) fn prepare(runtime: &Runtime, host: &Host, provider: &str, flags: Flags) -> Result<()> {
    let Some(check) = get_dnn_check(provider, flags)? else { return Ok(()) };
    // The loader does not look beside the runtime, but it finds a library that is already loaded.
    for name in runtime.read_metadata()["preload"].as_array().into_iter().flatten().filter_map(Value::as_str)
    {
        VendorLibrary::open(&runtime.file.with_file_name(name)).map_err(|cause| {
            Error::Unsupported(format!("{name} cannot be loaded ({cause}); {}", get_remedy(provider)))
        })?;
    }
    check(host).problem.map_or(Ok(()), |problem| Err(Error::Unsupported(problem)))
}

#[cfg(test)]
mod tests {
    use super::providers::*;
    use super::{Flags, get_dnn_check};

    #[test]
    fn without_enabled_only_the_providers_that_need_a_dnn_library_are_rejected() {
        let all = [CPU, CUDA, ROCM, MIGRAPHX, DIRECTML, WEBGPU];
        let list_rejected =
            |flags| Vec::from_iter(all.into_iter().filter(|name| get_dnn_check(name, flags).is_err()));
        assert!(list_rejected(Flags::default()).is_empty());
        let disabled = Flags::default().with(|flags| flags.enabled = false);
        assert_eq!(list_rejected(disabled), [CUDA, ROCM, MIGRAPHX]);
    }
}
