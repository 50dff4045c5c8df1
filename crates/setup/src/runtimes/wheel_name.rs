//! Parses the file name of a wheel.

use super::machine::Machine;

/// The parts of `PACKAGE-VERSION[-BUILD]-PYTHON-ABI-PLATFORMS.whl`.
#[derive(Debug, Clone, Copy)]
pub struct WheelName<'a> {
    pub file: &'a str,
    pub package: &'a str,
    pub version: &'a str,
    pub platforms: &'a str,
}

impl<'a> WheelName<'a> {
    pub fn parse(file: &'a str) -> Option<Self> {
        let parts: Vec<_> = file.strip_suffix(".whl")?.split('-').collect();
        let [package, version, .., _, _, platforms] = parts[..] else { return None };
        Some(Self { file, package, version, platforms })
    }

    /// The package, without the CUDA version that NVIDIA ends some of its names with.
    pub fn family(&self) -> &'a str {
        self.package.trim_end_matches("_cu12").trim_end_matches("_cu13")
    }

    pub fn is_compatible(&self, machine: &Machine) -> bool {
        let (os, arch) = match (machine.os, machine.arch) {
            ("windows", "x86_64") => ("win_", "amd64"),
            ("windows", "aarch64") => ("win_", "arm64"),
            ("macos", "aarch64") => ("macosx", "arm64"),
            same => same,
        };
        let has = |word| self.platforms.contains(word);
        self.platforms == "any" || has(os) && (has(arch) || has("universal2"))
    }
}
