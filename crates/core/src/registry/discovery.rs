//! Which directories are searched, and which of their files are plugins.

use std::env::consts::{DLL_EXTENSION, DLL_PREFIX, EXE_SUFFIX};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub(super) enum Directory {
    /// The application named it.
    Named(PathBuf),
    /// `HALOGRID_PLUGIN_PATH` named it.
    FromVariable(PathBuf),
    /// It is searched if it exists.
    Optional(PathBuf),
    /// Likewise, but other libraries live there too, so only those named `halogrid_*` are loaded.
    Shared(PathBuf),
}

impl Directory {
    fn path(&self) -> &Path {
        let (Self::Named(path) | Self::FromVariable(path) | Self::Optional(path) | Self::Shared(path)) = self;
        path
    }

    /// Returns the libraries in it, in the order of their names. The paths are absolute, so that the loader
    /// searches for nothing and a change of working directory does not matter.
    pub fn plugins(&self) -> io::Result<Vec<PathBuf>> {
        let prefix =
            if let Self::Shared(_) = self { format!("{DLL_PREFIX}halogrid_") } else { String::new() };
        let mut found = Vec::new();
        for entry in std::path::absolute(self.path())?.read_dir()? {
            let entry = entry?;
            let is_library = entry.path().extension().is_some_and(|extension| extension == DLL_EXTENSION);
            if is_library && entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
                found.push(entry.path());
            }
        }
        found.sort();
        Ok(found)
    }
}

/// Returns the executable's directory and its `../lib/halogrid`, with links followed.
fn beside_executable() -> Option<[Directory; 2]> {
    let executable = std::env::current_exe().and_then(|path| path.canonicalize()).ok()?;
    let own = executable.parent()?;
    let installed = own.parent().unwrap_or(own).join("lib").join("halogrid");
    Some([Directory::Optional(installed), Directory::Shared(own.into())])
}

pub(super) fn default_dirs() -> Vec<Directory> {
    if let Some(paths) = std::env::var_os("HALOGRID_PLUGIN_PATH").filter(|paths| !paths.is_empty()) {
        // An empty entry would mean the working directory.
        return std::env::split_paths(&paths)
            .filter(|dir| *dir != *"")
            .map(Directory::FromVariable)
            .collect();
    }
    let home = crate::provider::home().map(Directory::Optional);
    beside_executable().into_iter().flatten().chain(home).collect()
}

/// Returns the files without those that are an earlier one under another name.
pub(super) fn deduplicate_paths(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = rustc_hash::FxHashSet::default();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    files
}

/// Finds `halogrid-probe` beside the plugins or else beside the executable.
pub(super) fn probe_program(dirs: &[Directory]) -> Option<PathBuf> {
    let own = beside_executable();
    let name = format!("halogrid-probe{EXE_SUFFIX}");
    let mut paths = dirs.iter().chain(own.iter().flatten()).map(|dir| dir.path().join(&name));
    std::path::absolute(paths.find(|path| path.is_file())?).ok()
}
