//! The example programs against results that were worked out elsewhere.

use std::path::Path;
use std::process::Command;

use halogrid_core::ndarray::ArrayD;
use halogrid_cpu::CodePath;
use serde_json::Value;

use crate::support::{Outcome, Scratch, read_npy, root};

/// The name, and the cells' tolerance as a share of the largest magnitude or, for integers, in units.
pub const CASES: [(&str, f64); 8] = [
    ("gray_scott", 2e-4),
    ("harris", 2e-4),
    ("heat", 2e-4),
    ("life", 0.0),
    ("poisson", 1e-10),
    ("shallow_water", 2e-4),
    ("warp", 1.0),
    ("wave", 2e-4),
];

/// Returns the cells, and whether they are integers.
fn cells(path: &Path) -> (ArrayD<f64>, bool) {
    match &*npyz::NpyHeader::from_reader(std::fs::File::open(path).unwrap()).unwrap().dtype().descr() {
        "'|u1'" => (read_npy::<u8>(path).mapv(f64::from), true),
        "'<f4'" => (read_npy::<f32>(path).mapv(f64::from), false),
        _ => (read_npy(path), false),
    }
}

/// Returns the grids of a case's files whose names start with `prefix`.
fn grids(case: &str, prefix: &str) -> Vec<String> {
    let files = root()
        .join("tests/cases")
        .join(case)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    files.filter_map(|file| Some(file.strip_prefix(prefix)?.strip_suffix(".npy")?.to_owned())).collect()
}

/// Runs a case on its own inputs, and leaves its outputs in the scratch directory.
pub fn command(scratch: &Scratch, case: &str, steps: u32) -> Command {
    let directory = root().join("tests/cases").join(case);
    let mut command = scratch.halogrid(&format!("run @{case} --size 53x37 --steps {steps} --json"));
    command.args(
        grids(case, "in_").iter().map(|name| format!("--in={name}={}/in_{name}.npy", directory.display())),
    );
    command.args(grids(case, "out_").iter().map(|name| format!("--out={name}={name}.npy")));
    command
}

/// Runs a case through a command that `choose` has told where to run.
pub fn check_case((case, tolerance): (&str, f64), scratch: &Scratch, choose: impl Fn(&mut Command)) {
    let (directory, mut command) = (root().join("tests/cases").join(case), command(scratch, case, 20));
    choose(&mut command);
    let summary = command.json();
    assert_eq!((&summary["steps"], &summary["stopped"]), (&20.into(), &"steps".into()));
    assert!(!scratch.files().is_empty());
    for name in grids(case, "out_") {
        let ((got, _), (expected, whole)) =
            (cells(&scratch.path(&format!("{name}.npy"))), cells(&directory.join(format!("out_{name}.npy"))));
        let allowed =
            tolerance * if whole { 1.0 } else { expected.fold(0.0, |largest, cell| cell.abs().max(largest)) };
        assert_eq!(got.shape(), expected.shape());
        assert!(
            (got - expected).iter().all(|difference| difference.abs() <= allowed),
            "{case}: `{name}` by {command:?}"
        );
    }
    let vars: Value = std::fs::read(directory.join("vars.json"))
        .map_or(serde_json::json!({}), |json| serde_json::from_slice(&json).unwrap());
    for (name, expected) in vars.as_object().unwrap() {
        let ratio = summary["vars"][name].as_f64().unwrap() / expected.as_f64().unwrap();
        assert!((ratio - 1.0).abs() <= tolerance, "{case}: `{name}` by {command:?}");
    }
}

#[test]
fn every_case_gives_its_expected_values_on_every_code_path() {
    for (case, path) in CASES.into_iter().flat_map(|case| crate::cpu::paths().map(move |path| (case, path))) {
        check_case(case, &Scratch::new(), |command| _ = command.env("HALOGRID_CPU_PATH", path.name()));
    }
}

#[test]
fn every_case_without_f64_cells_gives_its_expected_values_on_openvino() {
    let Some(scratch) = Scratch::with_runtimes(&["openvino"]) else { return };
    for case in CASES.into_iter().filter(|&(case, _)| case != "poisson") {
        check_case(case, &scratch, |command| _ = command.arg("--device=openvino:0"));
    }
}

/// Returns a scratch directory with inputs for [`bits`].
pub fn with_large_inputs() -> Scratch {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(3));
    scratch.write_npy("img.npy", &[301, 1531], std::iter::repeat_with(|| random.u8(..)).take(301 * 1531));
    scratch.write_npy("curve.npy", &[1, 16], (0..16).map(|level| (level as f32 / 15.0).sqrt()));
    scratch
}

/// Returns the vars and the files of a deterministic run of a case, on a grid of many tiles.
pub fn bits(scratch: &Scratch, case: &str, configure: impl Fn(&mut Command)) -> (Value, Vec<Vec<u8>>) {
    let (outputs, steps) =
        (grids(case, "out_"), if matches!(case, "heat" | "life" | "wave") { 40 } else { 3 });
    let mut command =
        scratch.halogrid(&format!("run @{case} --size 1531x301 --steps {steps} --deterministic --json"));
    let input = |name: &String| format!("--in={name}={}.npy", if name == "curve" { "curve" } else { "img" });
    command.args(grids(case, "in_").iter().map(input));
    configure(command.args(outputs.iter().map(|name| format!("--out={name}={name}.npy"))));
    (
        command.json()["vars"].clone(),
        outputs.iter().map(|name| scratch.read(&format!("{name}.npy"))).collect(),
    )
}

#[test]
fn deterministic_bits_are_the_same_for_every_thread_count_and_code_path() {
    let scratch = with_large_inputs();
    for (case, _) in CASES {
        let result = |path: CodePath, threads: &str| {
            bits(&scratch, case, |command| {
                command
                    .arg("--device=cpu:0")
                    .env("HALOGRID_CPU_PATH", path.name())
                    .env("HALOGRID_THREADS", threads);
            })
        };
        let first = result(CodePath::Portable, "1");
        for (path, threads) in
            crate::cpu::paths().flat_map(|path| ["1", "2", "7"].map(|threads| (path, threads)))
        {
            assert!(result(path, threads) == first, "{case} differs on {path} with {threads} threads");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_within_two_copies_of_each_state_and_64_mib() {
    let scratch = Scratch::new();
    let runs = [
        ("@heat --size 4096x4096 --steps 1 --out u=u.npy", 64),
        ("@heat --in u=u.npy --steps 70 --out u=u.npy --out u=u.png", 64),
        ("@shallow_water --size 4096x2048 --steps 3", 96),
    ];
    for (arguments, state_mib) in runs {
        let peak_mib = crate::support::peak_mib(&mut scratch.halogrid(&format!("run {arguments}")));
        assert!((state_mib..=2 * state_mib + 64).contains(&peak_mib), "{arguments}: {peak_mib} MiB");
    }
}
