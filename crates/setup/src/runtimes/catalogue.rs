//! The runtimes that exist, and the wheels that each is pinned to.

use std::str::FromStr;

use derive_more::Display;

use super::machine::{Machine, rocm_advice};
use super::wheel_name::WheelName;
use crate::{Error, Result};

/// A vendor's runtime.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{}", self.name())]
#[non_exhaustive]
pub enum Runtime {
    /// NVIDIA's run-time compiler.
    Nvrtc,
    /// NVIDIA's library for neural networks.
    Cudnn,
    /// ONNX Runtime for the CPU.
    OnnxRuntime,
    /// ONNX Runtime for CUDA, with the CUDA libraries that it links.
    OnnxRuntimeGpu,
    /// ONNX Runtime with an OpenVINO of its own.
    OnnxRuntimeOpenVino,
    /// ONNX Runtime for DirectML.
    OnnxRuntimeDirectMl,
    /// ONNX Runtime for AMD's GPUs. It must match the system's ROCm, so it has no pin and comes from a file.
    OnnxRuntimeMigraphx,
    /// Intel's OpenVINO.
    OpenVino,
}

/// A wheel, and the digest that it must have.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pin {
    runtime: &'static str,
    cuda: Option<u32>,
    pub sha256: &'static str,
    pub wheel: WheelName<'static>,
}

pub(super) fn pins() -> impl Iterator<Item = Pin> {
    include_str!("pins.txt").split('[').skip(1).flat_map(|section| {
        let (heading, rows) = section.split_once(']').expect("a heading is closed");
        let mut heading = heading.split(' ');
        let (runtime, cuda) = (heading.next().unwrap_or_default(), heading.next());
        rows.lines().filter_map(|row| row.split_once("  ")).map(move |(sha256, file)| Pin {
            runtime,
            cuda: cuda.map(|major| major.parse().expect("a CUDA version is a number")),
            sha256,
            wheel: WheelName::parse(file).expect("a pin names a wheel"),
        })
    })
}

impl Runtime {
    /// Every runtime, each after those that it [needs](Self::needs).
    pub const ALL: [Self; 8] = [
        Self::Nvrtc,
        Self::Cudnn,
        Self::OnnxRuntime,
        Self::OnnxRuntimeGpu,
        Self::OnnxRuntimeOpenVino,
        Self::OnnxRuntimeDirectMl,
        Self::OnnxRuntimeMigraphx,
        Self::OpenVino,
    ];

    /// Returns its name, its Python package without a CUDA suffix, and the library that a plugin opens.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Nvrtc => ("nvrtc", "nvidia_cuda_nvrtc", "nvrtc"),
            Self::Cudnn => ("cudnn", "nvidia_cudnn", "cudnn"),
            Self::OnnxRuntime => ("onnxruntime", "onnxruntime", "onnxruntime"),
            Self::OnnxRuntimeGpu => ("onnxruntime-gpu", "onnxruntime_gpu", "onnxruntime"),
            Self::OnnxRuntimeOpenVino => ("onnxruntime-openvino", "onnxruntime_openvino", "onnxruntime"),
            Self::OnnxRuntimeDirectMl => ("onnxruntime-directml", "onnxruntime_directml", "onnxruntime"),
            Self::OnnxRuntimeMigraphx => ("onnxruntime-migraphx", "onnxruntime_migraphx", "onnxruntime"),
            Self::OpenVino => ("openvino", "openvino", "openvino_c"),
        }
    }

    /// Returns its name on the command line, and that of its directory.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub(super) fn library(self) -> &'static str {
        self.names().2
    }

    /// Returns the other runtimes that it loads.
    pub fn needs(self) -> &'static [Self] {
        if self == Self::OnnxRuntimeGpu { &[Self::Nvrtc, Self::Cudnn] } else { &[] }
    }

    /// Returns the libraries that it links but does not look for in its own directory, each after those that it links.
    pub(super) fn preload(self) -> &'static [&'static str] {
        if self == Self::OnnxRuntimeGpu { &["cudart", "cublasLt", "cublas", "curand", "cufft"] } else { &[] }
    }

    /// Returns whether `wheel` is the runtime's main wheel, and not a dependency.
    pub(super) fn is_main_wheel(self, wheel: &WheelName) -> bool {
        wheel.family() == self.names().1
    }

    /// Returns its pins for a machine's platform, of every CUDA version.
    pub(super) fn pins_on(self, machine: &Machine) -> impl Iterator<Item = Pin> {
        pins().filter(move |pin| pin.runtime == self.name() && pin.wheel.is_compatible(machine))
    }

    /// Returns the wheels to fetch for `machine`, the main wheel first.
    pub(super) fn wheels_for(self, machine: &Machine) -> Result<Vec<Pin>> {
        let mut wheels: Vec<_> = self.pins_on(machine).collect();
        let mut build = format!("{} on {}", machine.os, machine.arch);
        if wheels.iter().any(|pin| pin.cuda.is_some()) {
            let cuda = machine.cuda_major()?;
            wheels.retain(|pin| pin.cuda == Some(cuda));
            build += &format!(" with CUDA {cuda}");
        }
        if wheels.is_empty() {
            let reason = match self {
                Self::OnnxRuntimeDirectMl => {
                    "DirectML is a part of Windows, and has a build for x86_64 alone"
                }
                Self::OnnxRuntimeMigraphx => rocm_advice(machine.os),
                _ => "its vendor publishes no such build",
            };
            return Err(Error::Unavailable(format!("{self} cannot be installed for {build}: {reason}")));
        }
        Ok(wheels)
    }
}

impl Machine {
    /// Returns the runtimes that its hardware needs, of those that its platform can have.
    pub fn needs(&self) -> Vec<Runtime> {
        let candidates = [
            (Runtime::OnnxRuntime, true),
            (Runtime::Nvrtc, self.cuda.is_some()),
            (Runtime::OnnxRuntimeGpu, self.cuda.is_some()),
            (Runtime::OnnxRuntimeDirectMl, self.cuda.is_none()),
            (Runtime::OpenVino, self.intel),
        ];
        let possible =
            |&(runtime, is_needed): &(Runtime, bool)| is_needed && runtime.wheels_for(self).is_ok();
        candidates.into_iter().filter(possible).map(|(runtime, _)| runtime).collect()
    }
}

impl FromStr for Runtime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_lowercase().replace('_', "-");
        if name == "rocm" {
            return Err(Error::Unavailable(rocm_advice(std::env::consts::OS).into()));
        }
        Self::ALL.into_iter().find(|runtime| runtime.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::Argument(format!("there is no runtime {text:?}; there are {names}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(os: &'static str, arch: &'static str, cuda: u32) -> Machine {
        Machine { os, arch, cuda: Some(cuda), amd: false, intel: false }
    }

    #[test]
    fn every_pin_serves_a_platform_with_one_wheel_of_each_package() {
        let mut served = std::collections::BTreeSet::new();
        for os in ["linux", "windows", "macos"] {
            for (arch, cuda) in [("x86_64", 12), ("x86_64", 13), ("aarch64", 12), ("aarch64", 13)] {
                let machine = machine(os, arch, cuda);
                assert!(Runtime::OnnxRuntime.wheels_for(&machine).is_ok(), "{machine:?}");
                for runtime in Runtime::ALL {
                    let Ok(wheels) = runtime.wheels_for(&machine) else { continue };
                    assert!(runtime.is_main_wheel(&wheels[0].wheel), "{runtime} for {machine:?}");
                    assert!(runtime.needs().iter().all(|needed| needed.wheels_for(&machine).is_ok()));
                    for pin in &wheels {
                        let same_package = wheels.iter().filter(|it| it.wheel.package == pin.wheel.package);
                        assert_eq!(same_package.count(), 1);
                        served.insert((runtime, pin.sha256));
                    }
                }
            }
        }
        assert_eq!(served.len(), pins().count());
    }

    #[test]
    fn the_driver_chooses_the_build() {
        let file =
            |cuda| Runtime::Nvrtc.wheels_for(&machine("linux", "aarch64", cuda)).map(|it| it[0].wheel.file);
        assert!(file(12).unwrap().starts_with("nvidia_cuda_nvrtc_cu12-12."));
        assert!(file(13).unwrap().starts_with("nvidia_cuda_nvrtc-13."));
        assert!(file(11).unwrap_err().to_string().contains("525"));
        assert!(Runtime::OpenVino.wheels_for(&machine("linux", "aarch64", 11)).is_ok());
    }
}
