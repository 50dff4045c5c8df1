//! cuda and rocm on the drivers of `tests/emulator`: the suite with its compiler, and the examples with the
//! vendors' own.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use xshell::Shell;

use super::table::{Ground, Row};
use super::verify::Verify;
use crate::{examples, runtimes, target_dir};

struct Vendor {
    /// What the emulator is copied to, as the driver and as the compiler.
    libraries: [&'static str; 2],
    /// The version and the card that the whole suite runs on. The end-to-end tests have the other versions.
    suite: [&'static str; 2],
    compiler: &'static str,
    /// The cards that the real compiler compiles for.
    cards: [&'static str; 2],
}

const CUDA: Vendor = Vendor {
    libraries: ["libcuda.so.1", "libnvrtc.so.13"],
    suite: ["13.0", "sm_90"],
    compiler: "NVRTC",
    cards: ["sm_75", "sm_90"],
};
/// The plugin tries the newest name first, whatever version the library then reports.
const ROCM: Vendor = Vendor {
    libraries: ["libamdhip64.so.7", "libhiprtc.so.5"],
    suite: ["5.2", "gfx90a"],
    compiler: "hiprtc",
    cards: ["gfx90a", "gfx1030"],
};
/// The card that the kernels' shapes are chosen for, on which spilling is a failure.
const TUNED_FOR: &str = "sm_90";

pub fn rows(sh: &Shell, halogrid: &Path, plugin: &str) -> Result<Vec<Row>> {
    let skipped = |driver: &str, reason: &str| Row {
        skipped: vec![reason.into()],
        ..Row::new(plugin, driver, Ground::Nothing)
    };
    if OS != "linux" || !["x86_64", "aarch64"].contains(&ARCH) {
        return Ok(vec![skipped("emulated", "the emulator needs Linux on x86-64 or aarch64")]);
    }
    let Vendor { libraries, suite: [version, card], compiler, cards } =
        if plugin == "cuda" { CUDA } else { ROCM };
    let directory = sh.create_temp_dir()?;
    let [driver, beside] = libraries.map(|name| directory.path().join(name));
    for path in [&driver, &beside] {
        sh.copy_file(target_dir().join("release/libgpu_emulator.so"), path)?;
    }
    let _settings = [
        sh.push_env("LD_LIBRARY_PATH", directory.path()),
        sh.push_env("EMULATED_VERSION", version),
        sh.push_env("EMULATED_CARDS", "1"),
    ];
    let mut suite = Verify::new(halogrid, plugin).env("HALOGRID_HOME", directory.path());
    suite.ground = Some(Ground::Emulated);
    let mut rows = suite.env("EMULATED_ARCHITECTURE", card).run(sh)?;
    // An emulated driver that cannot be used is a fault of ours.
    let unusable = rows.iter_mut().filter(|row| matches!(row.ground, Ground::Nothing));
    unusable.for_each(|row| row.failures.append(&mut row.skipped));

    sh.remove_path(&beside)?;
    let real = match plugin {
        "cuda" => runtimes::home().join("runtimes/nvrtc"),
        _ => PathBuf::from(format!("/usr/lib/{ARCH}-linux-gnu/libamdhip64.so.5")),
    };
    if !real.exists() {
        rows.push(skipped(compiler, &format!("there is no {}; use --setup", real.display())));
        return Ok(rows);
    }
    // The plugin finds NVRTC by itself, and Debian keeps hiprtc inside the runtime.
    if real.is_file() {
        sh.copy_file(real, beside)?;
    }
    // The emulated compiler's kernels are kept under the same version.
    let _cache = sh.push_env("HALOGRID_CACHE_DIR", directory.path().join("cache"));
    // Without `g++`, that compiler cannot stand in unnoticed.
    let _path = sh.push_env("PATH", directory.path());
    for card in cards {
        let row = Row::new(plugin, &format!("{compiler} for {card}"), Ground::CompiledOnly);
        rows.push(compile_examples(sh, halogrid, card, row)?);
    }
    Ok(rows)
}

fn compile_examples(sh: &Shell, halogrid: &Path, card: &str, mut row: Row) -> Result<Row> {
    let (started, mut programs) = (Instant::now(), examples(sh)?);
    // The examples that are no test case add little, and would double the time.
    let is_case = |path: &Path| {
        path.file_stem().is_some_and(|name| sh.path_exists(Path::new("tests/cases").join(name)))
    };
    programs.retain(|path| card == TUNED_FOR || is_case(path));
    programs.push("tests/emulator/rare.halo".into());
    let fits = |line: &&str| {
        let bytes = line
            .strip_suffix(" bytes of local memory")
            .and_then(|rest| rest.rsplit(' ').next()?.parse().ok());
        // The one thread that rounds a sum keeps its digits in an array, which is local memory but no spill.
        bytes.is_some_and(|bytes: u32| card != TUNED_FOR || bytes == 0 || line.starts_with("scalars"))
    };
    for program in programs {
        let emit = sh.cmd(halogrid).args(["emit", "--device", &row.back_end]).arg(&program);
        let emit = emit.env_remove("HALOGRID_PLUGIN_PATH").env("EMULATED_ARCHITECTURE", card);
        let output = emit.ignore_status().output()?;
        let [listing, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let kernels = Vec::from_iter(listing.lines().filter(|line| line.contains(" threads: ")));
        if output.status.success() && !kernels.is_empty() && kernels.iter().all(fits) {
            row.passed += 1;
        } else {
            row.failures.push(format!(
                "{}: {}\n{}{errors}",
                program.display(),
                output.status,
                kernels.join("\n")
            ));
        }
    }
    Ok(Row { time: started.elapsed(), ..row })
}
