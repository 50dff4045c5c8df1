//! Compiles with the real Vela.

use super::{Site, listed, online, resource, script, sha256, with};
use crate::support::{Outcome, outside_data};

#[test]
fn python_is_checked_before_anything_is_downloaded() {
    let site = Site::new();
    site.manifest(&[("u", &[resource("m.tflite")])]);
    let python = site.scratch.path("python");
    site.setup("").env("HALOGRID_PYTHON", &python).assert_fails(1, &["cannot run", "3.10"]);
    script(&python, "echo Python 3.9.18");
    site.setup("").env("HALOGRID_PYTHON", &python).assert_fails(1, &["3.9.18", "3.10"]);
    assert_eq!(site.server.requests(), []);
}

/// One test, because making the environment takes longer than all that is done with it.
#[test]
fn models_are_compiled_and_again_exactly_when_they_are_stale() {
    let Some(data) = outside_data("tflite") else { return };
    let site = Site::new();
    for name in ["hello_world_int8.tflite", "micro_speech_quantized.tflite"] {
        site.server.serve(name, std::fs::read(data.join(name)).unwrap(), &[]);
    }
    site.server.serve("notes", "no model", &[]);
    let hello = with(resource("hello_world_int8.tflite"), "name", "-hello v1.0_vela.tflite");
    let speech = with(resource("micro_speech_quantized.tflite"), "name", "speech.tflite");
    site.manifest(&[("a", &[hello.clone(), resource("notes")]), ("b", std::slice::from_ref(&speech))]);
    let run = |arguments: &str| online(&mut site.setup(arguments)).stdout_text();
    let [hello_h, hello_y] = ["a/-hello v1.0_vela_vela_H128.tflite", "a/-hello v1.0_vela_vela_Y256.tflite"];
    let [speech_h, speech_y] = ["b/speech_vela_H128.tflite", "b/speech_vela_Y256.tflite"];

    site.scratch.write("more packages.txt", "six\n");
    let first = || online(site.setup("").args(["--requirements-file", "more packages.txt"])).stdout_text();
    assert_eq!(listed(&first(), "compiled"), [hello_h, hello_y, speech_h, speech_y]);
    site.scratch
        .command(site.path(".halogrid-setup/venv/bin/python"))
        .args(["-c", "import six"])
        .stdout_text();
    for name in [hello_h, hello_y, speech_h, speech_y] {
        let model = site.read(name).unwrap();
        assert!(&model[4..8] == b"TFL3" && model.windows(7).any(|word| word == b"ethos-u"), "{name}");
    }
    let recorded = |name: &str| site.metadata()["files"][name]["vela"].clone();
    assert_eq!(recorded(speech_h)["version"], "5.2.0");
    assert_eq!(recorded(speech_h)["source_sha256"], sha256(&site.read("b/speech.tflite").unwrap()));

    // Every program that a run starts is in its log.
    let programs =
        || String::from_utf8(site.read("halogrid-setup.log").unwrap()).unwrap().matches("python").count();
    let before = (programs(), site.server.paths().len());
    assert!(first().ends_with("\n7 skipped\n"));
    assert!(run("--arena-cache-size 0").ends_with("\n7 skipped\n"));
    assert!(before.0 > 0 && before.1 == 3 && (programs(), site.server.paths().len()) == (before.0, 0));

    site.damage(hello_y);
    assert_eq!(listed(&run(""), "compiled"), [hello_y]);
    // That is the arena of the U55 already.
    assert_eq!(listed(&run("--arena-cache-size 2097152 --use-case b"), "compiled"), [speech_y]);
    let mut metadata = site.metadata();
    metadata["files"][hello_h]["vela"]["version"] = "4.0.0".into();
    site.write("halogrid-metadata.json", metadata.to_string());
    assert_eq!(listed(&run(""), "compiled"), [hello_h, speech_y]);

    every_configuration_compiles(&site);

    let earlier = site.read(speech_h);
    site.manifest(&[
        ("a", std::slice::from_ref(&hello)),
        ("b", &[with(hello.clone(), "name", "speech.tflite")]),
    ]);
    let report = run("");
    assert_eq!((listed(&report, "compiled"), listed(&report, "kept").len()), (vec![speech_h, speech_y], 9));
    assert!(site.read(speech_h) != earlier && site.read(speech_h) == site.read(hello_h));

    site.manifest(&[("a", &[hello, with(resource("notes"), "name", "bad.tflite")])]);
    let (report, errors) = Site::partly(online(&mut site.setup("--clean")));
    assert_eq!(listed(&report, "failed"), ["a/bad_vela_H128.tflite", "a/bad_vela_Y256.tflite"]);
    assert!(errors.contains("Vela ended with") && !site.path("a/bad_vela_H128.tflite").exists(), "{errors}");
    assert!(!site.path("b").exists() && listed(&report, "skipped").contains(&hello_h));
}

fn every_configuration_compiles(site: &Site) {
    let (shared, dedicated) = (("Shared_Sram", 2097152), ("Dedicated_Sram", 393216));
    let table = [
        ("u55", "H", &[32, 64, 128, 256][..], "Ethos_U55_High_End_Embedded", shared),
        ("u65", "Y", &[256, 512], "Ethos_U65_High_End", dedicated),
        ("u85", "Z", &[128, 256], "Ethos_U85_SYS_DRAM_Low", dedicated),
        ("u85", "Z", &[512, 1024], "Ethos_U85_SYS_DRAM_Mid", dedicated),
        ("u85", "Z", &[2048], "Ethos_U85_SYS_DRAM_High", dedicated),
    ];
    let rows = || table.iter().flat_map(|row| row.2.iter().map(move |macs| (row, macs)));
    let all = rows().map(|(row, macs)| format!("--additional-ethos-u-config-name=ethos-{}-{macs}", row.0));
    assert_eq!(listed(&online(site.setup("--use-case b").args(all)).stdout_text(), "compiled").len(), 9);
    for ((family, letter, _, system, (memory, arena)), macs) in rows() {
        let expected = format!(
            "--accelerator-config=ethos-{family}-{macs} --optimise=Performance --config=Arm/vela.ini \
             --system-config={system} --memory-mode={memory} --arena-cache-size={arena}"
        );
        let entry = &site.metadata()["files"][format!("b/speech_vela_{letter}{macs}.tflite")];
        assert_eq!(entry["vela"]["options"], serde_json::Value::from_iter(expected.split(' ')));
    }
}
