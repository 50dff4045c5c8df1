//! A job that is rejected, fails, is interrupted or loses a rank.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::Mpi;
use crate::support::{Outcome, Scratch};

const EARLIER: &[u8] = b"an earlier file";

fn with_earlier_output() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("u.npy", EARLIER);
    scratch
}

fn is_untouched(scratch: &Scratch) -> bool {
    scratch.read("u.npy") == EARLIER && !scratch.files().iter().any(|name| name.starts_with(".halogrid"))
}

#[test]
fn what_cannot_be_split_is_rejected_before_the_run() {
    let (Some(mpi), scratch) = (Mpi::find(), with_earlier_output()) else { return };
    scratch.write("gather.halo", "state u: f32 boundary edge = x\n\nu = u[nx - 1 - x, y]");
    for (arguments, code, causes) in [
        ("gather.halo --size 9x9 --out u=u.npy", 1, &["gather.halo", "line 3", "gather on state `u`"][..]),
        ("@heat --size 9x9 --out u=u.npy --out u=u.png", 1, &["only .npy", "u.png"]),
        ("@heat --size 9x9 --checkpoint c.npz", 1, &["checkpoint"]),
        ("@heat --out u=u.npy", 2, &["--size"]),
    ] {
        mpi.job(&scratch, 2, &format!("run {arguments}")).assert_fails(code, causes);
    }
    assert!(is_untouched(&scratch));
}

#[test]
fn an_error_on_any_rank_ends_all_with_its_message() {
    let (Some(mpi), scratch) = (Mpi::find(), with_earlier_output()) else { return };
    let mut command = scratch.halogrid("run @heat --size 64x64 --out u=u.npy");
    mpi.launch(&[&[], &[], &["env", "HALOGRID_DEVICE=absent"]], &mut command);
    command.assert_fails(1, &["rank 2: no device matches `absent`"]);

    scratch.write(
        "p.halo",
        "state u: u8\nvar m: f32 = 0\nm = max_all(if x == 7 && y == 7 { sqrt(2 - step) } else { 0 })",
    );
    scratch.write_npy("bad.npy", &[8, 8], (0..64).map(|cell| if cell == 62 { 300 } else { 0 }));
    scratch.write_npy("good.npy", &[8, 8], [0; 64]);
    mpi.job(&scratch, 4, "run p.halo --in u=bad.npy --out u=u.npy")
        .assert_fails(1, &["rank 3", "300 at x 6, y 7"]);
    mpi.job(&scratch, 4, "run p.halo --in u=good.npy --steps 9 --out u=u.npy")
        .assert_fails(1, &["line 3, step 3"]);

    // The second rank is as if on a node that does not share the first one's directory.
    scratch.write("elsewhere/note", "");
    let mut command = scratch.halogrid("run @heat --size 64x64 --steps 1000000000 --out u=u.npy");
    mpi.launch(&[&[], &["env", "--chdir=elsewhere"]], &mut command);
    command.assert_fails(1, &["rank 1", "a file system that all share"]);
    assert!(is_untouched(&scratch));
}

/// Starts a job of three ranks that has no end, and waits for its third frame. Rank N's id is in `pidN`.
fn started(mpi: &Mpi, scratch: &Scratch) -> Child {
    let run = "run @heat --size 300x200 --steps 1000000000 --every 500 --out u=f{step}.npy --out u=u.npy";
    let mut command = scratch.halogrid(&format!("{run} --deterministic --json"));
    mpi.launch(
        &[&["sh", "-c", "echo $$ > pid$OMPI_COMM_WORLD_RANK; exec \"$0\" \"$@\""][..]; 3],
        &mut command,
    );
    let mut job = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while !scratch.path("f1000.npy").exists() {
        assert!(job.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    job
}

fn pid(scratch: &Scratch, rank: usize) -> String {
    String::from_utf8(scratch.read(&format!("pid{rank}"))).unwrap().trim().into()
}

fn signal(name: &str, pid: &str) {
    Command::new("sh").args(["-c", "kill -s $0 $1", name, pid]).stdout_text();
}

/// Returns whether a process ends within a minute. The launcher exits once it has sent SIGKILL, which a rank in
/// `fsync` takes later.
fn ends_soon(pid: &str) -> bool {
    (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        let status = std::fs::read_to_string(format!("/proc/{pid}/status"));
        !status.is_ok_and(|status| !status.contains("State:\tZ"))
    })
}

#[test]
fn a_killed_rank_leaves_no_hang_and_no_corrupt_file() {
    let Some(mpi) = Mpi::find() else { return };
    for victim in [0, 2] {
        let scratch = with_earlier_output();
        let mut job = started(&mpi, &scratch);
        signal("KILL", &pid(&scratch, victim));
        // The launcher's own time limit gives another status.
        assert_eq!(job.wait().unwrap().code(), Some(128 + 9));
        for rank in 0..3 {
            assert!(ends_soon(&pid(&scratch, rank)), "rank {rank} lives on");
        }
        assert_eq!(scratch.read("u.npy"), EARLIER);
        for frame in scratch.files().iter().filter(|name| name.starts_with('f')) {
            // Cells that no rank wrote would be 0, which heat never reaches.
            assert!(scratch.read_npy::<f32>(frame).iter().all(|&cell| cell > 0.0), "{frame}");
        }
    }
}

#[test]
fn an_interrupt_of_one_rank_or_a_signal_to_the_launcher_ends_all_after_the_same_step() {
    let Some(mpi) = Mpi::find() else { return };
    for through_launcher in [false, true] {
        let scratch = Scratch::new();
        let job = started(&mpi, &scratch);
        if through_launcher {
            signal("USR2", &job.id().to_string())
        } else {
            signal("INT", &pid(&scratch, 1))
        }
        let output = job.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(summary["stopped"], "interrupt");
        let steps = &summary["steps"];
        let alone = format!(
            "run @heat --size 300x200 --steps {steps} --out u=alone.npy --deterministic --device cpu"
        );
        scratch.halogrid(&alone).stdout_text();
        assert!(scratch.read("u.npy") == scratch.read("alone.npy"));
    }
}
