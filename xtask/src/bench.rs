//! The benchmarks of programs on the CPU, of the Python package and of reading files, whose scripts are in `tests/peers`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, python, target_dir, wheel};

/// The script's options that bring their own `halogrid`, or need none.
const NEED_NO_BUILD: [&str; 3] = ["--halogrid", "--report", "--help"];

/// Times a release build's reading of large rasters beside rasterio and xarray. The `arguments` are the script's.
pub fn bench_files(sh: &Shell, arguments: &[String]) -> Result<()> {
    let python = python::FORMATS.create(sh)?;
    let (halogrid, cache) = (dist::binary(&dist::lay_out(sh)?), target_dir().join("bench"));
    Ok(cmd!(sh, "{python} tests/peers/read_bench.py --halogrid {halogrid} --cache {cache} {arguments...}")
        .run()?)
}

/// Times a release build beside its peers. The `arguments` are the script's.
pub fn bench(sh: &Shell, arguments: &[String]) -> Result<()> {
    let python = python::HARNESS.create(sh)?;
    let mut script = cmd!(sh, "{python} tests/peers/bench.py --cache").arg(target_dir().join("bench"));
    if !arguments.iter().any(|argument| NEED_NO_BUILD.iter().any(|option| argument.starts_with(option))) {
        let (halogrid, api_bench) =
            (dist::binary(&dist::lay_out(sh)?), dist::build_benchmark(sh, "api_bench")?);
        script = script.arg("--halogrid").arg(halogrid).arg("--api-bench").arg(api_bench);
    }
    Ok(script.args(arguments).run()?)
}

/// Times the Python package of `wheel`, or of a release build. The `arguments` are the script's.
pub fn bench_python(sh: &Shell, wheel: Option<PathBuf>, arguments: &[String]) -> Result<()> {
    let python = python::PYTHON_BENCH.create(sh)?;
    let wheel =
        wheel.map_or_else(|| wheel::build_release_wheel(sh), |path| Ok(std::path::absolute(path)?))?;
    python::install_wheel(sh, &python, &wheel)?;
    let cache = target_dir().join("bench");
    Ok(cmd!(sh, "{python} tests/peers/python_bench.py --cache {cache} {arguments...}").run()?)
}
