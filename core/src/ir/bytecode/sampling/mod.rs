//! How [`Action::Random`](super::Action::Random) makes one element, for the backends that run on the host.
//!
//! Every step is an integer operation, or a float64 operation that IEEE 754 rounds in one way, so that a device that
//! takes the same steps gets the same bits. Seeded programs rely on those bits: no step may change.
//!
//! Each [round](Round) of a draw is a sequence of blocks of two 64-bit words. In the first, element `i` has word `i`;
//! a normal has its half of the pair that its block gives, and narrow integers share a word. A gamma, a beta, or a
//! count with a large mean has all of block `i`, in as many rounds as it needs.
//!
//! The functions are inlined and nearly free of branches, so that loops over them become vector code.

mod counts;
mod functions;
mod philox;
mod reals;

pub use counts::{Count, Interval, Inversion, Rejection, whole};
pub use philox::{Block, KEY_STEPS, MULTIPLIERS, ROUNDS, Round, philox};
pub use reals::{Gamma, beta, exponential, lognormal, normal, standard_normals, uniform};

/// Every method accepts over half of its candidates, so no element gets this far. It bounds the loops regardless.
pub const MOST_ATTEMPTS: u32 = 128;
