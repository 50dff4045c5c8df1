//! `halogrid infer`.

use std::path::Path;

use halogrid_core::ndarray::{ArrayD, array};
use serde_json::json;

use super::onnx::{F32, I32, STRING};
use super::{BACK_ENDS, one_node};
use crate::support::{Outcome, Scratch, peak_mib, read_npy, report_missing_dependency};

/// Returns a directory for each back end that is installed, with its runtime alone.
fn each() -> impl Iterator<Item = (&'static str, Scratch)> {
    BACK_ENDS
        .into_iter()
        .filter_map(|(provider, runtime)| Some((provider, Scratch::with_runtimes(&[runtime])?)))
}

/// Returns a .npy file whose values start at byte 128.
fn npy(descr: &str, fortran: &str, shape: &str, values: Vec<u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape})}}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), &values].concat()
}

#[test]
fn floats_integers_and_bools_go_in_and_out_with_weights_from_another_file() {
    for (provider, scratch) in each() {
        scratch.write_mixed();
        let outputs = "--out y=y.npy --out chosen=chosen.npy --out dropped=dropped.npy --json";
        let result = scratch.infer_mixed(&format!("--device {provider}:0 {outputs}")).json();
        assert_eq!(result["device"], format!("{provider}:0"));
        assert_eq!(result["outputs"][1], json!({"name": "chosen", "type": "i64", "shape": [3]}));
        assert_eq!(scratch.read_npy::<f32>("y.npy"), array![[31.0, 302.0], [64.0, 605.0]].into_dyn());
        assert_eq!(scratch.read_npy::<i64>("chosen.npy"), array![14, -16, 9].into_dyn());
        assert_eq!(scratch.read_npy::<bool>("dropped.npy"), array![false, false, true].into_dyn());
    }
}

#[test]
fn files_of_any_rank_and_order_are_read() {
    let column_major = ArrayD::from_shape_fn(vec![2, 3, 4], |at| -((at[0] + 2 * at[1] + 6 * at[2]) as i32));
    for (provider, scratch) in each() {
        for (axes, input, expected) in [
            (
                "a b c",
                npy(">i4", "True", "2, 3, 4", (0..24).flat_map(i32::to_be_bytes).collect()),
                &column_major,
            ),
            ("", npy("<i4", "False", "", 5_i32.to_le_bytes().into()), &ArrayD::from_elem(vec![], -5)),
            ("a b", npy("<i4", "False", "0, 3", vec![]), &ArrayD::zeros(vec![0, 3])),
        ] {
            scratch.write("negate.onnx", one_node("Neg", I32, axes, axes));
            scratch.write("x.npy", input);
            scratch
                .halogrid(&format!("infer negate.onnx --device {provider}:0 --in x=x.npy --out y=y.npy"))
                .stdout_text();
            assert_eq!(&scratch.read_npy::<i32>("y.npy"), expected, "{provider}");
        }
    }
}

#[test]
fn each_mistake_says_what_was_expected_and_leaves_earlier_files() {
    for (provider, scratch) in each() {
        scratch.write_mixed();
        scratch.write("y.npy", "earlier");
        scratch.write("cut.onnx", &scratch.read("model/mixed.onnx")[..90]);
        scratch.write("empty.onnx", "");
        scratch.write("alone.onnx", scratch.read("model/mixed.onnx"));
        scratch.write("text.onnx", one_node("Identity", STRING, "1", "1"));
        scratch.write("short.npy", npy("<f4", "False", "2, 3", vec![0; 20]));
        scratch.write_npy("wide.npy", &[1, 4], [0_f32; 4]);
        scratch.write_npy("flat.npy", &[3], [0_f32; 3]);
        scratch.write_npy("double.npy", &[1, 3], [0_f64; 3]);
        let others = "model/mixed.onnx --in ids=ids.npy --in keep=keep.npy";
        for (arguments, code, causes) in [
            (format!("{others} --in z=x.npy"), 1, &["no input `z`", "x: f32 [", "keep: bool ["][..]),
            (others.into(), 1, &["`x` was not given", "ids: i64 ["]),
            (format!("{others} --in x=x.npy --in x=x.npy"), 1, &["`x` was given twice"]),
            (format!("{others} --in x=wide.npy"), 1, &["x: f32 [", ", 3]", "f32 [1, 4]"]),
            (format!("{others} --in x=flat.npy"), 1, &[", 3]", "given f32 [3]"]),
            (format!("{others} --in x=double.npy"), 1, &["x: f32", "given f64"]),
            (format!("{others} --in x=short.npy"), 1, &["short.npy", "truncated"]),
            (format!("{others} --in x=cut.onnx"), 1, &["not a .npy"]),
            (format!("{others} --in x=x.npy --out z=z.npy"), 1, &["no output `z`", "chosen: i64"]),
            (format!("{others} --in x=x.npy --out chosen=no/c.npy"), 1, &["no directory no"]),
            (format!("{others} --in x=x.npy --option nonsense=1"), 1, &["nonsense"]),
            (format!("{others} --out chosen=y.npy"), 2, &["written twice"]),
            (format!("{others} --out chosen=c.png"), 2, &[".npy"]),
            (format!("{others} --in x"), 2, &["NAME=PATH"]),
            ("absent.onnx".into(), 1, &["cannot read the model absent.onnx"]),
            ("model".into(), 1, &["not a file"]),
            ("cut.onnx".into(), 1, &["cut.onnx", "valid ONNX"]),
            ("empty.onnx".into(), 1, &["empty.onnx", "valid ONNX"]),
            ("alone.onnx".into(), 1, &["weights.bin"]),
            ("text.onnx".into(), 1, &["tensor of"]),
        ] {
            scratch
                .halogrid(&format!("infer {arguments} --device {provider}:0 --out y=y.npy"))
                .assert_fails(code, causes);
        }
        assert_eq!(scratch.read("y.npy"), b"earlier");
    }
}

#[test]
fn a_missing_runtime_names_the_command_that_installs_it() {
    let scratch = Scratch::new();
    scratch.write_mixed();
    scratch
        .infer_mixed("")
        .assert_fails(1, &["cpu:0: ONNX Runtime cannot be loaded", "halogrid install onnxruntime"]);
    scratch.infer_mixed("--device openvino").assert_fails(1, &["halogrid install openvino"]);
    scratch
        .infer_mixed("")
        .env("ORT_DYLIB_PATH", scratch.path("x.npy"))
        .assert_fails(1, &["ORT_DYLIB_PATH", "x.npy"]);
}

#[test]
fn automatic_choice_says_what_it_skipped_and_an_explicit_one_is_rejected() {
    let Some(scratch) = Scratch::with_runtimes(&["openvino"]) else { return };
    scratch.write_mixed();
    let output = scratch.infer_mixed("").output().unwrap();
    assert!(output.stdout.starts_with(b"openvino:0 "), "{output:?}");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("passed over cpu:0: ONNX Runtime"),
        "{output:?}"
    );
    scratch.infer_mixed("--device cpu:0").assert_fails(1, &["halogrid install onnxruntime"]);
}

#[test]
#[cfg(target_os = "linux")]
fn neither_inputs_nor_outputs_are_copied() {
    const MIB: u64 = 256;
    for (provider, scratch) in each() {
        scratch.write("relu.onnx", one_node("Relu", F32, "n", "n"));
        let peaks = [1, MIB << 18].map(|count| {
            // The rest of the file is a hole, which reads as zeros.
            scratch.write("x.npy", npy("<f4", "False", &format!("{count},"), vec![]));
            std::fs::File::options()
                .write(true)
                .open(scratch.path("x.npy"))
                .unwrap()
                .set_len(128 + 4 * count)
                .unwrap();
            peak_mib(&mut scratch.halogrid(&format!("infer relu.onnx --device {provider}:0 --in x=x.npy")))
        });
        assert!((MIB..2 * MIB + MIB / 2).contains(&(peaks[1] - peaks[0])), "{provider}: {peaks:?} MiB");
    }
}

#[test]
fn a_sentence_encoder_gives_the_embeddings_of_pythons_onnxruntime() {
    let Some(reference) = std::env::var_os("HALOGRID_TEST_MODEL").filter(|it| Path::new(it).is_dir()) else {
        return report_missing_dependency("the sentence encoder (HALOGRID_TEST_MODEL)");
    };
    let file = |name: &str| Path::new(&reference).join(name);
    let expected = read_npy::<f32>(&file("last_hidden_state.npy"));
    for (provider, scratch) in each() {
        let mut command =
            scratch.halogrid(&format!("infer --device {provider}:0 --out last_hidden_state=out.npy"));
        for name in ["input_ids", "attention_mask", "token_type_ids"] {
            command.arg(format!("--in={name}={}.npy", file(name).display()));
        }
        command.arg(file("onnx/model.onnx")).stdout_text();
        let got = scratch.read_npy::<f32>("out.npy");
        assert_eq!(got.shape(), expected.shape());
        let far =
            got.iter().zip(&expected).find(|&(got, expected)| !(-1e-4..=1e-4).contains(&(got - expected)));
        assert_eq!(far, None, "{provider}");
    }
}
