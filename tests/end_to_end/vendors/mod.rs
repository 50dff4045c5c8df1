//! The cuda and rocm plugins, unchanged, on the emulated drivers of `tests/emulator`.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod in_process;
mod precision;
mod runs;
mod unusable;

use std::process::Command;

use crate::support::{Scratch, built, library};

/// A version of CUDA or HIP, and a GPU.
#[derive(Debug, Clone, Copy)]
pub struct Emulated {
    version: &'static str,
    architecture: &'static str,
}

pub const CUDA: Emulated = Emulated { version: "13.0", architecture: "sm_90" };
pub const ROCM: Emulated = Emulated { version: "7.0", architecture: "gfx90a:sramecc+:xnack-" };

impl Emulated {
    fn provider(self) -> &'static str {
        if self.architecture.starts_with("sm_") { "cuda" } else { "rocm" }
    }

    fn major(self) -> &'static str {
        self.version.split_once('.').unwrap().0
    }

    /// Returns the name that the plugin tries first, so that no real driver comes before it.
    fn driver(self) -> &'static str {
        if self.provider() == "cuda" { "libcuda.so.1" } else { "libamdhip64.so.7" }
    }

    fn compiler(self) -> String {
        format!("lib{}.so.{}", if self.provider() == "cuda" { "nvrtc" } else { "hiprtc" }, self.major())
    }

    /// Gives a command this vendor's plugin alone, and whatever is in `libraries`. The device is the second
    /// GPU, which no thread is on until the plugin moves it there.
    fn point(self, scratch: &Scratch, command: &mut Command) {
        let plugin = library(self.provider());
        scratch.link(&format!("plugins/{plugin}"), &built(&plugin));
        command
            .env("HALOGRID_PLUGIN_PATH", scratch.path("plugins"))
            .env("HALOGRID_CACHE_DIR", scratch.path("cache"))
            .env("HALOGRID_DEVICE", format!("{}:1", self.provider()))
            .env("LD_LIBRARY_PATH", scratch.path("libraries"))
            .env("EMULATED_VERSION", self.version)
            .env("EMULATED_ARCHITECTURE", self.architecture)
            .env("PATH", std::env::var_os("PATH").unwrap());
    }

    fn emulate(scratch: &Scratch, library: &str) {
        scratch.link(&format!("libraries/{library}"), &built("libgpu_emulator.so"));
    }

    /// The same, with the emulator as the driver and the compiler, unless `libraries` has others.
    pub fn configure(self, scratch: &Scratch, command: &mut Command) {
        [self.driver(), &self.compiler()].into_iter().for_each(|library| Self::emulate(scratch, library));
        self.point(scratch, command);
    }

    pub fn halogrid(self, scratch: &Scratch, arguments: &str) -> Command {
        let mut command = scratch.halogrid(arguments);
        self.configure(scratch, &mut command);
        command
    }
}
