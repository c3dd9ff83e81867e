//! MPI, loaded when it is first used.
