//! The planner and the runtime, driven through the recorder as a front end drives them.

mod distant;
mod exported;
mod failures;
mod fusion;
mod guarded;
mod plugins;
mod random_programs;
mod residence;
mod support;
