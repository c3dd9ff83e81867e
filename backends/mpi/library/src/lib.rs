//! MPI, loaded when it is first used, so that one binary serves Open MPI, the MPICH family and machines with neither.
//!
//! [`Mpi::start`] initialises MPI or joins one that is running, and [`Mpi::world`] gives a private [`Comm`]. Messages
//! are bytes, of any length. Calls from several threads take turns, and a rank that waits soon leaves its core free.

mod abi;
mod collective;
mod comm;
mod ending;
mod functions;
mod launcher;
mod load;
mod message;
mod mpi;
mod wait;
mod window;

pub use abi::Family;
pub use collective::{Reducible, Reduction};
pub use comm::Comm;
pub use launcher::Launcher;
pub use message::{Envelope, Request, Tag};
pub use mpi::Mpi;
pub use wait::poll;
pub use window::{Access, Window};
