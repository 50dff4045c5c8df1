//! Models, on ONNX Runtime and on OpenVINO, and the vendors' libraries behind them.

mod gpus;
mod infer;
mod interface;
mod libraries;
mod onnx;
mod openvino;

use std::path::PathBuf;
use std::process::Command;

use halogrid_core::{Device, Registry};
use onnx::{BOOL, F32, Graph, I64};

use crate::support::{Scratch, built, report_missing_dependency};

/// Each provider that runs models on any machine, and the runtime that it needs.
const BACK_ENDS: [(&str, &str); 2] = [("cpu", "onnxruntime"), ("openvino", "openvino")];

/// Returns a runtime's directory, if `cargo xtask test --setup` has installed it.
fn installed(runtime: &str) -> Option<PathBuf> {
    let directory =
        halogrid_core::home().map(|home| home.join("runtimes").join(runtime)).filter(|it| it.is_dir());
    if directory.is_none() {
        report_missing_dependency(&format!("the runtime {runtime}"));
    }
    directory
}

/// Returns the providers whose runtime is installed.
fn back_ends() -> impl Iterator<Item = &'static str> {
    BACK_ENDS.into_iter().filter_map(|(provider, runtime)| installed(runtime).map(|_| provider))
}

fn device(provider: &str) -> Device {
    let registry = Registry::from_dir(built("")).unwrap();
    registry.open(&format!("{provider}:0").parse().unwrap()).unwrap()
}

impl Scratch {
    /// Creates a working directory whose home has these runtimes and no others, if they are installed.
    pub fn with_runtimes(runtimes: &[&str]) -> Option<Self> {
        let scratch = Self::new();
        runtimes.iter().all(|runtime| scratch.link_runtime(runtime)).then_some(scratch)
    }

    /// Gives the home a runtime, if it is installed.
    pub fn link_runtime(&self, runtime: &str) -> bool {
        installed(runtime)
            .inspect(|directory| self.link(&format!("home/runtimes/{runtime}"), directory))
            .is_some()
    }

    /// The manual's `encoder.onnx`, `ids.npy` and `mask.npy`. The model has a text encoder's ports, and no weights.
    pub fn write_encoder(&self) {
        let graph = Graph::default()
            .input("input_ids", I64, "batch tokens")
            .input("attention_mask", I64, "batch tokens")
            .node("kept", "Mul", &["input_ids", "attention_mask"])
            .cast("last_hidden_state", "kept", F32)
            .output("last_hidden_state", F32, "batch tokens");
        self.write("encoder.onnx", graph.model());
        self.write_npy("ids.npy", &[1, 3], [101_i64, 7592, 102]);
        self.write_npy("mask.npy", &[1, 3], [1_i64; 3]);
    }

    /// `mixed.onnx`, with its weights in another file and an input for each name.
    fn write_mixed(&self) {
        let graph = Graph::default()
            .input("x", F32, "batch 3")
            .input("ids", I64, "count")
            .input("keep", BOOL, "count")
            .weights("w", [3, 2], "weights.bin")
            .node("y", "MatMul", &["x", "w"])
            .node("twice", "Add", &["ids", "ids"])
            .node("chosen", "Where", &["keep", "twice", "ids"])
            .node("dropped", "Not", &["keep"])
            .output("y", F32, "batch 2")
            .output("chosen", I64, "count")
            .output("dropped", BOOL, "count");
        self.write("model/mixed.onnx", graph.model());
        self.write_weights(&[1.0, 0.0, 0.0, 1.0, 10.0, 100.0]);
        self.write_npy("x.npy", &[2, 3], [1_f32, 2.0, 3.0, 4.0, 5.0, 6.0]);
        self.write_npy("ids.npy", &[3], [7_i64, -8, 9]);
        self.write_npy("keep.npy", &[3], [true, true, false]);
    }

    fn write_weights(&self, weights: &[f32]) {
        self.write(
            "model/weights.bin",
            Vec::from_iter(weights.iter().flat_map(|weight| weight.to_le_bytes())),
        );
    }

    /// `halogrid infer` of `mixed.onnx` on its inputs.
    fn infer_mixed(&self, more: &str) -> Command {
        self.halogrid(&format!(
            "infer model/mixed.onnx --in x=x.npy --in ids=ids.npy --in keep=keep.npy {more}"
        ))
    }
}

/// Returns a model of one operator, from `x` to `y`.
fn one_node(operator: &str, element: u64, from: &str, to: &str) -> Vec<u8> {
    Graph::default().input("x", element, from).node("y", operator, &["x"]).output("y", element, to).model()
}
