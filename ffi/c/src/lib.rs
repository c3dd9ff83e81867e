//! The C interface of ndfuse. `include/ndfuse.h` states what each function does.
//!
//! Every function runs inside [`boundary::call`]. What the caller passes arrives as the types of [`handles`], which are
//! looked up and never followed, and those of [`pointers`], which are the only place where its memory is touched.

mod arrays;
mod boundary;
mod codes;
mod composed;
mod config;
mod data;
mod failure;
mod handles;
mod instructions;
mod kernels;
mod operand;
mod pointers;
mod profile;
mod release;
mod runtimes;
mod sharing;
#[cfg(test)]
mod tests;
