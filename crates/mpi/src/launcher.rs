//! What a launcher tells a process through its environment, before MPI is started.

use derive_more::Display;

/// The variables that hold the number of ranks: Open MPI's, that of MPICH and its derivatives, MVAPICH's, and
/// Slurm's. `SLURM_NTASKS` is not among them, since a batch script has it too, and is one process.
const SIZE_VARIABLES: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The variable that says how many ranks there are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[display("this process was started as one of {ranks} ranks (as {variable} says)")]
pub(crate) struct LaunchInfo {
    pub variable: &'static str,
    pub ranks: usize,
}

impl LaunchInfo {
    /// Finds the rank count through `variable`. An MPI launcher's wins over Slurm's, which may be about the launcher's own daemons.
    pub fn find(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        SIZE_VARIABLES
            .into_iter()
            .find_map(|name| Some(Self { variable: name, ranks: variable(name)?.trim().parse().ok()? }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_script_is_no_rank_and_mpirun_counts_before_slurm() {
        let ranks = |set: &[(&str, &str)]| {
            let variable =
                |name: &str| set.iter().find(|(other, _)| *other == name).map(|(_, it)| it.to_string());
            LaunchInfo::find(variable).map(|launch| launch.ranks)
        };
        assert_eq!(ranks(&[("SLURM_NTASKS", "8")]), None);
        assert_eq!(ranks(&[("SLURM_STEP_NUM_TASKS", "8")]), Some(8));
        assert_eq!(ranks(&[("SLURM_STEP_NUM_TASKS", "2"), ("OMPI_COMM_WORLD_SIZE", "1")]), Some(1));
    }
}
