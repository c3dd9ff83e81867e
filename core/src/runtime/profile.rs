//! Timing a runtime's work.

#[derive(Default)]
pub struct Profiler {}
