//! Bytecode files and the `ndfuse` command.
#![cfg(feature = "command")]

mod diff;
mod format;
mod fuzz;
mod interface;
mod refusals;
mod support;
mod tracing;
