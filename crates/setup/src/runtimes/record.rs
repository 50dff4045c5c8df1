//! A runtime's directory: `lib`, and the record of what it holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Runtime;
use super::wheel::{Wheel, get_library_stem};
use crate::{Error, Result, disk};

pub(super) const FILE: &str = "runtime.json";
const FORMAT: u32 = 1;

/// The contents of `runtime.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    format: u32,
    /// The version of the runtime's own wheel.
    pub version: String,
    /// The file in `lib` that a plugin opens.
    pub library: String,
    /// Files in `lib` to load before it, in order, since it does not look for them there.
    pub preload: Vec<String>,
    /// The versions of `cuda`, `rocm` and `cudnn` that its vendor names for it, if any.
    pub built_for: BTreeMap<String, String>,
    /// The SHA-256 of each wheel that it came from.
    pub wheels: BTreeMap<String, String>,
    /// The size of each file in `lib`.
    pub files: BTreeMap<String, u64>,
}

impl Record {
    /// Returns the record of a directory, unless that or any of its libraries is missing or truncated.
    pub(super) fn read_if_intact(directory: &Path) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(directory.join(FILE)).ok()?).ok()?;
        let has_size = |(name, &size): (&String, &u64)| {
            directory.join("lib").join(name).metadata().is_ok_and(|found| found.len() == size)
        };
        (record.format == FORMAT && record.files.iter().all(has_size)).then_some(record)
    }

    /// Unpacks `wheels`, of which the first is the main wheel of `runtime`, into a new `directory`.
    pub(super) fn unpack(runtime: Runtime, wheels: &[Wheel], directory: &Path) -> Result<Self> {
        let (main_wheel, mut files) = (&wheels[0], BTreeMap::new());
        for wheel in wheels {
            files.append(&mut wheel.unpack(directory)?);
        }
        let find = |name: &str| {
            let matches = files.keys().filter(|file| get_library_stem(file) == Some(name));
            matches.min_by_key(|file| file.len()).cloned()
        };
        let missing =
            || Error::invalid(&main_wheel.path, format!("it holds no {} library", runtime.library()));
        let library = find(runtime.library()).ok_or_else(missing)?;
        let preload = runtime.preload().iter().filter_map(|name| find(name)).collect();

        // Wheels put their version in the file's name, where a plugin could not guess it.
        #[cfg(unix)]
        if let unversioned = format!("lib{}{}", runtime.library(), std::env::consts::DLL_SUFFIX)
            && !files.contains_key(&unversioned)
        {
            use crate::error::IoContext;

            let link = directory.join("lib").join(&unversioned);
            std::os::unix::fs::symlink(&library, &link).io_context("create", &link)?;
            files.insert(unversioned, files[&library]);
        }

        let record = Self {
            format: FORMAT,
            version: main_wheel.name().version.into(),
            library,
            preload,
            built_for: main_wheel.built_for()?,
            wheels: wheels.iter().map(|wheel| (wheel.name().file.into(), wheel.sha256.clone())).collect(),
            files,
        };
        let text = serde_json::to_string_pretty(&record).expect("it is plain data");
        disk::write(&directory.join(FILE), &text)?;
        Ok(record)
    }
}
