//! The planner and the runtime, driven through the recorder as a front end drives them.

mod distant;
mod failures;
mod fusion;
mod random_programs;
mod residence;
mod support;
