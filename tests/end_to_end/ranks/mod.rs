//! `halogrid run` under Open MPI's launcher. `HALOGRID_TEST_MPI` names a build with the `mpi` feature.

mod bits;
mod divergence;
mod failures;
mod files;
mod rasters;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Outcome, Scratch, built, report_missing_dependency};

/// What a rank is started through: words that come before the program's.
type Wrapper<'a> = &'a [&'a str];

/// The build with MPI.
pub struct Mpi(PathBuf);

impl Mpi {
    pub fn find() -> Option<Self> {
        let binary = std::env::var_os("HALOGRID_TEST_MPI");
        if binary.is_none() {
            report_missing_dependency("a build with MPI (HALOGRID_TEST_MPI)");
        }
        Some(Self(binary?.into()))
    }

    /// Turns a command of the plain build into a job of `launcher`, with one rank for each wrapper.
    fn launch_with(&self, launcher: &[&str], ranks: &[Wrapper], command: &mut Command) {
        let mut job = Command::new(launcher[0]);
        job.args(&launcher[1..]).args(["--timeout", "600"]);
        for (index, wrapper) in ranks.iter().enumerate() {
            job.args((index > 0).then_some(":"))
                .args(["-n", "1"])
                .args(*wrapper)
                .arg(&self.0)
                .args(command.get_args());
        }
        let directory = command.get_current_dir().unwrap();
        let own = command.get_envs().filter_map(|(name, value)| Some((name, OsString::from(value?))));
        job.current_dir(directory).env_clear().env("HALOGRID_DEVICE", "cpu").envs(own);
        job.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", directory);
        job.env("HALOGRID_PLUGIN_PATH", built("halogrid").parent().unwrap());
        Self::configure_job(directory, &mut job);
        *command = job;
    }

    fn configure_job(directory: &Path, job: &mut Command) {
        // Jobs that start at once would race to make one directory for their sessions. Looking for other networks is slow.
        job.env("OMPI_MCA_orte_tmpdir_base", directory.join(".mpi"));
        job.envs([
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,vader,tcp"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ]);
        job.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    }

    /// Makes this build the `halogrid` of a shell that has the scratch directory's `bin` first on its path.
    pub fn put_on_path(&self, scratch: &Scratch, shell: &mut Command) {
        scratch.link("bin/halogrid", &self.0);
        Self::configure_job(&scratch.path(""), shell.env("HALOGRID_PLUGIN_PATH", built("")));
    }

    fn launch(&self, ranks: &[Wrapper], command: &mut Command) {
        self.launch_with(&["mpirun"], ranks, command);
    }

    /// `halogrid` with these arguments, on this many ranks.
    fn job(&self, scratch: &Scratch, ranks: usize, arguments: &str) -> Command {
        let mut command = scratch.halogrid(arguments);
        self.launch(&vec![&[][..]; ranks], &mut command);
        command
    }
}

#[test]
fn a_build_without_mpi_rejects_to_be_one_of_several_ranks() {
    let (scratch, run) = (Scratch::new(), "run @heat --size 8x8 --out u=u.npy");
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        scratch
            .halogrid(run)
            .env(variable, "2")
            .assert_fails(1, &["one of 2 ranks", "without MPI", variable]);
    }
    assert!(!scratch.path("u.npy").exists());
    scratch.halogrid(run).env("OMPI_COMM_WORLD_SIZE", "1").env("SLURM_NTASKS", "4").stdout_text();
}

#[test]
fn a_launcher_of_another_mpi_is_rejected() {
    let (Some(mpi), scratch) = (Mpi::find(), Scratch::new()) else { return };
    let mut command = scratch.halogrid("run @heat --size 8x8");
    mpi.launch(&[&["env", "OMPI_COMM_WORLD_SIZE=2"]], &mut command);
    command.assert_fails(1, &["one of 2 ranks", "finds no other"]);
}

#[test]
fn ranks_share_the_cores_and_one_prints() {
    let (Some(mpi), scratch) = (Mpi::find(), Scratch::new()) else { return };
    let mut command = scratch.halogrid("run @heat --size 400x401 --steps 48 --json");
    mpi.launch_with(&["mpirun", "--bind-to", "none"], &[&[], &[]], &mut command);
    let summary = command.json();
    let cores = std::thread::available_parallelism().unwrap().get();
    for (rank, (y, ny, threads)) in
        [(0, 200, cores.div_ceil(2)), (200, 201, (cores / 2).max(1))].into_iter().enumerate()
    {
        let own = &summary["ranks"][rank];
        assert_eq!([&own["y"], &own["ny"], &own["exchanges"], &own["bytes"]], [y, ny, 2, 48 * 400 * 4]);
        assert!(own["name"].as_str().unwrap().contains(&format!(" {threads} thread")), "{own}");
    }
}

#[test]
fn memory_of_a_rank_falls_with_their_number() {
    let (Some(mpi), scratch) = (Mpi::find(), Scratch::new()) else { return };
    scratch.halogrid("run @heat --size 6000x6000 --out u=u.npy").stdout_text();
    let max_kib = |ranks: usize| {
        let (peaks, mut command) =
            (format!("peaks{ranks}"), scratch.halogrid("run @heat --in u=u.npy --out u=v.npy"));
        mpi.launch(&vec![&["time", "--format=%M", "--append", "--output", &peaks][..]; ranks], &mut command);
        command.stdout_text();
        String::from_utf8(scratch.read(&peaks))
            .unwrap()
            .lines()
            .map(|kib| kib.parse::<u64>().unwrap())
            .max()
            .unwrap()
    };
    let (grid_kib, [two, six]) = (6000 * 6000 * 4 / 1024, [2, 6].map(max_kib));
    assert!(six < grid_kib && two - six > grid_kib / 4, "{two} and {six} KiB");
}
