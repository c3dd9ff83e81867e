//! The backend that spreads arrays over MPI ranks.
//!
//! Rank 0 runs the program. Its `device` turns each call of the runtime into a `command` and broadcasts it, and every
//! `rank` then performs it, rank 0 too. From the layouts alone, all work out the same `geometry`: who computes which
//! rows, and which bytes must travel. A rank's own part runs on its `local` device. `job` starts and ends it all.

mod command;
mod device;
mod formula;
mod geometry;
mod job;
mod local;
mod rank;
mod room;

pub use command::{Counts, FilePart};
pub use device::Ranks;
pub use job::{Job, Member};
pub use ndfuse_mpi_library::Launcher;
pub use ndfuse_os::processors;
