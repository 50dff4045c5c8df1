//! The pretrained model that the tests run, and the benchmark of models.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, python, runtimes, target_dir};

/// Holds the model, a batch of inputs, and what Python's ONNX Runtime gives for them.
pub fn directory() -> PathBuf {
    target_dir().join("model")
}

pub fn prepare(sh: &Shell) -> Result<()> {
    let (python, directory) = (python::MODELS.create(sh)?, directory());
    Ok(cmd!(sh, "{python} tests/peers/models.py {directory}").run()?)
}

/// Times calls of models, beside the same runtimes called from Python.
pub fn bench(sh: &Shell) -> Result<()> {
    let python = python::MODEL_BENCH.create(sh)?;
    let (folder, directory) = (dist::lay_out(sh)?, directory());
    let (halogrid, plugins) = (dist::binary(&folder), folder.join("lib/halogrid"));
    let _home = sh.push_env("HALOGRID_HOME", runtimes::home());
    cmd!(sh, "{halogrid} install onnxruntime openvino").run()?;
    let program = dist::build_benchmark(sh, "model_bench")?;
    Ok(cmd!(sh, "{python} tests/peers/models.py {directory} --bench {program} {plugins}").run()?)
}
