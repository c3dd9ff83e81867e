//! What `mpirun` or `srun` tells a process through its environment.

use crate::Family;

/// The launcher that started this process. It is known without loading MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// The family that it belongs to. PMIx serves both.
    pub family: Option<Family>,
    pub rank: usize,
    /// How many ranks it started, if it says.
    pub size: Option<usize>,
}

impl Launcher {
    /// `None` for a process that was started on its own.
    pub fn detect() -> Option<Launcher> {
        Launcher::from_variables(|name| std::env::var(name).ok()?.parse().ok())
    }

    fn from_variables(number: impl Fn(&str) -> Option<usize>) -> Option<Launcher> {
        [
            (Some(Family::OpenMpi), "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            (Some(Family::Mpich), "PMI_RANK", "PMI_SIZE"),
            (None, "PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
        ]
        .into_iter()
        .find_map(|(family, rank, size)| Some(Launcher { family, rank: number(rank)?, size: number(size) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launcher(variables: &[(&str, usize)]) -> Option<Launcher> {
        Launcher::from_variables(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1))
    }

    #[test]
    fn each_launcher_is_known_by_its_variables() {
        let open_mpi = launcher(&[("PMIX_RANK", 1), ("OMPI_COMM_WORLD_RANK", 1), ("OMPI_COMM_WORLD_SIZE", 3)]);
        assert_eq!(open_mpi, Some(Launcher { family: Some(Family::OpenMpi), rank: 1, size: Some(3) }));
        let hydra = launcher(&[("PMI_RANK", 2), ("PMI_SIZE", 4)]);
        assert_eq!(hydra, Some(Launcher { family: Some(Family::Mpich), rank: 2, size: Some(4) }));
        assert_eq!(launcher(&[("PMIX_RANK", 5)]), Some(Launcher { family: None, rank: 5, size: None }));
        assert_eq!(launcher(&[("SLURM_STEP_NUM_TASKS", 2)]), None);
    }
}
