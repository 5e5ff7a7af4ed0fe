//! What a launcher says about the job, which is known before MPI starts and without it.

use std::fmt;

/// For each launcher, the variables with the number of ranks in all and on this machine. Slurm comes
/// last, since `mpirun` uses it to start its own daemons, and a batch script has no step variables.
const LAUNCHERS: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_SIZE", "MPI_LOCALNRANKS"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"),
];

#[derive(Debug, PartialEq)]
pub struct Launch {
    pub variable: &'static str,
    pub size: usize,
    pub on_this_machine: usize,
}

impl Launch {
    /// `None` unless several ranks were started.
    pub fn detect(environment: impl Fn(&str) -> Option<String>) -> Option<Self> {
        // Slurm writes `8(x2),4` for two machines with eight ranks and one with four.
        let number = |name| environment(name)?.split(['(', ',']).next()?.parse().ok();
        let (variable, size) = LAUNCHERS.iter().find_map(|&(all, _)| Some((all, number(all)?)))?;
        let on_this_machine = LAUNCHERS.iter().find_map(|&(_, here)| number(here)).unwrap_or(1);
        (size > 1).then_some(Self { variable, size, on_this_machine })
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} says that {} ranks were started", self.variable, self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(variables: &[(&str, &str)]) -> Option<(usize, usize)> {
        let get =
            |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).into());
        Launch::detect(get).map(|launch| (launch.size, launch.on_this_machine))
    }

    #[test]
    fn the_innermost_launcher_counts() {
        let srun = [("SLURM_STEP_NUM_TASKS", "20"), ("SLURM_STEP_TASKS_PER_NODE", "8(x2),4")];
        let mpirun = [("OMPI_COMM_WORLD_SIZE", "4"), ("OMPI_COMM_WORLD_LOCAL_SIZE", "2")];
        assert_eq!(detect(&srun), Some((20, 8)));
        assert_eq!(detect(&[srun, mpirun].concat()), Some((4, 2)));
        assert_eq!(detect(&[srun[0], ("OMPI_COMM_WORLD_SIZE", "1")]), None);
    }

    #[test]
    fn a_batch_script_is_one_process() {
        assert_eq!(detect(&[("SLURM_NTASKS", "8"), ("SLURM_TASKS_PER_NODE", "8")]), None);
    }
}
