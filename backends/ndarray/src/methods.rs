//! The extension methods, by the textbook algorithms.

use ndfuse_core::bytecode::Method;
use ndfuse_core::{Error, Result};

use crate::dense::Dense;

pub fn run(method: Method, _: Vec<Dense>, _: &[usize]) -> Result<Dense> {
    Err(Error::Device(format!("{} is not written yet", method.name())))
}
