//! Arrays as text.

use std::fmt::{Debug, Display, Formatter, Result};

use super::{Array, Expr};
use crate::Element;

/// Computes the array and shows it as `ndarray` does, with the middle of long axes left out. An array that cannot be
/// computed shows its error.
impl<T: Element> Display for Array<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        match self.to_ndarray() {
            Ok(values) => Display::fmt(&values, formatter),
            // Returning an error would make `println!` panic.
            Err(error) => write!(formatter, "<{error}>"),
        }
    }
}

/// The values, then the type, shape and device.
impl<T: Element> Debug for Array<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        Display::fmt(self, formatter)?;
        write!(formatter, ", dtype={}, shape={:?}, device={}", T::DTYPE, self.shape(), self.device())
    }
}

impl<T: Element> Display for Expr<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        match &self.0 {
            Ok(array) => Display::fmt(array, formatter),
            Err(error) => write!(formatter, "<{error}>"),
        }
    }
}

impl<T: Element> Debug for Expr<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        Debug::fmt(&self.0, formatter)
    }
}
