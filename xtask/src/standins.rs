//! The benchmark of wgpu and opencl beside plain kernels and CubeCL. Its crate is outside the workspace.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, target_dir};

pub fn bench(sh: &Shell, arguments: &[String]) -> Result<()> {
    let (plugins, target) = (dist::lay_out(sh)?.join("lib/halogrid"), target_dir().join("standins"));
    let run = cmd!(sh, "cargo run --manifest-path tests/peers/standins/Cargo.toml --target-dir {target}");
    Ok(run.args(["--", "--plugins"]).arg(plugins).args(arguments).run()?)
}
