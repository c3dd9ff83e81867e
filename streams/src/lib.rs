//! Large draws from NumPy's two usual bit generators, with the numbers and the final state that NumPy gives.
//!
//! A bit generator is a [`Stream`] of words, and a distribution is a sampler that turns the next few words into one
//! element. `parallel` runs any sampler on several threads. `legacy` has those of `RandomState`, and `ziggurat` and
//! `routines` those of `Generator`.

pub mod integers;
pub mod legacy;
mod mersenne;
pub mod parallel;
mod pcg;
pub mod routines;
mod words;
pub mod ziggurat;

pub use mersenne::Mt19937;
pub use pcg::Pcg64;
pub use words::{Stream, Words};
