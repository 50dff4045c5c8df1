//! Loads a shared library for the life of the process: a plugin, or a vendor's driver.

use std::error::Error;
use std::mem::ManuallyDrop;
use std::path::Path;

use libloading::Library;

/// A library that is never unloaded, since destructors of thread-locals and drivers' threads may run
/// until the process ends.
#[derive(Debug)]
pub struct SharedLibrary(ManuallyDrop<Library>);

/// Windows looks beside a library for those that it needs only when it is told to.
///
/// # Safety
/// As for [`SharedLibrary::open`].
unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
    #[cfg(windows)]
    if path.is_absolute() {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        // That search takes only backslashes, which is how components are joined.
        let path = std::path::PathBuf::from_iter(path.components());
        // SAFETY: guaranteed by the caller.
        return unsafe { Library::load_with_flags(&path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into);
    }
    // SAFETY: guaranteed by the caller.
    unsafe { Library::new(path) }
}

impl SharedLibrary {
    /// Loads the library at `path`, or returns the loader's reason. The system searches for a bare name.
    ///
    /// # Safety
    /// The library's initialisers run, and may do anything.
    pub unsafe fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: guaranteed by the caller.
        match unsafe { load(path) } {
            Ok(library) => Ok(Self(ManuallyDrop::new(library))),
            Err(error) => Err(error.source().unwrap_or(&error).to_string()),
        }
    }

    /// Returns the function that it exports as `name`.
    ///
    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn get_function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: guaranteed by the caller, and the library is never unloaded.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }
}
