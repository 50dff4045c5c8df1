//! Runs in which a state or a var becomes non-finite.

use crate::image_outputs::count_gif_frames;
use crate::support::{Outcome, Scratch};

/// The cell at x 2, y 1 overflows in the 39th step.
const OVERFLOW: &str = "param factor: f32 = 10
state stable: f32 = 1
state u: f32 = 1
stable = stable + 1
u = if x >= 2 && y >= 1 { factor * u } else { u }";

/// The var becomes NaN in the step `fails_at`.
const NAN_VAR: &str = "param fails_at: i32 = 95
state u: f32 = x
var root: f32 = 0
u = u + 1
root = sqrt(fails_at - 1 - step)";

/// Returns the number of frames that the header of the series `name` counts.
pub fn count_series_frames(scratch: &Scratch, name: &str) -> u32 {
    u32::from_be_bytes(scratch.read(name)[4..8].try_into().unwrap())
}

#[test]
fn a_diverged_state_fails_the_run_and_the_outputs_are_written() {
    let scratch = Scratch::new();
    for element in ["f32", "f16"] {
        scratch.write("p.halo", OVERFLOW.replace("u: f32", &format!("u: {element}")));
        scratch
            .halogrid("run p.halo --size 4x3 --steps 50")
            .assert_fails(1, &["state `u`", "x 2, y 1", "infinite"]);
    }
    scratch.write("p.halo", OVERFLOW);
    let run = "run p.halo --size 4x3 --steps 50 --every 10 --out u=u.npy --out run.nc";
    scratch.halogrid(run).assert_fails(1, &["--allow-non-finite"]);
    assert_eq!(scratch.read_npy::<f32>("u.npy")[[1, 2]], f32::INFINITY);
    assert_eq!(count_series_frames(&scratch, "run.nc"), 6);
    assert_eq!(scratch.halogrid(&format!("{run} --allow-non-finite --json")).json()["steps"], 50);
    let unstable_heat = "run @heat --size 32x32 --steps 2000 --set alpha=0.5";
    scratch.halogrid(unstable_heat).assert_fails(1, &["state `u`", "x 0, y 0", "NaN"]);
}

#[test]
fn a_diverged_state_replaces_no_checkpoint() {
    let scratch = Scratch::new();
    scratch.write("p.halo", OVERFLOW);
    scratch.halogrid("run p.halo --size 4x3 --steps 5 --checkpoint c").stdout_text();
    let earlier = scratch.read("c");
    scratch
        .halogrid("run p.halo --resume c --steps 50 --checkpoint c")
        .assert_fails(1, &["not saved in a checkpoint"]);
    assert!(scratch.read("c") == earlier);

    let options = "--every 10 --out run.nc --checkpoint c --checkpoint-every 10";
    scratch.halogrid(&format!("run p.halo --size 4x3 --steps 60 {options}")).assert_fails(1, &["state `u`"]);
    let summary = scratch.halogrid(&format!("run p.halo --resume c --set factor=1 {options} --json")).json();
    assert_eq!((summary["steps"].as_u64(), count_series_frames(&scratch, "run.nc")), (Some(30), 7));
}

#[test]
fn only_the_last_step_decides() {
    let scratch = Scratch::new();
    scratch.write("p.halo", "state u: f32 = 0\nu = 1 / (step - 1)");
    let notes = scratch
        .halogrid("run p.halo --size 2x2 --steps 3 --checkpoint {step}.ckpt --checkpoint-every 1")
        .stderr_text();
    assert!(notes.contains("no checkpoint is written"), "{notes}");
    assert_eq!(scratch.files(), ["1.ckpt", "3.ckpt", "p.halo"]);
}

#[test]
fn non_finite_initial_cells_excuse_only_what_they_can_cause() {
    let scratch = Scratch::new();
    scratch.write_npy("z.npy", &[1, 4], [1.0, f32::NAN, 3.0, 4.0]);
    let run = |statement: &str| {
        scratch.write(
            "p.halo",
            format!("input z: f32 boundary edge\nstate h: f32 boundary edge = 1\n{statement}"),
        );
        scratch.halogrid("run p.halo --in z=z.npy --steps 50")
    };
    for statement in
        ["h = h + z", "h = if is_nan(z) { 0 / 0 } else { h }", "h = if is_nan(z) { 1 / 0 } else { h }"]
    {
        assert_eq!(run(statement).stderr_text(), "", "{statement}");
    }
    let notes = run("h = 0.5 * (h[x-1, y] + z)").stderr_text();
    assert!(notes.contains("warning: state `h` ends with 3 NaN cells"), "{notes}");
    run("h = 10 * h + z").assert_fails(1, &["state `h`", "x 0, y 0", "infinite"]);
    run("h = sqrt(h - 2)").assert_fails(1, &["state `h`", "NaN"]);

    scratch.write(
        "p.halo",
        "state d: f32 boundary edge = if x == 0 { 0 } else { 1 / 0 }\nd = min(d, d[x-1, y] + 1)",
    );
    assert_eq!(scratch.halogrid("run p.halo --size 9x1 --steps 3").stderr_text(), "");
}

#[test]
fn finished_frames_are_kept_when_a_var_becomes_nan() {
    let scratch = Scratch::new();
    scratch.write("p.halo", NAN_VAR);
    let run = "run p.halo --size 3x2 --steps 200 --every 10 --out run.nc --out u=u.gif --out u={step}.png --out u=u.npy";
    scratch.halogrid(run).assert_fails(1, &["step 95", "`root` became NaN", "run.nc", "u.gif", "90.png"]);
    assert_eq!((count_series_frames(&scratch, "run.nc"), count_gif_frames(&scratch, "u.gif")), (10, 10));
    assert!((0..=90).step_by(10).all(|step| image::open(scratch.path(&format!("{step}.png"))).is_ok()));
    assert!(!scratch.path("u.npy").exists());
}

#[test]
fn kept_frames_replace_no_earlier_file() {
    let scratch = Scratch::new();
    scratch.write("p.halo", NAN_VAR);
    let run = "run p.halo --size 3x2 --steps 50 --every 10 --out run.nc --out u=u.gif --out u={step}.png";
    scratch.halogrid(run).stdout_text();
    let read_earlier = || ["run.nc", "u.gif", "0.png", "20.png"].map(|name| scratch.read(name));
    let earlier = read_earlier();
    for (fails_at, label, frame_count) in [(25, "partial", 3), (15, "partial-2", 2)] {
        let (series, gif) = (format!("run.{label}.nc"), format!("u.{label}.gif"));
        scratch.halogrid(&format!("{run} --set fails_at={fails_at}")).assert_fails(1, &[&series, &gif]);
        assert_eq!(count_series_frames(&scratch, &series), frame_count);
        assert_eq!(count_gif_frames(&scratch, &gif), frame_count as usize);
        assert!(scratch.path(&format!("10.{label}.png")).exists() && read_earlier() == earlier);
    }
}

#[test]
fn a_failed_run_adds_its_frames_to_its_own_series_and_can_be_resumed() {
    let scratch = Scratch::new();
    scratch.write("p.halo", NAN_VAR);
    let options = "--every 10 --out run.nc --checkpoint c --checkpoint-every 50";
    scratch.halogrid(&format!("run p.halo --size 3x2 --steps 120 {options}")).assert_fails(1, &["step 95"]);
    assert_eq!(count_series_frames(&scratch, "run.nc"), 10);
    scratch.halogrid(&format!("run p.halo --resume c --set fails_at=999 {options}")).stdout_text();
    assert_eq!(count_series_frames(&scratch, "run.nc"), 13);
    assert_eq!(scratch.files(), ["c", "p.halo", "run.nc"]);
}
