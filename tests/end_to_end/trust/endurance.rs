//! Many threads, many cycles, and Valgrind, all through the CPU's provider as a plugin.

use std::process::Command;

use crate::support::{Outcome, Scratch, built, example, library, report_missing_dependency};

/// Returns a program that finds the plugin, so that every call crosses the ABI into another library.
fn with_the_plugin(scratch: &Scratch, program: impl AsRef<std::path::Path>) -> Command {
    scratch.install(&library("cpu"), "plugins");
    let mut command = scratch.command(program);
    command.env("HALOGRID_PLUGIN_PATH", "plugins").env("HALOGRID_THREADS", "3");
    command
}

#[test]
fn eight_threads_and_100_000_cycles_show_no_wrong_value_and_no_growth() {
    let scratch = Scratch::new();
    // The smallest block leaked in every cycle would add 2,500 KiB.
    let report =
        with_the_plugin(&scratch, built("endurance")).args(["cpu:0", "100000", "1024"]).stdout_text();
    assert!(report.starts_with("100000 cycles on cpu:0"), "{report}");
}

/// Valgrind shows the program a CPU with AVX2 at most.
fn under_valgrind(program: &str, arguments: &[&str]) {
    if Command::new("valgrind").arg("--version").output().is_err() {
        return report_missing_dependency("Valgrind");
    }
    let scratch = Scratch::new();
    let mut valgrind = with_the_plugin(&scratch, "valgrind");
    valgrind.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // Threads that are alive at the end hold memory that it can only call possibly lost.
    valgrind.args(["--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite,indirect"]);
    valgrind.args(["--quiet", "--fair-sched=try"]).arg(built(program)).args(arguments).stdout_text();
}

#[test]
fn valgrind_finds_nothing_in_arrays_streams_and_calls() {
    under_valgrind("endurance", &["cpu:0", "400"]);
}

#[test]
fn valgrind_finds_nothing_in_compiled_kernels() {
    for name in ["shallow_water", "life", "poisson"] {
        under_valgrind("halogrid", &["run", &example(name), "--size=203x31", "--steps=5", "--device=cpu:0"]);
    }
}
