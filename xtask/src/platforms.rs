//! Type-checking for platforms that this machine cannot run, and the processor's tests on an emulated Arm one.

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::{root, target_dir};

const ARM: &str = "aarch64-unknown-linux-gnu";
pub const CHECKED: [&str; 2] = ["x86_64-pc-windows-msvc", ARM];

/// The end-to-end tests of the processor's code, less those that start another program, or that need a large grid.
const EMULATED: [&str; 10] = [
    "cpu::",
    "fusing::",
    "language::",
    "parts::",
    "planes::",
    "scalars::",
    "--skip=no_page_is_both",
    "--skip=a_large_state",
    "--skip=a_cancelled_run",
    "--skip=portable",
];

/// Returns a Cargo command for `targets`, after rustup has installed their standard libraries.
fn create_cargo_command<'s>(sh: &'s Shell, subcommand: &str, targets: &[String]) -> Result<Cmd<'s>> {
    cmd!(sh, "rustup target add {targets...}").run().context("this needs rustup")?;
    let target_directory = target_dir().join("platforms");
    Ok(cmd!(sh, "cargo {subcommand} --locked --target-dir {target_directory}")
        .args(targets.iter().map(|target| format!("--target={target}"))))
}

pub fn check(sh: &Shell, targets: &[String]) -> Result<()> {
    let script = root().join("xtask/no-op-cc.sh");
    let tool_variables = targets.iter().flat_map(|target| [format!("CC_{target}"), format!("AR_{target}")]);
    create_cargo_command(sh, "check", targets)?
        .args(["--workspace", "--keep-going"])
        .args(crate::UNOPTIMISED)
        .envs(tool_variables.map(|name| (name, &script)))
        .run()?;
    println!("type-checked, and not run: {}", targets.join(", "));
    Ok(())
}

pub fn emulate_arm(sh: &Shell) -> Result<()> {
    // This core has nothing that the first 64-bit ones lacked.
    let runner = "qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu";
    create_cargo_command(sh, "test", &[ARM.into()])?
        .args(["--package=halogrid-tests", "--test=end_to_end"])
        .args(["--config=profile.dev.debug=false", "--"])
        .args(EMULATED)
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", runner)
        .run()
        .context("this needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross")?;
    println!("emulated, and not run on hardware: {ARM}");
    Ok(())
}
