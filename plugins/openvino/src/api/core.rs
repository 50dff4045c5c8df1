//! Loads OpenVINO, queries its devices, and reads and compiles models.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::ptr;

use halogrid_core::abi::slice;
use halogrid_sdk::vendor::{Handle, LibrarySearch, VendorLibrary, read_output};
use halogrid_sdk::{Error, Host, Result, Tensor, TensorType, Version};
use openvino_sys as sys;
use parking_lot::Mutex;

use super::request::borrow_tensor;
use super::{Executable, NAME, Network, check, create, query, take_string, to_c_string};
use crate::options::Settings;

/// The bindings leave out the variable arguments, which are the properties' keys and values.
type Compile = unsafe extern "C" fn(
    *const sys::ov_core_t,
    *const sys::ov_model_t,
    *const c_char,
    usize,
    *mut *mut sys::ov_compiled_model_t,
    ...
) -> sys::ov_status_e;

/// The maximum number of properties in one call to compile.
const MAX_PROPERTIES: usize = 12;

/// The process's instance of OpenVINO.
pub struct Core {
    handle: Handle<*mut sys::ov_core_t>,
    compile: Compile,
    pub version: Version,
    pub file: PathBuf,
}

impl Core {
    /// Returns the process's instance. A failure is not remembered.
    pub fn get(host: &Host) -> Result<&'static Self> {
        static STARTED: Mutex<Option<&'static Core>> = Mutex::new(None);
        let mut started = STARTED.lock();
        if let Some(core) = *started {
            return Ok(core);
        }
        let core = Self::start(host).map_err(|cause| {
            Error::Provider(format!("{NAME} cannot be loaded ({cause}); run `halogrid install openvino`"))
        })?;
        Ok(started.insert(Box::leak(Box::new(core))))
    }

    fn start(host: &Host) -> Result<Self, String> {
        let name = format!("{}openvino_c{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
        let search = LibrarySearch { names: &[&name], runtimes: &["openvino"], directories: &[] };
        // The bindings know where Intel's installers put it, under names that hold the version.
        let open_system_library = |cause| VendorLibrary::open(&sys::library::find().ok_or(cause)?);
        let library = search.load(host).or_else(open_system_library)?;
        let file = library.locate_symbol("ov_core_create")?;
        sys::library::load_from(&file)?;
        // SAFETY: that is the function's type, and each call stores what its name says.
        unsafe {
            let mut reported = query!(ov_get_openvino_version()).map_err(|error| error.to_string())?;
            let version = Version::parse(&CStr::from_ptr(reported.buildNumber).to_string_lossy());
            sys::ov_version_free(&raw mut reported);
            Ok(Self {
                handle: create!(ov_core_create(), ov_core_free).map_err(|error| error.to_string())?,
                compile: library.get_function("ov_core_compile_model")?,
                version: version.ok_or("it states no version")?,
                file,
            })
        }
    }

    /// Returns the names of the devices, such as `CPU` and `GPU.1`.
    pub fn list_devices(&self) -> Result<Vec<String>> {
        // SAFETY: it fills in a list of terminated names, which are copied before it is freed.
        unsafe {
            let mut list = query!(ov_core_get_available_devices(self.handle.raw()))?;
            let names = slice(list.devices, list.size).iter();
            let names = names.map(|&name| CStr::from_ptr(name).to_string_lossy().into_owned()).collect();
            sys::ov_available_devices_free(&raw mut list);
            Ok(names)
        }
    }

    /// Returns a property of a device, if it has that one.
    pub fn get_property(&self, device: &str, key: &str) -> Option<String> {
        let (core, device, key) = (self.handle.raw(), to_c_string(device), to_c_string(key));
        // SAFETY: it stores a string that the caller must free.
        unsafe { Some(take_string(query!(ov_core_get_property(core, device.as_ptr(), key.as_ptr())).ok()?)) }
    }

    /// Reads a model in any format that OpenVINO knows. Weights in other files are found beside it.
    pub fn read_file(&self, path: &Path) -> Result<Network> {
        let path = to_c_string(&path.to_string_lossy());
        // SAFETY: it stores a model.
        unsafe { create!(ov_core_read_model(self.handle.raw(), path.as_ptr(), c"".as_ptr()), ov_model_free) }
    }

    /// Reads a model in OpenVINO IR.
    ///
    /// # Safety
    /// The weights are not copied, so they must outlive the result and whatever is compiled from it.
    pub unsafe fn read_ir(&self, xml: &str, weights: &[u8]) -> Result<Network> {
        let weights = borrow_tensor(&Tensor::from_bytes(TensorType::U8, &[weights.len()], weights)?)?;
        let (core, text, tensor) = (self.handle.raw(), xml.as_ptr().cast(), weights.raw());
        // SAFETY: it stores a model, and the caller keeps `weights` alive.
        unsafe {
            create!(ov_core_read_model_from_memory_buffer(core, text, xml.len(), tensor), ov_model_free)
        }
    }

    /// Compiles a model for a device or a list of them.
    pub fn compile(&self, network: &Network, settings: &Settings) -> Result<Executable> {
        let Settings { target: device, properties } = settings;
        if properties.len() > MAX_PROPERTIES {
            return Err(Error::Argument(format!("{NAME} can be given at most {MAX_PROPERTIES} properties")));
        }
        let texts: Vec<_> =
            properties.iter().flat_map(|(key, value)| [to_c_string(key), to_c_string(value)]).collect();
        let (device, at) =
            (to_c_string(device), |index: usize| texts.get(index).map_or(ptr::null(), |text| text.as_ptr()));
        macro_rules! call {
            ($compiled:expr; $($pair:literal)*) => {
                (self.compile)(
                    self.handle.raw(), network.raw(), device.as_ptr(), texts.len(), $compiled,
                    $(at(2 * $pair), at(2 * $pair + 1)),*
                )
            };
        }
        // SAFETY: it reads as many of the texts as it is told, and stores a compiled model.
        unsafe {
            let compiled = read_output(|output| check(call!(output; 0 1 2 3 4 5 6 7 8 9 10 11)))?;
            Executable::new(Handle::owned(compiled, |raw| sys::ov_compiled_model_free(raw)))
        }
    }
}
