//! What a machine is, and which runtimes its hardware needs. No driver is loaded to find out.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Error, Result};

const ROCM_STEPS: &str = "\
ROCm must match the kernel's driver, so it comes from AMD's package repository:
  1. Add the repository, as in https://rocm.docs.amd.com/projects/install-on-linux
  2. For grid programs, run `sudo apt install rocm-hip-runtime` (or dnf, or zypper)
  3. Run `sudo usermod --append --groups render,video $USER`, and log in again
  4. For ONNX models, run `sudo apt install migraphx`, download the onnxruntime_migraphx wheel of that
     ROCm release from the repository's rocm/manylinux directory, and run `halogrid install --from WHEEL`";

/// Returns what to install for AMD's GPUs.
pub(super) fn rocm_advice(os: &str) -> &'static str {
    match os {
        "linux" => ROCM_STEPS,
        _ => "ROCm is for Linux alone; here the wgpu plugin runs AMD's GPUs with their ordinary driver",
    }
}

const NEWEST_CUDA: u32 = 13;

/// The facts that choose among builds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Machine {
    /// As in [`std::env::consts::OS`].
    pub os: &'static str,
    /// As in [`std::env::consts::ARCH`].
    pub arch: &'static str,
    /// The newest major version of CUDA that NVIDIA's driver and all its GPUs support, if there are any.
    pub cuda: Option<u32>,
    /// Whether Linux sees a GPU by AMD.
    pub amd: bool,
    /// Whether there is a GPU or an NPU by Intel.
    pub intel: bool,
}

impl Machine {
    /// Looks at this machine.
    pub fn detect() -> Self {
        let query = ["--query-gpu=driver_version,compute_cap", "--format=csv,noheader"];
        let gpus = Command::new("nvidia-smi").args(query).output().ok().filter(|it| it.status.success());
        let cuda = gpus
            .and_then(|gpus| String::from_utf8_lossy(&gpus.stdout).lines().filter_map(get_cuda_major).min());
        let vendors = list_accelerator_vendors(Path::new("/sys/bus/pci/devices"));
        let made_by = |id| vendors.iter().any(|vendor| vendor == id);
        // On Windows, Intel's drivers bring the Level Zero loader.
        let level_zero = std::env::var_os("SystemRoot")
            .is_some_and(|root| Path::new(&root).join("System32/ze_loader.dll").exists());
        Self { os: OS, arch: ARCH, cuda, amd: made_by("0x1002"), intel: made_by("0x8086") || level_zero }
    }

    /// Returns what its hardware needs that only the user can install.
    pub fn advice(&self) -> Vec<String> {
        let nvidia = self.cuda_major().err().map(|error| error.to_string());
        nvidia.into_iter().chain(self.amd.then(|| rocm_advice(self.os).into())).collect()
    }

    pub(super) fn cuda_major(&self) -> Result<u32> {
        Some(self.cuda.unwrap_or(NEWEST_CUDA)).filter(|&major| major >= 12).ok_or_else(|| {
            Error::Unavailable("NVIDIA's driver is too old for CUDA 12; update it to 525 or later".into())
        })
    }
}

/// Parses a GPU's driver version and compute capability from `row`. CUDA 13 has no code for GPUs before Turing.
fn get_cuda_major(row: &str) -> Option<u32> {
    let (driver, capability) = row.split_once(',')?;
    let before_turing = capability.trim().parse().is_ok_and(|capability: f32| capability < 7.5);
    Some(match driver.split('.').next()?.trim().parse::<u32>().ok()? {
        580.. if !before_turing => 13,
        525.. => 12,
        _ => 11,
    })
}

/// Returns the vendor ids of the display controllers and processing accelerators on the PCI bus.
fn list_accelerator_vendors(devices: &Path) -> Vec<String> {
    let read_vendor = |device: fs::DirEntry| {
        let read = |name| fs::read_to_string(device.path().join(name)).ok();
        let class = read("class")?;
        (class.starts_with("0x03") || class.starts_with("0x12")).then_some(read("vendor")?.trim().to_owned())
    };
    devices.read_dir().into_iter().flatten().flatten().filter_map(read_vendor).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_gpu_or_driver_gets_an_older_cuda() {
        let rows =
            ["580.65.06, 9.0", "580.65.06, 7.0", "570.86, 8.6", "540.4.0, [N/A]", "515.1, 8.0", "No GPU"];
        assert_eq!(rows.map(get_cuda_major), [Some(13), Some(12), Some(12), Some(12), Some(11), None]);
    }

    #[test]
    fn only_accelerators_count_on_the_bus() {
        let bus = tempfile::tempdir().unwrap();
        for (slot, class, vendor) in [("a", "0x060000\n", "0x8086\n"), ("b", "0x030000\n", "0x1002\n")] {
            fs::create_dir(bus.path().join(slot)).unwrap();
            fs::write(bus.path().join(slot).join("class"), class).unwrap();
            fs::write(bus.path().join(slot).join("vendor"), vendor).unwrap();
        }
        assert_eq!(list_accelerator_vendors(bus.path()), ["0x1002"]);
    }

    #[test]
    fn auto_follows_the_hardware_and_the_platform() {
        use crate::runtimes::Runtime::*;
        let bare = Machine { os: "linux", arch: "x86_64", cuda: None, amd: false, intel: false };
        for (machine, needs, advice) in [
            (bare.clone(), &[OnnxRuntime][..], ""),
            (
                Machine { cuda: Some(12), intel: true, ..bare },
                &[OnnxRuntime, Nvrtc, OnnxRuntimeGpu, OpenVino],
                "",
            ),
            (Machine { cuda: Some(12), arch: "aarch64", ..bare }, &[OnnxRuntime, Nvrtc], ""),
            (Machine { cuda: Some(11), ..bare }, &[OnnxRuntime], "525"),
            (Machine { amd: true, ..bare }, &[OnnxRuntime], "rocm-hip-runtime"),
            (Machine { os: "windows", ..bare }, &[OnnxRuntime, OnnxRuntimeDirectMl], ""),
        ] {
            assert_eq!(machine.needs(), needs);
            let actual = machine.advice().concat();
            assert!(
                actual.contains(advice) && actual.is_empty() == advice.is_empty(),
                "{machine:?}: {actual}"
            );
        }
    }
}
