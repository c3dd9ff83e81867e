//! What the tests and the `accuracy` example share.

#![allow(dead_code, reason = "each user needs a different part")]

pub mod functions;
pub mod reference;
