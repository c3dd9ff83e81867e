//! Turns array operations into checked, typed instructions, with NumPy 2's rules. Every front end records through it.

mod assemble;
mod create;
mod fold;
mod import;
mod indexed;
mod map;
mod matmul;
mod methods;
mod random;
mod silent;
mod statistics;

use ndfuse_types::{Number, Scalar};

pub use create::Order;
pub(crate) use indexed::{Bounds, moved_elements};

use crate::array::View;
use crate::bytecode::Caller;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

/// An operand of an elementwise operation.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    Array(&'a View),
    /// A value with a dtype, such as a NumPy scalar.
    Scalar(Scalar),
    /// A value that adapts to the other operands, such as a Python scalar.
    Weak(Number),
}

impl<'a> Input<'a> {
    #[inline]
    fn view(&self) -> Option<&'a View> {
        match self {
            Input::Array(view) => Some(view),
            _ => None,
        }
    }
}

impl<'a> From<&'a View> for Input<'a> {
    fn from(view: &'a View) -> Input<'a> {
        Input::Array(view)
    }
}

/// A runtime as one caller uses it. Errors in shapes, types and bounds come back at once, and change nothing.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    pub(crate) runtime: &'static Runtime,
    pub(crate) caller: &'a dyn Caller,
}

impl Runtime {
    #[inline]
    pub fn recorder<'a>(&'static self, caller: &'a dyn Caller) -> Recorder<'a> {
        Recorder { runtime: self, caller }
    }
}

impl Recorder<'_> {
    #[inline]
    pub(crate) fn check_device(&self, view: &View) -> Result<()> {
        if std::ptr::eq(view.runtime(), self.runtime) {
            return Ok(());
        }
        let (here, there) = (self.runtime.device(), view.runtime().device());
        Err(Error::Device(format!("an operation on device '{here}' cannot use an array on device '{there}'")))
    }
}

#[inline]
pub(crate) fn check_writable(view: &View, role: &str) -> Result<()> {
    if view.writable { Ok(()) } else { Err(Error::Value(format!("{role} is read-only"))) }
}
