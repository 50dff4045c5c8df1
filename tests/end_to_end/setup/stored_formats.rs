//! `runtime.json` and `halogrid-metadata.json` in format 1 are still read in full.

use halogrid_setup::runtimes::Runtimes;
use serde_json::Value;

use super::{Site, listed, resource};
use crate::support::{Outcome, Scratch};

const RUNTIME_RECORD: &str = include_str!("../../cases/format_1_runtime.json");
const METADATA: &str = include_str!("../../cases/format_1_halogrid-metadata.json");
/// The address of the server that `METADATA` was downloaded from.
const STORED_URL_PREFIX: &str = "http://127.0.0.1:45141/";

#[test]
fn a_runtime_record_of_format_1_is_read() {
    let (scratch, directory) = (Scratch::new(), "home/runtimes/onnxruntime-gpu");
    scratch.write(&format!("{directory}/runtime.json"), RUNTIME_RECORD);
    for (library, contents) in
        [("libcublas.so.12", "blas"), ("libonnxruntime.so", "gpu"), ("libonnxruntime.so.1.3", "gpu")]
    {
        scratch.write(&format!("{directory}/lib/{library}"), contents);
    }
    let listing = scratch.halogrid("install list").stdout_text();
    assert!(listing.split_whitespace().take(2).eq(["onnxruntime-gpu", "1.3"]), "{listing}");

    let (_, record) = Runtimes::new(scratch.path("home")).list().remove(0);
    assert_eq!(serde_json::to_value(record).unwrap(), serde_json::from_str::<Value>(RUNTIME_RECORD).unwrap());
}

#[test]
fn resource_metadata_of_format_1_is_read_and_its_entries_are_preserved() {
    let site = Site::new();
    let metadata = METADATA.replace(STORED_URL_PREFIX, &site.server.prefix());
    site.write("halogrid-metadata.json", &metadata);
    site.write("u/notes.txt", "served");
    site.server.serve("new.txt", "new", &[]);
    site.manifest(&[("u", &[resource("notes.txt"), resource("new.txt")])]);

    let report = site.download().stdout_text();
    assert_eq!([listed(&report, "skipped"), listed(&report, "downloaded")], [["u/notes.txt"], ["u/new.txt"]]);
    let (expected, actual) = (serde_json::from_str::<Value>(&metadata).unwrap(), site.metadata());
    for name in ["u/model.tflite", "u/model_vela_H128.tflite", "u/model_vela_Y256.tflite"] {
        assert_eq!(actual["files"][name], expected["files"][name], "{name}");
    }
}
