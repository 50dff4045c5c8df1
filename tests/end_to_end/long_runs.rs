//! Checkpoints, signals, kills and full disks.

use std::io::{Cursor, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::portable;
use crate::support::{Outcome, Scratch, built, peak_mib};

/// It has one of everything that a checkpoint must keep, and any difference in them grows.
const CHAOS: &str = "const SHIFT = 1
param rate: f32 = 3.7
input bias: u8
table curve: f32 boundary edge
state u: f32 boundary wrap = 0.1 + 0.01 * x + 0.02 * y
state age: u16 = 0
output seen: f64
var mean: f32 = 0
var ceiling: f64 = 1 / 0
var count: u32 = 0
u = rate * u * (1 - u) * 0.9 + 0.09 * u[x+SHIFT, y-1] + 1e-4 * (bias + step % 7 + mean + curve[x, 0])
mean = sum_all(u) / (nx * ny)
age = age + 1
seen = u + age
count = count + 1
";
pub const START: &str = "run p.halo --deterministic --in bias=bias.npy --in curve=curve.npy --const SHIFT=2 \
                     --set rate=3.9 --set count=5 --first-step 3";
pub const ENDLESS: &str = "state u: i32 = x\nvar n: i32 = 0\nu = u + 1\nn = n + 1\nuntil false";

pub fn chaos() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.halo", CHAOS);
    scratch.write_npy("bias.npy", &[5, 7], 0..35_u8);
    scratch.write_npy("curve.npy", &[1, 3], [0.5_f32, 1.5, 2.5]);
    scratch
}

pub fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

/// Waits until the running `child` has written `file`.
pub fn wait_for_file(scratch: &Scratch, child: &mut Child, file: &str) {
    while !scratch.path(file).exists() {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it wrote {file}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Sends signals to a run once it has written a file.
pub fn signal(scratch: &Scratch, mut child: Child, file: &str, signals: &[&str]) -> Output {
    wait_for_file(scratch, &mut child, file);
    let kills = signals.iter().map(|signal| format!("kill -{signal} {};", child.id()));
    Command::new("sh").args(["-c", &String::from_iter(kills)]).stdout_text();
    child.wait_with_output().unwrap()
}

#[test]
fn a_resumed_run_gives_the_bits_of_an_unbroken_one() {
    let scratch = chaos();
    let run = |arguments: &str, name: &str| {
        let outputs = format!("--every 10 --out {name}.nc --out seen={name}.npy --json");
        let summary = scratch.halogrid(&format!("{arguments} {outputs}")).json();
        (summary["vars"].clone(), scratch.read(&format!("{name}.nc")), scratch.read(&format!("{name}.npy")))
    };
    let whole =
        run(&format!("{START} --steps 100 --checkpoint {{step}}.ckpt --checkpoint-every 35"), "whole");
    assert_eq!([&whole.0["count"], &whole.0["ceiling"]], [&json!(105), &json!("inf")]);

    run(&format!("{START} --steps 40 --checkpoint c"), "parts");
    // The checkpoint is all that it takes, and the first command can be given again too.
    run("run p.halo --resume c --steps 20 --checkpoint c", "parts");
    assert!(run(&format!("{START} --resume c --steps 40 --checkpoint c"), "parts") == whole);
    // Frames after a checkpoint are made again, and its run's remaining steps are the default.
    assert!(run("run p.halo --resume 38.ckpt", "parts") == whole);
    std::fs::remove_file(scratch.path("parts.npy")).unwrap();
    assert!(run("run p.halo --resume c", "parts") == whole);
    assert!(run("run p.halo --resume 73.ckpt --set rate=3.8", "parts").2 != whole.2);
}

#[test]
fn a_run_that_has_ended_continues_only_with_more_steps_or_another_param() {
    let scratch = Scratch::new();
    scratch.write("p.halo", "param end: i32 = 8\nvar n: i32 = 0\nn = n + 1\nuntil n >= end");
    for (arguments, steps, stopped) in [
        ("--size 1x1 --steps 3", 3, "steps"),
        ("--resume c", 0, "steps"),
        ("--resume c --steps 99", 5, "until"),
        ("--resume c --steps 9", 0, "until"),
        ("--resume c --set end=10", 2, "until"),
        ("--resume c --set end=10", 0, "until"),
    ] {
        let summary = scratch.halogrid(&format!("run p.halo {arguments} --checkpoint c --json")).json();
        assert_eq!([&summary["steps"], &summary["stopped"]], [&json!(steps), &json!(stopped)], "{arguments}");
    }
}

/// Returns a checkpoint with its record changed, and its checksums right.
fn with_record(checkpoint: &[u8], change: impl Fn(&mut Value)) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(checkpoint)).unwrap();
    let mut changed = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        if let Ok(mut record) = serde_json::from_slice(&bytes) {
            change(&mut record);
            bytes = record.to_string().into();
        }
        changed.start_file(entry.name().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
        changed.write_all(&bytes).unwrap();
    }
    changed.finish().unwrap().into_inner()
}

#[test]
fn a_checkpoint_of_something_else_is_rejected_and_nothing_is_lost() {
    let scratch = chaos();
    scratch.halogrid(&format!("{START} --checkpoint c --out age=age.nc")).stdout_text();
    let (checkpoint, series) = (scratch.read("c"), scratch.read("age.nc"));
    scratch.write("other.halo", CHAOS.replace("0.09", "0.08"));
    scratch.write("shorter.halo", CHAOS.replace("count = count + 1\n", ""));
    scratch.write("cut", &checkpoint[..checkpoint.len() / 2]);
    scratch.write("newer", with_record(&checkpoint, |record| record["version"] = json!(3)));
    let mut flipped = checkpoint.clone();
    flipped[checkpoint.windows(6).rposition(|it| it == b"\x93NUMPY").unwrap() + 130] ^= 1;
    scratch.write("flipped", flipped);
    scratch.write_npy("small.npy", &[2, 2], [0_u8; 4]);
    let error_cases: &[(&str, i32, &[&str])] = &[
        ("other.halo --resume c", 1, &["another program", "line 11"]),
        ("shorter.halo --resume c", 1, &["another program", "line 15"]),
        ("p.halo --resume c --const SHIFT=1", 1, &["`SHIFT`"]),
        ("p.halo --resume c --size 5x7", 1, &["7x5", "5x7"]),
        ("p.halo --resume c --in bias=small.npy", 1, &["2x2", "7x5"]),
        ("p.halo --resume absent", 1, &["cannot read the checkpoint absent"]),
        ("p.halo --resume cut", 1, &["damaged"]),
        ("p.halo --resume flipped", 1, &["`seen`", "damaged"]),
        ("p.halo --resume bias.npy", 1, &["not written by --checkpoint"]),
        ("p.halo --resume newer", 1, &["format 3", "update"]),
        ("p.halo --resume c --out u=age.nc", 1, &["age.nc", "another name"]),
    ];
    for (arguments, code, causes) in error_cases {
        scratch.halogrid(&format!("run {arguments} --steps 1 --checkpoint c")).assert_fails(*code, causes);
        assert!(scratch.read("c") == checkpoint && scratch.read("age.nc") == series, "{arguments}");
    }
    scratch.halogrid("run p.halo --resume c --checkpoint ./p.halo").assert_fails(2, &["name of its own"]);
    scratch.write("p.halo", format!("\u{feff}# Même\n\n{CHAOS}").replace('\n', " # chose\r\n\t"));
    scratch.halogrid("run p.halo --resume c --steps 1 --const SHIFT=2").stdout_text();
}

#[test]
fn a_path_that_cannot_be_written_fails_before_an_endless_run() {
    let scratch = Scratch::new();
    scratch.write("p.halo", ENDLESS);
    scratch.write("kept.npy", "precious");
    std::fs::set_permissions(scratch.path("kept.npy"), std::os::unix::fs::PermissionsExt::from_mode(0o444))
        .unwrap();
    let long = format!("--out u={}.npy", "n".repeat(300));
    for (arguments, cause) in [
        ("--out absent/run.nc", "no directory absent"),
        ("--out u=absent/{step}.tif", "no directory absent"),
        ("--checkpoint absent/c", "no directory absent"),
        ("--checkpoint .", "not a plain file"),
        ("--checkpoint new/", "directory"),
        ("--out u=kept.npy", "read-only"),
        (&long, "too long"),
    ] {
        scratch.halogrid(&format!("run p.halo --size 3x2 {arguments}")).assert_fails(1, &[cause]);
    }
    assert_eq!(scratch.files(), ["kept.npy", "p.halo"]);
}

#[test]
fn signals_save_the_last_finished_step() {
    saves_at_a_signal(|_, _| {});
}

/// PoCL's LLVM has handlers of its own, which end the process.
#[test]
fn a_driver_does_not_take_the_signals() {
    if portable::device("opencl").is_some() {
        saves_at_a_signal(|scratch, command| _ = portable::on("opencl", scratch, command));
    }
}

fn saves_at_a_signal(direct: impl Fn(&Scratch, &mut Command)) {
    // `timeout` sends its signal twice.
    for (signals, ending) in [(&["INT", "INT"][..], (Some(130), None)), (&["TERM"], (None, Some(15)))] {
        let scratch = Scratch::new();
        scratch.write("p.halo", ENDLESS);
        let run = "run p.halo --size 64x32 --every 1000000000 --out u={step}.npy --checkpoint c --json";
        let mut command = scratch.halogrid(run);
        direct(&scratch, &mut command);
        let Output { status, stdout, .. } = signal(&scratch, start(&mut command), "0.npy", signals);
        let summary: Value = serde_json::from_slice(&stdout).unwrap();
        assert_eq!(((status.code(), status.signal()), &summary["stopped"]), (ending, &json!("interrupt")));
        let steps = summary["steps"].as_i64().unwrap() as i32;
        assert_eq!(scratch.read_npy::<i32>(&format!("{steps}.npy"))[[31, 63]], 63 + steps);
        let resumed = scratch.halogrid("run p.halo --resume c --steps 2 --out u=u.npy --json").json();
        assert_eq!(
            (&resumed["vars"]["n"], scratch.read_npy::<i32>("u.npy")[[0, 0]]),
            (&json!(steps + 2), steps + 2)
        );
    }
}

#[test]
fn a_kill_leaves_earlier_files_and_nothing_else() {
    for kill in ["KILL", "TERM"] {
        let scratch = Scratch::new();
        scratch.write("p.halo", ENDLESS);
        let earlier = ["u.gif", "u.nc", "u.npy"];
        earlier.iter().for_each(|name| scratch.write(name, "precious"));
        let run = "run p.halo --size 64x32 --every 1000000000 --out u=u.gif --out u.nc --out u=u.npy --out u={step}.npy";
        assert!(
            signal(&scratch, start(&mut scratch.halogrid(run)), "0.npy", &[kill]).status.signal().is_some()
        );
        assert!(earlier.iter().all(|name| scratch.read(name) == b"precious"));
        assert!(
            !cfg!(target_os = "linux") || scratch.files() == ["0.npy", "p.halo", "u.gif", "u.nc", "u.npy"]
        );
    }
}

#[test]
fn a_run_that_is_killed_while_it_saves_is_resumed_with_its_series() {
    let scratch = chaos();
    let run =
        format!("{START} --steps 1000000000 --every 2 --out parts.nc --checkpoint c --checkpoint-every 3");
    signal(&scratch, start(&mut scratch.halogrid(&run)), "c", &["KILL"]);
    let count =
        scratch.halogrid("run p.halo --resume c --steps 0 --json").json()["vars"]["count"].as_u64().unwrap();
    scratch.halogrid("run p.halo --resume c --steps 7 --every 2 --out parts.nc").stdout_text();
    scratch.halogrid(&format!("{START} --steps {} --every 2 --out whole.nc", count - 5 + 7)).stdout_text();
    assert!(scratch.read("parts.nc") == scratch.read("whole.nc"));
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint_and_its_series() {
    let scratch = Scratch::new();
    scratch.write("p.halo", ENDLESS);
    // A frame takes 8 KiB, and a block of `ulimit` is 512 bytes.
    let limited = |blocks: u32, arguments: &str| {
        let mut shell = scratch.command("/bin/sh");
        shell.args([
            "-c",
            &format!("ulimit -f {blocks}; exec \"$0\" run p.halo --device cpu:0 --size 64x32 {arguments}"),
        ]);
        shell.arg(built("halogrid"));
        shell
    };
    limited(120, "--every 1 --out u.nc --checkpoint c --checkpoint-every 4")
        .assert_fails(1, &["cannot write u.nc"]);
    scratch.halogrid("run p.halo --size 64x32 --steps 4 --every 1 --out whole.nc").stdout_text();
    let checkpoint = scratch.read("c");
    limited(8, "--resume c --steps 1 --checkpoint c").assert_fails(1, &["cannot write the checkpoint c"]);
    assert!(scratch.read("u.nc") == scratch.read("whole.nc") && scratch.read("c") == checkpoint);
    assert_eq!(scratch.halogrid("run p.halo --resume c --steps 0 --json").json()["vars"]["n"], 4);
    assert_eq!(scratch.files(), ["c", "p.halo", "u.nc", "whole.nc"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_series_is_not_held_in_memory() {
    let scratch = Scratch::new();
    let peak = peak_mib(
        &mut scratch.halogrid("run @heat --device cpu:0 --size 512x512 --steps 100 --every 1 --out u.nc"),
    );
    assert!(scratch.path("u.nc").metadata().unwrap().len() > 100 << 20 && peak < 50, "{peak} MiB");
}
