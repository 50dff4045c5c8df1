//! The command line with its `mpi` feature: building it, and its benchmark.
//!
//! It has a target directory of its own, so that it never replaces the plain command.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::{dist, format_shared_build_setting, format_unoptimised_setting, target_dir, test};

/// Each example that is timed, with its size and steps.
const TIMED: [(&str, &str, &str); 2] = [("heat", "4096x4096", "1200"), ("shallow_water", "2048x2048", "100")];
const ROUNDS: usize = 7;

/// Runs Cargo's `subcommand` with the feature and `arguments`, and returns where a build leaves the command.
fn run_cargo(sh: &Shell, subcommand: &str, arguments: &[&str]) -> Result<PathBuf> {
    let directory = target_dir().join("mpi");
    cmd!(sh, "cargo {subcommand} --package halogrid --features halogrid/mpi --target-dir {directory}")
        .arg(format_shared_build_setting())
        .args(arguments)
        .run()
        .context(
            "this needs MPI's headers and libclang; on Debian, install libopenmpi-dev and libclang-dev",
        )?;
    Ok(directory.join(format!("release/halogrid{EXE_SUFFIX}")))
}

fn build(sh: &Shell) -> Result<PathBuf> {
    run_cargo(sh, "build", &[dist::RELEASE])
}

/// Builds what ships, with this command line in it, and gives its folder.
pub fn lay_out(sh: &Shell) -> Result<PathBuf> {
    let (halogrid, folder) = (build(sh)?, dist::lay_out(sh)?);
    sh.copy_file(halogrid, dist::binary(&folder))?;
    Ok(folder)
}

/// Lints the feature's code, and builds it for the tests, if MPI is there. It shares every library with the
/// tested build, so the command's own code need not be optimised.
pub fn build_for_tests(sh: &Shell) -> Result<Option<PathBuf>> {
    if cmd!(sh, "mpicc --version").quiet().ignore_stderr().read().is_err() {
        return Ok(None);
    }
    let clippy_arguments = ["--package=halogrid-mpi", "--", "--deny", "warnings"];
    run_cargo(sh, "clippy", &[&test::CHECKED[..], &clippy_arguments].concat())?;
    run_cargo(sh, "build", &[&test::CHECKED[..], &[&*format_unoptimised_setting("halogrid")]].concat())
        .map(Some)
}

struct Bench<'a> {
    sh: &'a Shell,
    halogrid: PathBuf,
}

impl Bench<'_> {
    /// The summary of a run on the processor. Each rank is started through the words of `wrapper`.
    fn run(&self, [ranks, threads]: [usize; 2], wrapper: &[&str], arguments: &[&str]) -> Result<Value> {
        let launch = cmd!(self.sh, "mpirun --allow-run-as-root --oversubscribe --bind-to none -n")
            .arg(ranks.to_string());
        let run = launch.args(wrapper).arg(&self.halogrid).arg("run").arg(example(arguments[0]));
        let run = run.args(&arguments[1..]).args(["--device", "cpu", "--json"]);
        Ok(serde_json::from_str(&run.env("HALOGRID_THREADS", threads.to_string()).quiet().read()?)?)
    }

    fn speed(&self) -> Result<()> {
        println!(
            "case           1 process of 2 threads  2 ranks of 1 thread  ratio  (median seconds of {ROUNDS})"
        );
        for (case, size, steps) in TIMED {
            let mut seconds = [Vec::new(), Vec::new()];
            for (way, shape) in (0..ROUNDS).flat_map(|_| [[1, 2], [2, 1]].into_iter().enumerate()) {
                let summary = self.run(shape, &[], &[case, "--size", size, "--steps", steps])?;
                seconds[way].push(summary["run_seconds"].as_f64().context("the summary has no time")?);
            }
            let [one, two] =
                seconds.map(|mut seconds| *seconds.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
            println!("{case:13}  {one:22.3}  {two:19.3}  {:4.0}%", 100.0 * one / two);
        }
        Ok(())
    }

    fn memory(&self, directory: &Path) -> Result<()> {
        println!("\nranks  most MiB that one held, in shallow_water at 4096x4096 with an output");
        for ranks in [1, 2, 4, 6] {
            let peaks = directory.join(format!("peaks of {ranks}"));
            let output = format!("--out=h={}", directory.join("h.npy").display());
            let wrapper = ["time", "--format=%M", "--append", &format!("--output={}", peaks.display())];
            self.run(
                [ranks, 1],
                &wrapper,
                &["shallow_water", "--size", "4096x4096", "--steps", "2", &output],
            )?;
            let most = self.sh.read_file(peaks)?.lines().filter_map(|kib| kib.parse::<u64>().ok()).max();
            println!("{ranks:5}  {}", most.context("GNU time reported no memory")? / 1024);
        }
        Ok(())
    }

    fn traffic(&self) -> Result<()> {
        println!("\nwhat the middle one of 3x3 parts of 256x256 sends in 240 steps");
        for (case, ..) in TIMED {
            let summary = self.run([9, 1], &[], &[case, "--size", "768x768", "--steps", "240"])?;
            let [exchanges, messages, bytes, combines] =
                ["exchanges", "messages", "bytes", "combines"].map(|name| &summary["ranks"][4][name]);
            println!(
                "{case:13}  {exchanges} exchanges, {messages} messages, {bytes} bytes, {combines} combines"
            );
        }
        Ok(())
    }
}

fn example(name: &str) -> String {
    format!("docs/examples/{name}.halo")
}

/// Times ranks beside threads, and measures their memory and their messages.
pub fn bench(sh: &Shell) -> Result<()> {
    let bench = Bench { sh, halogrid: build(sh)? };
    bench.speed()?;
    bench.memory(sh.create_temp_dir()?.path())?;
    bench.traffic()
}
