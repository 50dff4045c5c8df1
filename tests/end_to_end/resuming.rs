//! What `--resume` does with new inputs, with existing time series, and with files of earlier formats.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::divergence::count_series_frames;
use crate::image_outputs::count_gif_frames;
use crate::long_runs::{ENDLESS, START, chaos, signal, start, wait_for_file};
use crate::support::{Outcome, Scratch, root};

const RAMP: &str = "param rate: f32 = 1
param end: f32 = 1e9
input source: f32
state u: f32 = 0
u = u + rate * source
until max_all(u) >= end";

fn create_ramp() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.halo", RAMP);
    scratch.write_npy("one.npy", &[1, 2], [1.0_f32; 2]);
    scratch.write_npy("two.npy", &[1, 2], [1.0_f32, 2.0]);
    scratch
}

fn copy_case(scratch: &Scratch, case: &str, name: &str) {
    scratch.write(name, std::fs::read(root().join("tests/cases").join(case)).unwrap());
}

#[test]
fn a_new_input_extends_a_run_that_until_ended() {
    let scratch = create_ramp();
    for (arguments, steps, last_cell) in [
        ("--in source=one.npy --set end=5", 5, 5.0),
        ("--resume c --in source=one.npy --set end=5", 0, 5.0),
        ("--resume c --in source=two.npy", 1, 7.0),
        ("--resume c --in source=two.npy", 0, 7.0),
    ] {
        let summary =
            scratch.halogrid(&format!("run p.halo {arguments} --checkpoint c --out u=u.npy --json")).json();
        assert_eq!([&summary["steps"], &summary["stopped"]], [&json!(steps), &json!("until")], "{arguments}");
        assert_eq!(scratch.read_npy::<f32>("u.npy")[[0, 1]], last_cell);
    }
}

#[test]
fn the_series_of_another_run_is_rejected() {
    let scratch = create_ramp();
    let run = |arguments: &str| scratch.halogrid(&format!("run p.halo --every 10 {arguments}"));
    run("--in source=one.npy --steps 40 --checkpoint {step}.ckpt --checkpoint-every 5 --out own.nc")
        .stdout_text();
    run("--resume 10.ckpt --set rate=2 --out branch.nc").stdout_text();
    run("--in source=one.npy --steps 40 --set rate=2 --out param.nc").stdout_text();
    run("--in source=two.npy --steps 40 --out input.nc").stdout_text();
    // Up to step 5, every series has the same frames. At step 20 there is a frame, and at 25 there is none.
    for (name, step) in [("param", 5), ("input", 5), ("param", 20), ("branch", 20), ("branch", 25)] {
        let earlier = scratch.read(&format!("{name}.nc"));
        run(&format!("--resume {step}.ckpt --out {name}.nc"))
            .assert_fails(1, &[name, "another run", "another name"]);
        assert!(scratch.read(&format!("{name}.nc")) == earlier);
    }
}

#[test]
fn later_frames_are_written_again_or_stay() {
    let scratch = create_ramp();
    let run = |arguments: &str| scratch.halogrid(&format!("run p.halo --out run.nc {arguments}"));
    run("--in source=one.npy --steps 47 --every 10 --checkpoint {step}.ckpt --checkpoint-every 20")
        .stdout_text();
    let earlier = scratch.read("run.nc");

    run("--resume 20.ckpt --steps 15 --every 10").assert_fails(1, &["up to step 47", "at least 27 steps"]);
    run("--resume 20.ckpt --every 10 --set end=35 --checkpoint c --checkpoint-every 1")
        .assert_fails(1, &["run.nc is unchanged", "run.partial.nc", "up to step 47"]);
    assert!(scratch.read("run.nc") == earlier);
    assert_eq!(count_series_frames(&scratch, "run.partial.nc"), 5);

    run("--resume 20.ckpt").stdout_text();
    assert!(scratch.read("run.nc") == earlier);
    run("--resume 20.ckpt --steps 30 --every 25").stdout_text();
    assert_eq!(count_series_frames(&scratch, "run.nc"), 6 + 2);
}

#[test]
fn the_earlier_frames_of_a_gif_are_kept() {
    let scratch = create_ramp();
    let options = "--every 1 --out u=u.gif --checkpoint c";
    scratch.halogrid(&format!("run p.halo --in source=one.npy --steps 5 {options}")).stdout_text();
    scratch.halogrid(&format!("run p.halo --resume c --steps 2 {options}")).stdout_text();
    assert_eq!(["u.earlier.gif", "u.gif"].map(|name| count_gif_frames(&scratch, name)), [6, 3]);
}

#[test]
fn a_series_has_one_writer() {
    // The first run appends in place, writes later frames again, or creates the file.
    for (checkpoint, name) in [("4.ckpt", "run.nc"), ("2.ckpt", "run.nc"), ("4.ckpt", "new.nc")] {
        let scratch = Scratch::new();
        scratch.write("p.halo", ENDLESS);
        let run = |arguments: &str| scratch.halogrid(&format!("run p.halo --size 8x8 {arguments}"));
        run("--steps 4 --every 2 --out run.nc --checkpoint {step}.ckpt --checkpoint-every 2").stdout_text();
        let resumed = format!("--resume {checkpoint} --out {name}");
        let endless = "--steps 99999999999 --every 1000000000 --checkpoint c --checkpoint-every 1000";
        let mut first = start(&mut run(&format!("{resumed} {endless}")));
        wait_for_file(&scratch, &mut first, "c");
        let others = [format!("{resumed} --steps 4"), format!("--out {name}")].map(|it| run(&it).output());
        assert_eq!(signal(&scratch, first, "c", &["KILL"]).status.signal(), Some(9));
        for output in others.map(Result::unwrap) {
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(
                output.status.code() == Some(1) && message.contains("another run is writing"),
                "{message}"
            );
        }
        run(&format!("{resumed} --steps 4")).stdout_text();
    }
}

#[test]
fn an_interrupt_exits_with_130_when_stdout_is_closed() {
    let scratch = Scratch::new();
    scratch.write("p.halo", ENDLESS);
    let mut child =
        start(&mut scratch.halogrid("run p.halo --size 8x8 --every 1000000000 --out u={step}.npy"));
    drop(child.stdout.take());
    assert_eq!(signal(&scratch, child, "0.npy", &["INT"]).status.code(), Some(130));
}

/// The fixtures were written by the release that introduced the format. They are never made again.
#[test]
fn a_checkpoint_and_a_series_of_format_1_are_resumed() {
    let scratch = chaos();
    copy_case(&scratch, "format_1.ckpt", "c");
    copy_case(&scratch, "format_1.nc", "parts.nc");
    let resume =
        "run p.halo --resume c --every 10 --out parts.nc --checkpoint c --out seen=resumed.npy --json";
    assert_eq!(scratch.halogrid(resume).json()["steps"], 10);
    let resumed = scratch.halogrid(&format!("{resume} --steps 10")).json();
    let whole = format!("{START} --steps 40 --every 10 --out whole.nc --out seen=whole.npy --json");
    assert_eq!(resumed["vars"], scratch.halogrid(&whole).json()["vars"]);
    assert_eq!(scratch.read("resumed.npy"), scratch.read("whole.npy"));

    // The headers differ in the run id. A record has `step`, three vars, `u`, and `age` with padding.
    let record_bytes = 8 + (4 + 8 + 4) + 35 * 4 + (35 * 2 + 2);
    let [parts, whole] = ["parts.nc", "whole.nc"].map(|name| scratch.read(name));
    assert_eq!(count_series_frames(&scratch, "parts.nc"), 5);
    assert!(parts.ends_with(&whole[whole.len() - 5 * record_bytes..]));
}

#[test]
fn a_series_of_format_1_is_compared_with_the_checkpoint() {
    let scratch = chaos();
    copy_case(&scratch, "format_1.ckpt", "c");
    copy_case(&scratch, "format_1.nc", "other.nc");
    let mut other = scratch.read("other.nc");
    let index = other.len() - 100;
    other[index] ^= 1;
    scratch.write("other.nc", &other);
    scratch.halogrid("run p.halo --resume c --out other.nc").assert_fails(1, &["another run"]);
    assert!(scratch.read("other.nc") == other);
}

#[test]
fn a_checkpoint_and_a_series_of_format_2_are_resumed() {
    let scratch = Scratch::new();
    scratch.write("p.halo", "state u: i16\nu = if u > 0 { u + 1 } else { u }\n");
    copy_case(&scratch, "rasters/nodata.tif", "in.tif");
    copy_case(&scratch, "format_2.ckpt", "c");
    copy_case(&scratch, "format_2.nc", "parts.nc");
    scratch
        .halogrid("run p.halo --resume c --steps 2 --every 1 --out parts.nc --out u=parts.tif")
        .stdout_text();
    assert_eq!(count_series_frames(&scratch, "parts.nc"), 5);
    let easting = 500000_f64.to_le_bytes();
    assert!(scratch.read("parts.tif").array_windows().any(|bytes| *bytes == easting));

    // Inputs whose georeferencing differs would be rejected.
    scratch.write("read.halo", "input a: f32\ninput b: f32\ninput c: f32");
    scratch
        .halogrid("run read.halo --in a=in.tif --in b=parts.tif --in c=parts.nc --out a,b,c=all.npy")
        .stdout_text();
    for cell in scratch.read_npy::<f32>("all.npy").rows() {
        assert_eq!(format!("{:?}", [cell[1], cell[2]]), format!("{:?}", [cell[0] + 4.0; 2]));
    }
}
