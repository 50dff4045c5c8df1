//! The vendors' runtimes that the tests load, installed as users install them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::target_dir;

/// The `HALOGRID_HOME` of the tests.
pub fn home() -> PathBuf {
    target_dir().join("home")
}

pub fn install(sh: &Shell, halogrid: &Path) -> Result<()> {
    let nvidia: &[&str] = if cfg!(target_os = "macos") { &[] } else { &["nvrtc", "cudnn"] };
    Ok(cmd!(sh, "{halogrid} install onnxruntime openvino {nvidia...}").env("HALOGRID_HOME", home()).run()?)
}
