//! The extension methods.

use ndfuse_core::bytecode::Method;
use ndfuse_core::{DType, Error, Result};

use crate::driver::Driver;
use crate::launch::{Array, Launcher};

pub(crate) fn supports(_: &impl Driver, _: Method, _: &[DType]) -> bool {
    false
}

impl<D: Driver> Launcher<'_, D> {
    pub fn method(&mut self, method: Method, _: &[Array<'_, D::Memory>], _: Array<'_, D::Memory>) -> Result<()> {
        Err(Error::Device(format!("{} is not written yet", method.name())))
    }
}
