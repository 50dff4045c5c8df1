//! Images, rasters and tables as inputs.

mod alignment;
mod cases;
mod peers;
mod text;
mod windows;

use std::process::Command;

use crate::support::{Outcome, Scratch, root};

/// Returns a directory with the files of `tests/cases/rasters`, and a program for each type that has the states
/// `a` and `b`.
pub fn create_scratch() -> Scratch {
    let scratch = Scratch::new();
    for entry in root().join("tests/cases/rasters").read_dir().unwrap().map(Result::unwrap) {
        scratch.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    for element in ["f64", "i16"] {
        scratch.write(&format!("{element}.halo"), format!("state a: {element} = 0\nstate b: {element} = 0"));
    }
    scratch
}

fn build_command(scratch: &Scratch, element: &str, arguments: &str) -> Command {
    scratch
        .halogrid(&format!("run {element}.halo --device cpu:0 --steps 0 --out a=out.npy --in a={arguments}"))
}

/// Reads a file into an `f64` grid, and formats its rows as `1 2.5 / 3 NaN`.
fn read_rows(scratch: &Scratch, arguments: &str) -> String {
    build_command(scratch, "f64", arguments).stdout_text();
    let cells = scratch.read_npy::<f64>("out.npy");
    let rows = cells.outer_iter().map(|row| Vec::from_iter(row.iter().map(f64::to_string)).join(" "));
    Vec::from_iter(rows).join(" / ")
}
