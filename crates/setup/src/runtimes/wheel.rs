//! Validates wheels, and extracts their native libraries.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::catalogue::pins;
use super::machine::Machine;
use super::wheel_name::WheelName;
use crate::error::IoContext;
use crate::{Error, Result, disk};

/// A wheel that is for this machine, has no path traversal, and matches its pin if it has one.
#[derive(Clone)]
pub struct Wheel {
    pub path: PathBuf,
    pub sha256: String,
    file_name: String,
}

fn open_archive(path: &Path) -> Result<ZipArchive<BufReader<File>>> {
    let file = File::open(path).io_context("read", path)?;
    ZipArchive::new(BufReader::new(file)).map_err(|cause| corrupt_error(path, cause))
}

fn corrupt_error(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(path, format!("this is no wheel, or a damaged one ({cause}); download it again"))
}

impl Wheel {
    pub fn open(path: &Path, machine: &Machine) -> Result<Self> {
        let mut entries = open_archive(path)?;
        for index in 0..entries.len() {
            let entry = entries.by_index_raw(index).map_err(|cause| corrupt_error(path, cause))?;
            let name = entry.name().map_err(|cause| corrupt_error(path, cause))?;
            let is_absolute = name.starts_with(['/', '\\']) || name.contains(':');
            if is_absolute || name.split(['/', '\\']).any(|part| part == "..") || entry.is_symlink() {
                return Err(Error::invalid(path, format!("its entry {name:?} would leave the directory")));
            }
        }
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some(name) = WheelName::parse(&file_name) else {
            let reason = "a wheel must keep its name, PACKAGE-VERSION-PYTHON-ABI-PLATFORM.whl";
            return Err(Error::invalid(path, reason));
        };
        if !name.is_compatible(machine) {
            let reason =
                format!("it is for {}, and this is {} on {}", name.platforms, machine.os, machine.arch);
            return Err(Error::invalid(path, reason));
        }
        let sha256 = disk::sha256(path)?;
        if let Some(pin) = pins().find(|pin| pin.wheel.file == file_name && pin.sha256 != sha256) {
            return Err(corrupt_error(path, format!("its SHA-256 is {sha256}, not {}", pin.sha256)));
        }
        Ok(Self { path: path.into(), sha256, file_name })
    }

    pub fn name(&self) -> WheelName<'_> {
        WheelName::parse(&self.file_name).expect("the name was checked")
    }

    /// Returns the versions of CUDA, ROCm and cuDNN that its metadata requires.
    pub fn built_for(&self) -> Result<BTreeMap<String, String>> {
        let mut entries = open_archive(&self.path)?;
        let mut text = |suffix: &str| {
            let name = entries.file_names().flatten().find(|name| name.ends_with(suffix))?.into_owned();
            io::read_to_string(entries.by_name(&name).ok()?).ok()
        };
        let sources = [
            ("cuda", "/build_and_package_info.py", "cuda_version"),
            ("rocm", "/build_and_package_info.py", "rocm_version"),
            ("cudnn", ".dist-info/METADATA", "Requires-Dist: nvidia-cudnn"),
        ];
        let version = |(library, file, start): (&str, &str, &str)| {
            let text = text(file)?;
            let (_, rest) = text.lines().find(|line| line.starts_with(start))?.split_once('=')?;
            let version =
                rest.split(|it: char| !it.is_ascii_digit() && it != '.').find(|it| !it.is_empty())?;
            Some((library.to_owned(), version.to_owned()))
        };
        Ok(sources.into_iter().filter_map(version).collect())
    }

    /// Extracts its native libraries into `directory/lib`, where each finds the others through
    /// `$ORIGIN`, and its licences in `directory/licenses`. Returns the size of each file in `lib`.
    pub fn unpack(&self, directory: &Path) -> Result<BTreeMap<String, u64>> {
        let (mut entries, mut sizes) = (open_archive(&self.path)?, BTreeMap::new());
        let (lib, licenses) = (directory.join("lib"), directory.join("licenses").join(self.name().package));
        for index in 0..entries.len() {
            let mut entry = entries.by_index(index).map_err(|cause| corrupt_error(&self.path, cause))?;
            let entry_path = entry.name().map_err(|cause| corrupt_error(&self.path, cause))?.into_owned();
            let name = entry_path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
            // OpenVINO's GPU plugin reads its tuning table from beside itself.
            let is_tuning_table = entry_path.ends_with("/libs/cache.json");
            let destination = if get_library_stem(&name).is_some() || is_tuning_table {
                sizes.insert(name.clone(), entry.size());
                &lib
            } else if ["LICENSE", "License", "ThirdPartyNotices"].iter().any(|it| name.starts_with(it)) {
                &licenses
            } else {
                continue;
            };
            disk::create_dir(destination)?;
            let copy = |file| {
                let mut file = BufWriter::with_capacity(1 << 20, file);
                io::copy(&mut entry, &mut file).and_then(|_| file.flush())
            };
            let copied = File::create(destination.join(&name)).and_then(copy);
            copied.io_context("unpack", &self.path.join(name))?;
        }
        Ok(sizes)
    }
}

/// Returns a native library's name without its platform's decoration and version. Python's modules have none.
pub fn get_library_stem(file: &str) -> Option<&str> {
    let (first, rest) = file.split_once('.')?;
    if file.ends_with(".dll") {
        return first.split("64_").next();
    }
    let is_library = rest.split('.').any(|part| part == "so" || part == "dylib");
    first.strip_prefix("lib").filter(|_| is_library && !rest.contains("cpython"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_known_on_every_platform() {
        for (file, expected) in [
            ("libonnxruntime.so.1.32.0", Some("onnxruntime")),
            ("libonnxruntime.1.32.0.dylib", Some("onnxruntime")),
            ("nvrtc64_130_0.dll", Some("nvrtc")),
            ("openvino_c.dll", Some("openvino_c")),
            ("onnxruntime_pybind11_state.so", None),
            ("library.py", None),
            ("libcudart_static.a", None),
        ] {
            assert_eq!(get_library_stem(file), expected);
        }
    }
}
