//! The rule for which crate may know which.

use std::process::Command;

use crate::support::{Outcome, root};

#[test]
fn core_stands_alone_and_no_plugin_depends_on_another() {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version=1"])
        .current_dir(root())
        .json();
    for package in metadata["packages"].as_array().unwrap() {
        let allowed: &[&str] = match package["name"].as_str().unwrap() {
            "halogrid-core" | "xtask" => &[],
            "halogrid-compiler" | "halogrid-conformance" | "halogrid-downstream" | "halogrid-mpi" => {
                &["halogrid-core"]
            }
            "halogrid" | "halogrid-python" | "halogrid-tests" => continue,
            _ => &["halogrid-core", "halogrid-compiler", "halogrid-onnx", "halogrid-sdk"],
        };
        for ours in package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| !dependency["path"].is_null())
        {
            assert!(
                allowed.contains(&ours["name"].as_str().unwrap()),
                "{} depends on {}",
                package["name"],
                ours["name"]
            );
        }
    }
}
