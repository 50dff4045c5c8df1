//! The commands' flags and output.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Outcome, Scratch};

const COUNTER: &str =
    "const BY = 1\nparam scale: i32 = 1\nvar total: f64 = 0\nvar last: i32 = 0\nstate u: i32 = x + 10 * y
u = u + BY * scale\ntotal = total + 0.5\nlast = step";

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn run_takes_its_settings_and_reports_them_as_json() {
    let scratch = Scratch::new();
    scratch.write("p.halo", COUNTER);
    let summary = scratch.halogrid("run p.halo --size 3x2 --steps 4 --const BY=5 --set scale=-2 --set total=1e1 --first-step 100 --benchmark --out u=u.npy --json").json();
    assert_eq!(keys(&summary), ["device", "steps", "stopped", "vars", "compile_seconds", "run_seconds"]);
    assert_eq!(
        [&summary["device"], &summary["steps"], &summary["vars"]],
        [&json!("cpu:0"), &json!(4), &json!({"total": 12.0, "last": 103})]
    );
    assert_eq!(
        scratch.read_npy::<i32>("u.npy"),
        halogrid_core::ndarray::array![[-40, -39, -38], [-30, -29, -28]].into_dyn()
    );
    assert!(scratch.halogrid("run p.halo --size 3x2").stdout_text().starts_with("1 step of 3x2"));
}

#[test]
fn until_lifts_the_step_limit() {
    let scratch = Scratch::new();
    scratch.write("p.halo", format!("{COUNTER}\nuntil total >= 3"));
    let stopped = |arguments| {
        let summary = scratch.halogrid(arguments).json();
        (summary["steps"].clone(), summary["stopped"].clone())
    };
    assert_eq!(stopped("run p.halo --size 3x2 --json"), (json!(6), json!("until")));
    assert_eq!(stopped("run p.halo --size 3x2 --json --steps 4"), (json!(4), json!("steps")));
    assert_eq!(
        stopped("run p.halo --size 3x2 --json --every 2 --out u={step}.npy"),
        (json!(6), json!("until"))
    );
}

#[test]
fn frames_are_the_first_state_every_nth_and_the_last() {
    let scratch = Scratch::new();
    scratch.write("p.halo", COUNTER);
    let summary = scratch.halogrid("run p.halo --size 3x2 --steps 7 --every 3 --first-step 10 --set total=1 --out u=u{step}.npy --out u=end.npy --json").json();
    assert_eq!(summary["vars"], json!({"total": 4.5, "last": 16}));
    assert_eq!(scratch.files(), ["end.npy", "p.halo", "u10.npy", "u13.npy", "u16.npy", "u17.npy"]);
    assert_eq!(
        ["u10.npy", "u13.npy", "u17.npy", "end.npy"].map(|file| scratch.read_npy::<i32>(file)[[0, 0]]),
        [0, 3, 7, 7]
    );
}

#[test]
fn an_interrupt_writes_the_last_finished_step() {
    let scratch = Scratch::new();
    scratch.write("p.halo", "state u: i32 = 0\nu = u + 1\nuntil false");
    let child = scratch
        .halogrid("run p.halo --size 64x64 --every 1000000000 --out u={step}.npy --out u=end.npy --json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    while !scratch.path("0.npy").exists() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).stdout_text();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&summary["stopped"], &summary["steps"]),
        (&json!("interrupt"), &json!(scratch.read_npy::<i32>("end.npy")[[63, 63]]))
    );
}

#[test]
fn devices_check_emit_and_verify_say_what_they_found() {
    let scratch = Scratch::new();
    let cpu = &scratch.halogrid("devices --json").json()["devices"][0];
    assert_eq!(
        [&cpu["id"], &cpu["provider"], &cpu["kind"], &cpu["features"]],
        [&json!("cpu:0"), &json!("cpu"), &json!("cpu"), &json!(["f64", "f16", "ieee", "bit_exact", "parts"])]
    );
    assert!(
        scratch
            .halogrid("check @warp")
            .stdout_text()
            .ends_with("table curve: f32 (required)\n  output dst: u8\n  param angle: f32\n")
    );
    let emitted = scratch.halogrid("emit @heat").stdout_text();
    let code = match crate::cpu::paths().next().unwrap() {
        halogrid_cpu::CodePath::Portable => "vector interpreter",
        halogrid_cpu::CodePath::Neon => "fmla",
        _ => "vfmadd231ps",
    };
    assert!(emitted.contains("pass 0, footprint [-1..=1, -1..=1]") && emitted.contains(code), "{emitted}");
    assert!(!scratch.halogrid("emit @heat --deterministic").stdout_text().contains("fmadd"));
    assert!(
        scratch
            .halogrid("verify --only streams/")
            .stdout_text()
            .ends_with("\n5 passed, 0 failed, 0 skipped\n")
    );
}

#[test]
fn a_program_is_read_however_an_editor_saved_it() {
    let (scratch, text) = (Scratch::new(), "# Température\nvar a: i32 = 1 +\n\t2\nvar b: i32 = 4\n");
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(text.replace('\n', "\r\n").encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin1 = text.chars().map(|c| c as u8).collect();
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.trim_end().into(),
        utf16,
        latin1,
    ] {
        scratch.write("p.halo", bytes);
        assert_eq!(scratch.halogrid("run p.halo --size 1x1 --json").json()["vars"], json!({"a": 3, "b": 4}));
    }
}
