//! What providers say about the vendors' libraries that they use.

use std::ffi::c_void;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::provider::{Provider, host};
use crate::{ArrayLayout, Device, Error, Flags, Result, abi};

/// The version of a library.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[display("{major}.{minor}.{patch}")]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// Returns the version with these numbers.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }

    /// Returns the version that a text such as `1.22` or `2025.1.0-18503` starts with.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(['.', '-', '+']).map_while(|number| number.parse().ok());
        Some(Self::new(numbers.next()?, numbers.next()?, numbers.next().unwrap_or(0)))
    }
}

/// A vendor's library, as a provider found it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Library {
    /// The name that its vendor gives it.
    pub name: String,
    /// The provider that uses it. The host fills this in.
    pub provider: String,
    /// Its version, if it could be loaded.
    pub version: Option<Version>,
    /// The file that was loaded.
    pub path: Option<String>,
    /// Why it cannot be used, and what to do about that.
    pub problem: Option<String>,
    /// The execution providers that it has.
    pub execution_providers: Vec<String>,
}

impl Library {
    /// Creates a library that was loaded from a file.
    pub fn found(name: &str, version: Version, path: &std::path::Path) -> Self {
        let (version, path) = (Some(version), Some(path.display().to_string()));
        Self { name: name.into(), version, path, ..Self::default() }
    }

    /// Creates a library that could not be loaded.
    pub fn missing(name: &str, problem: impl ToString) -> Self {
        Self { name: name.into(), problem: Some(problem.to_string()), ..Self::default() }
    }

    /// Returns whether it could be loaded. It may still have a [`problem`](Self::problem).
    pub fn is_available(&self) -> bool {
        self.version.is_some()
    }

    /// Succeeds if the library may work on an array under the current [`Flags`]. Otherwise the error
    /// gives the reason.
    pub fn is_acceptable(&self, array: &impl ArrayLayout) -> Result<()> {
        let (device, element) = (array.device(), array.element_type());
        let reason = match &self.problem {
            _ if !Flags::current().enabled => "the `enabled` flag is off".into(),
            _ if device.connection().provider.name != self.provider => {
                format!("it is on {}, and not on a device of `{}`", device.id(), self.provider)
            }
            _ if element.range().is_some() => format!("it holds {element}, and not f16, f32 or f64"),
            Some(problem) => problem.clone(),
            None => return Ok(()),
        };
        Err(Error::Unsupported(format!("{} cannot take the array: {reason}", self.name)))
    }

    /// Calls `body` with the ABI form of `self`.
    pub fn with_abi(&self, body: impl FnOnce(&abi::Library)) {
        let (text, providers) = (abi::Text::new, self.execution_providers.join(" "));
        body(&abi::Library {
            size: size_of::<abi::Library>(),
            name: text(&self.name),
            version: self.version.map_or([0; 3], |version| [version.major, version.minor, version.patch]),
            path: text(self.path.as_deref().unwrap_or("")),
            problem: text(self.problem.as_deref().unwrap_or("")),
            execution_providers: text(&providers),
        });
    }

    /// # Safety
    /// The texts of `library` must be readable.
    unsafe fn from_abi(library: &abi::Library) -> Self {
        let texts = [library.name, library.path, library.problem, library.execution_providers];
        // SAFETY: guaranteed by the caller.
        let [name, path, problem, providers] = texts.map(|text| unsafe { text.to_string() });
        let [major, minor, patch] = library.version;
        Self {
            name,
            provider: String::new(),
            version: (library.version != [0; 3]).then_some(Version::new(major, minor, patch)),
            path: Some(path).filter(|path| !path.is_empty()),
            problem: Some(problem).filter(|problem| !problem.is_empty()),
            execution_providers: providers.split_whitespace().map(Into::into).collect(),
        }
    }
}

impl Provider {
    /// Returns its libraries, which this loads.
    pub fn describe_libraries(&self) -> Result<Vec<Library>> {
        unsafe extern "C" fn report(list: *mut c_void, library: *const abi::Library) {
            // SAFETY: `list` is the vector below, and the provider lends `library` for this call.
            unsafe { (*list.cast::<Vec<Library>>()).push(Library::from_abi(&abi::read(library))) }
        }
        let (host, mut found) = (host()?, Vec::<Library>::new());
        if let Some(entries) = self.libraries {
            let list = (&raw mut found).cast();
            // SAFETY: the host table is static, and `report` matches `list`.
            abi::checked(|error| unsafe { (entries.list)(self.table.context, host, report, list, error) })?;
        }
        Ok(found.into_iter().map(|library| Library { provider: self.name.clone(), ..library }).collect())
    }
}

impl Device {
    /// Returns the vendors' libraries that its provider uses. This loads them.
    pub fn libraries(&self) -> Result<Vec<Library>> {
        self.connection().provider.describe_libraries()
    }
}
