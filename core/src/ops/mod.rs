//! Operations that are composed of instructions, written once for Rust, C and Python. Each is a method of
//! [`Recorder`](crate::Recorder).
