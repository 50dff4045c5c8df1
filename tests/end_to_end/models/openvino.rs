//! What is particular to the openvino plugin. `cargo xtask test` gives it the conformance suite.

use halogrid_core::ndarray::array;

use super::one_node;
use super::onnx::{F32, F64};
use crate::support::{Outcome, Scratch};

fn scratch() -> Option<Scratch> {
    Scratch::with_runtimes(&["openvino"])
}

#[test]
fn lists_are_devices_below_the_cpus_own_provider() {
    let Some(scratch) = scratch() else { return };
    scratch.write_mixed();
    let survey = scratch.halogrid("devices --json").json();
    let mut cpu_devices =
        survey["devices"].as_array().unwrap().iter().filter(|device| device["kind"] == "cpu");
    assert_eq!(cpu_devices.next().unwrap()["id"], "cpu:0");
    for mode in ["AUTO", "HETERO"] {
        let result =
            scratch.infer_mixed(&format!("--device name:{mode}: --allow-f16 --out y=y.npy --json")).json();
        assert!(result["options"]["device_type"].as_str().unwrap().starts_with(mode), "{result}");
        assert_eq!(
            (&result["options"]["precision"], result["options"].get("device_id")),
            (&"FP32".into(), None)
        );
        assert_eq!(scratch.read_npy::<f32>("y.npy")[[1, 1]], 605.0);
        scratch.halogrid(&format!("run @heat --size 9x7 --device name:{mode}:")).stdout_text();
    }
    let result = scratch.infer_mixed("--device openvino:0 --option device_type=HETERO:CPU --json").json();
    assert_eq!(result["options"]["device_type"], "HETERO:CPU");
    scratch.infer_mixed("--device openvino:0 --option precision=FP8").assert_fails(1, &["FP32 or FP16"]);
}

#[test]
fn what_it_would_compute_otherwise_is_declined() {
    let Some(scratch) = scratch() else { return };
    scratch.write_mixed();
    scratch.write("double.onnx", one_node("Neg", F64, "1", "1"));
    scratch.write_npy("ids.npy", &[3], [0, 1_i64 << 40, 0]);
    scratch.write("vast.halo", "state u: f32 boundary edge\nu = sum(i in 1..2000, 1 / (u + i))");
    for (mut command, cause) in [
        (scratch.halogrid("run @poisson --size 8x8"), "no f64"),
        (scratch.halogrid("run @heat --size 8x8 --deterministic"), "`deterministic`"),
        (scratch.halogrid("emit vast.halo"), "layers"),
        (scratch.halogrid("infer double.onnx"), "`x` is f64"),
        (scratch.infer_mixed("--deterministic"), "`deterministic`"),
        (scratch.infer_mixed(""), "`ids` holds 1099511627776"),
    ] {
        command.arg("--device=openvino").assert_fails(1, &[cause]);
    }
}

#[test]
fn its_own_format_is_read_with_its_weights() {
    let Some(scratch) = scratch() else { return };
    let xml = r#"<net name="scale" version="11"><layers>
        <layer id="0" name="x" type="Parameter" version="opset1"><data element_type="f32" shape="?"/>
            <output><port id="0" precision="FP32" names="x"/></output></layer>
        <layer id="1" name="w" type="Const" version="opset1">
            <data element_type="f32" shape="1" offset="0" size="4"/>
            <output><port id="0" precision="FP32"/></output></layer>
        <layer id="2" name="y" type="Multiply" version="opset1"><data auto_broadcast="numpy"/>
            <input><port id="0"/><port id="1"/></input>
            <output><port id="2" precision="FP32" names="y"/></output></layer>
        <layer id="3" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer>
        </layers><edges><edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
        <edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
        <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/></edges></net>"#;
    scratch.write("scale.xml", xml);
    scratch.write("scale.bin", 3_f32.to_le_bytes());
    scratch.write_npy("x.npy", &[2], [1_f32, 2.0]);
    scratch.halogrid("infer scale.xml --in x=x.npy --out y=y.npy").stdout_text();
    assert_eq!(scratch.read_npy::<f32>("y.npy"), array![3.0, 6.0].into_dyn());
}

#[test]
fn the_cache_serves_a_model_again_but_never_a_stale_or_corrupt_one() {
    let Some(scratch) = scratch() else { return };
    scratch.write_mixed();
    let infer = |expected: f32| {
        let mut command = scratch.infer_mixed("--device openvino:0 --out y=y.npy");
        command.env("HALOGRID_CACHE_DIR", scratch.path("cache")).stdout_text();
        assert_eq!(scratch.read_npy::<f32>("y.npy")[[0, 1]], expected);
        let within =
            |directory: std::path::PathBuf| directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let [file] = &Vec::from_iter(within(scratch.path("cache/openvino-1")).flat_map(within))[..] else {
            panic!("the cache should hold one file");
        };
        (file.clone(), file.metadata().unwrap().modified().unwrap())
    };
    let first = infer(302.0);
    assert_eq!(infer(302.0), first);
    let mut blob = std::fs::read(&first.0).unwrap();
    let weight = blob.windows(4).position(|bytes| bytes == 100_f32.to_le_bytes()).unwrap();
    blob[weight + 2] ^= 1;
    std::fs::write(&first.0, blob).unwrap();
    infer(302.0);
    scratch.write_weights(&[1.0, 0.0, 0.0, 1.0, 10.0, 200.0]);
    infer(602.0);
    scratch.write("negate.onnx", one_node("Neg", F32, "a b", "a b"));
    scratch
        .halogrid("infer negate.onnx --in x=x.npy")
        .env("HALOGRID_CACHE_DIR", scratch.path("x.npy"))
        .stdout_text();
}

#[test]
fn whole_quotients_are_exact_although_openvino_multiplies_by_reciprocals() {
    let Some(scratch) = scratch() else { return };
    let source = "output r: i32\nlet d = f32(x + 1)\nr = (d * y) // d + i32(1 / (0 * d / -d) > 0)";
    scratch.write("quotients.halo", source);
    scratch.halogrid("run quotients.halo --device openvino:0 --size 300x200 --out r=r.npy").stdout_text();
    assert!(scratch.read_npy::<i32>("r.npy").indexed_iter().all(|(at, &cell)| cell as usize == at[0]));
}
