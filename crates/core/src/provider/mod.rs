//! A provider as the host sees it: its tables, checked once so that the rest of the library can
//! call them without looking.

mod host;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub(crate) use host::{cache_dir, host};
pub use host::{home, set_default_threads};
use parking_lot::Mutex;

use crate::abi::SizePrefixed;
use crate::{DeviceInfo, Error, Result, SharedLibrary, abi};

/// A provider that is linked into the application, for [`RegistryBuilder`](crate::RegistryBuilder).
#[derive(Debug, Clone, Copy)]
pub struct ProviderTable(&'static abi::Provider);

impl ProviderTable {
    /// Wraps a table.
    ///
    /// # Safety
    /// The table must keep every rule of the provider interface.
    pub unsafe fn new(table: &'static abi::Provider) -> Self {
        Self(table)
    }

    /// Returns the table itself.
    pub fn raw(self) -> &'static abi::Provider {
        self.0
    }
}

pub(crate) struct Provider {
    pub name: String,
    pub priority: i32,
    pub table: abi::Provider,
    pub devices: &'static abi::DeviceTable,
    pub memory: &'static abi::MemoryTable,
    pub streams: &'static abi::StreamTable,
    pub programs: Option<&'static abi::ProgramTable>,
    pub interop: Option<&'static abi::InteropTable>,
    pub models: Option<&'static abi::ModelTable>,
    pub libraries: Option<&'static abi::LibraryTable>,
    pub kernels: Option<&'static abi::KernelTable>,
    listed: OnceLock<Result<Vec<DeviceInfo>>>,
}

/// One [`Provider`] for each table, however many registries find it. Leak checkers would take the
/// entries of a hash map for lost, since it points into the middle of its memory.
static PROVIDERS: Mutex<BTreeMap<usize, Arc<Provider>>> = Mutex::new(BTreeMap::new());

fn invalid_table(what: &str) -> Error {
    Error::Provider(format!("{what}; rebuild the plugin against this version's halogrid.h"))
}

/// Validates and copies `table`, which consists of its size and function pointers, or returns `None` if it is null.
/// Only its last `optional_count` words may be zero, or missing from an older plugin's table.
///
/// # Safety
/// `table` must be null, or point to as many bytes as its first word says.
unsafe fn read_table<T: SizePrefixed>(
    table: *const T,
    name: &str,
    optional_count: usize,
) -> Result<Option<&'static T>> {
    if table.is_null() {
        return Ok(None);
    }
    let (words, required_count) =
        (table.cast::<usize>(), size_of::<T>() / size_of::<usize>() - optional_count);
    // SAFETY: the size is read first, and covers the rest. The entries are read as integers, because a table
    // with a null function in it would already be undefined behaviour.
    unsafe {
        if *words < required_count * size_of::<usize>() || abi::slice(words, required_count).contains(&0) {
            return Err(invalid_table(&format!("its {name} table lacks an entry")));
        }
        Ok(Some(Box::leak(Box::new(abi::read(table)))))
    }
}

impl Provider {
    /// Loads a plugin permanently, and agrees on the version before anything else runs.
    pub fn load(path: &Path) -> Result<Arc<Self>> {
        // SAFETY: running a plugin's initialisers is what its presence in a plugin directory asks for.
        let library = unsafe { SharedLibrary::open(path) }.map_err(|cause| {
            Error::Provider(format!(
                "it cannot be loaded ({cause}); install what it needs, or replace or remove it"
            ))
        })?;
        // SAFETY: the ABI fixes the type of this symbol for every version.
        let entry = unsafe { library.get_function::<abi::Entry>("halogrid_provider") };
        let problem = "it is not a Halogrid plugin, as it exports no `halogrid_provider`; remove it";
        let entry = entry.ok_or_else(|| Error::Provider(problem.into()))?;
        let mut table = std::ptr::null();
        // SAFETY: as above.
        let version = unsafe { entry(abi::ABI_VERSION, &raw mut table) };
        if version != abi::ABI_VERSION {
            return Err(Error::Provider(format!(
                "it speaks version {version} of the provider ABI, and this program speaks version {}; \
                 install a plugin that was built for this program",
                abi::ABI_VERSION
            )));
        }
        // SAFETY: a plugin that agreed on the version keeps its rules.
        unsafe { Self::from_table(table) }
    }

    pub fn linked(table: ProviderTable) -> Result<Arc<Self>> {
        // SAFETY: promised to `ProviderTable::new`.
        unsafe { Self::from_table(table.0) }
    }

    /// # Safety
    /// `table` must be null or keep the rules of the ABI, short of what is checked here.
    unsafe fn from_table(table: *const abi::Provider) -> Result<Arc<Self>> {
        let mut providers = PROVIDERS.lock();
        if let Some(provider) = providers.get(&table.addr()) {
            return Ok(provider.clone());
        }
        // SAFETY: the size is read first, and guarantees the fields, which the caller guarantees.
        let provider = unsafe {
            let is_truncated = table.is_null() || *table.cast::<usize>() < size_of::<abi::Provider>();
            if is_truncated || (*table).name.is_null() {
                return Err(invalid_table("its provider table is missing or incomplete"));
            }
            let table = abi::read(table);
            let missing = |name| invalid_table(&format!("it has no {name} table"));
            Self {
                name: CStr::from_ptr(table.name).to_string_lossy().into_owned(),
                priority: table.priority,
                devices: read_table(table.devices, "device", 0)?.ok_or_else(|| missing("device"))?,
                memory: read_table(table.memory, "memory", 0)?.ok_or_else(|| missing("memory"))?,
                streams: read_table(table.streams, "stream", 0)?.ok_or_else(|| missing("stream"))?,
                programs: read_table(table.programs, "program", 0)?,
                interop: read_table(table.interop, "interop", 4)?,
                models: read_table(table.models, "model", 0)?,
                libraries: read_table(table.libraries, "library", 0)?,
                kernels: read_table(table.kernels, "kernel", 0)?,
                listed: OnceLock::new(),
                table,
            }
        };
        if !crate::registry::names_provider(&provider.name) {
            return Err(invalid_table(&format!("{:?} is not a valid name for a provider", provider.name)));
        }
        Ok(providers.entry(table.addr()).or_insert(Arc::new(provider)).clone())
    }

    /// Returns its devices. The first call loads the driver.
    pub fn list(&self) -> Result<Vec<DeviceInfo>> {
        unsafe extern "C" fn report(list: *mut c_void, info: *const abi::DeviceInfo) {
            // SAFETY: `list` is the vector below, and the provider lends `info` for this call.
            unsafe { (*list.cast::<Vec<DeviceInfo>>()).push(DeviceInfo::from_abi(&abi::read(info))) }
        }
        let listed = self.listed.get_or_init(|| {
            let (host, mut found) = (host()?, Vec::<DeviceInfo>::new());
            let list = (&raw mut found).cast();
            // SAFETY: the host table is static, and `report` matches `list`.
            abi::checked(|error| unsafe {
                (self.devices.list)(self.table.context, host, report, list, error)
            })?;
            Ok(found)
        });
        listed.clone()
    }
}
