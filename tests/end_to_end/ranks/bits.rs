//! With `--deterministic`, ranks give the bits of one process.

use std::process::Command;

use serde_json::Value;

use super::{Mpi, Wrapper};
use crate::cases::{CASES, bits, with_large_inputs};
use crate::portable::find_bit_exact_opencl_device;
use crate::support::{Outcome, Scratch, root, skipped};

const CPU: Wrapper = &[];
const OPENCL: Wrapper = &["env", "HALOGRID_DEVICE=opencl"];

fn alone(scratch: &Scratch, case: &str) -> (Value, Vec<Vec<u8>>) {
    let result = bits(scratch, case, |command| _ = command.arg("--device=cpu"));
    // The job has to write them again.
    let outputs =
        scratch.files().into_iter().filter(|it| it.ends_with(".npy") && it != "img.npy" && it != "curve.npy");
    outputs.for_each(|name| std::fs::remove_file(scratch.path(&name)).unwrap());
    result
}

#[test]
fn every_case_on_1_2_3_4_and_6_ranks() {
    let (Some(mpi), scratch) = (Mpi::find(), with_large_inputs()) else { return };
    for ((case, _), ranks) in CASES.into_iter().flat_map(|case| [1, 2, 3, 4, 6].map(|ranks| (case, ranks))) {
        let expected = alone(&scratch, case);
        assert!(
            bits(&scratch, case, |command| mpi.launch(&vec![CPU; ranks], command)) == expected,
            "{case} on {ranks}"
        );
    }
}

#[test]
fn every_case_on_cpu_and_opencl_ranks_together() {
    let (Some(mpi), scratch) = (Mpi::find(), with_large_inputs()) else { return };
    let Some(_device) = find_bit_exact_opencl_device() else { return };
    for ((case, _), count) in CASES.into_iter().zip([6, 2, 4, 6, 3, 4, 2, 3]) {
        let (expected, mut ranks) = (alone(&scratch, case), vec![CPU; count]);
        ranks[count / 2] = OPENCL;
        assert!(
            bits(&scratch, case, |command| mpi.launch(&ranks, command)) == expected,
            "{case} on {ranks:?}"
        );
    }
}

#[test]
fn across_two_network_namespaces_over_tcp() {
    let (Some(mpi), scratch) = (Mpi::find(), with_large_inputs()) else { return };
    let probe =
        Command::new("unshare").args(["--net", "--uts", "ip", "link", "add", "type", "veth"]).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        return skipped("making network namespaces takes `unshare`, `ip` and the privilege of root");
    }
    let script = root().join("tests/end_to_end/ranks/two_hosts.sh");
    let launcher = ["unshare", "--net", "--uts", "bash", script.to_str().unwrap()];
    for case in ["gray_scott", "shallow_water"] {
        let expected = alone(&scratch, case);
        assert!(
            bits(&scratch, case, |command| mpi.launch_with(&launcher, &[CPU; 4], command)) == expected,
            "{case}"
        );
        // The halos of three steps alone take this much.
        let crossed: u64 = String::from_utf8(scratch.read("crossed")).unwrap().trim().parse().unwrap();
        assert!(crossed > 3 * 2 * 301 * 2 * 4, "{crossed} bytes crossed for {case}");
    }
}

#[test]
fn until_and_a_domain_too_small_for_all_ranks() {
    let (Some(mpi), scratch) = (Mpi::find(), Scratch::new()) else { return };
    for run in [
        "run @poisson --size 31x17 --set tolerance=1e-4 --out phi=u.npy",
        "run @wave --size 9x5 --steps 7 --first-step 3 --out p=u.npy",
        "run @life --size 1x1 --steps 2 --out cell=u.npy",
    ] {
        let run = format!("{run} --deterministic --device cpu --json");
        let outcome = |command: &mut Command| {
            let (summary, cells) = (command.json(), scratch.read("u.npy"));
            std::fs::remove_file(scratch.path("u.npy")).unwrap();
            (["steps", "stopped", "vars"].map(|name| summary[name].clone()), cells)
        };
        assert!(outcome(&mut scratch.halogrid(&run)) == outcome(&mut mpi.job(&scratch, 4, &run)), "{run}");
    }
}
