//! The layout of the directory. A *name* is a path within it, with `/` between its parts.

use std::path::PathBuf;

use crate::error::IoContext;
use crate::{Error, Result};

pub const METADATA: &str = "halogrid-metadata.json";
pub const LOG: &str = "halogrid-setup.log";
/// Holds the lock, unfinished files and Vela's environment.
const PRIVATE: &str = ".halogrid-setup";

/// Normalises the untrusted path `text` to a name, or returns why it is invalid. Either slash separates parts.
pub fn name(text: &str) -> Result<String, String> {
    let parts: Vec<_> = text.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
    let has_drive = if cfg!(windows) { text.contains(':') } else { text.get(1..2) == Some(":") };
    // Windows drops the spaces and dots that end a part.
    let has_parent_component =
        parts.iter().any(|part| part.starts_with("..") && part.trim_matches(['.', ' ']).is_empty());
    if text.starts_with(['/', '\\']) || has_drive || has_parent_component {
        Err(format!("{text:?} would leave the directory"))
    } else if text.contains(char::is_control) {
        Err(format!("{text:?} holds a control character"))
    } else {
        Ok(parts.join("/"))
    }
}

/// Returns whether a name is, or is within, one that this tool needs for itself.
pub fn is_reserved(name: &str) -> bool {
    let first = name.split('/').next().unwrap_or_default();
    [METADATA, LOG, PRIVATE].iter().any(|reserved| reserved.eq_ignore_ascii_case(first))
}

/// The directory, which exists.
pub struct Layout(pub PathBuf);

impl Layout {
    pub fn private(&self, name: &str) -> PathBuf {
        self.0.join(PRIVATE).join(name)
    }

    /// Returns the path of a name, unless a link on the way to it leads out of the directory.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        let resolve = |path: &std::path::Path| path.canonicalize().io_context("find", path);
        let existing = path.ancestors().skip(1).find(|directory| directory.exists()).unwrap_or(&self.0);
        if !resolve(existing)?.starts_with(resolve(&self.0)?) {
            return Err(Error::invalid(existing, "a link here would leave the directory"));
        }
        Ok(path)
    }

    /// Removes the directories above a name as far as they are empty.
    pub fn prune(&self, mut name: &str) {
        while let Some((directory, _)) = name.rsplit_once('/')
            && std::fs::remove_dir(self.0.join(directory)).is_ok()
        {
            name = directory;
        }
    }
}
