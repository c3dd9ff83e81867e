//! What an elementwise operation takes, and the recording of one.

use ndfuse_core::{DType, Input, Number, Op, Scalar, View};

use super::{Array, Expr};
use crate::element::{Element, to_scalar};
use crate::error::{Result, record};

/// An operand with elements of type `T`: an [`Array`], a reference to one, an [`Expr`], or a plain `T`.
///
/// Operands are broadcast against each other as in NumPy. They are never converted: that takes [`Array::cast`].
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Operand};
/// fn scaled(a: &Array<f64>, factor: impl Operand<f64>) -> Expr<f64> {
///     a * factor
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0, 2.0])?;
/// assert_eq!(scaled(&a, 3.0).to_vec()?, [3.0, 6.0]);
/// assert_eq!(scaled(&a, &a + 1.0).to_vec()?, [2.0, 6.0]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Operand<T>: IntoValue<T> {}

impl<T: Element> Operand<T> for T {}
impl<T: Element> Operand<T> for Array<T> {}
impl<T: Element> Operand<T> for &Array<T> {}
impl<T: Element> Operand<T> for Expr<T> {}

/// Out of users' reach, like [`Value`], so that they cannot add operands.
#[doc(hidden)]
pub trait IntoValue<T> {
    fn into_value(self) -> Result<Value>;
}

#[doc(hidden)]
pub enum Value {
    Array(View),
    Scalar(Scalar),
}

impl Value {
    pub(super) fn input(&self) -> Input<'_> {
        match self {
            Value::Array(view) => Input::Array(view),
            Value::Scalar(scalar) => Input::Scalar(*scalar),
        }
    }
}

impl<T: Element> IntoValue<T> for T {
    fn into_value(self) -> Result<Value> {
        Ok(Value::Scalar(to_scalar(self)))
    }
}

impl<T: Element> IntoValue<T> for Array<T> {
    fn into_value(self) -> Result<Value> {
        Ok(Value::Array(self.view))
    }
}

impl<T: Element> IntoValue<T> for &Array<T> {
    fn into_value(self) -> Result<Value> {
        Ok(Value::Array(self.view.clone()))
    }
}

impl<T: Element> IntoValue<T> for Expr<T> {
    fn into_value(self) -> Result<Value> {
        self.0?.into_value()
    }
}

/// `op` computed in `dtype`, on operands of which at least one is not a scalar.
#[track_caller]
pub(super) fn apply<const N: usize>(op: Op, dtype: DType, operands: [Result<Value>; N]) -> Result<View> {
    let mut inputs = [Input::Weak(Number::Bool(false)); N];
    let mut runtime = None;
    for (input, operand) in inputs.iter_mut().zip(&operands) {
        *input = operand.as_ref().map_err(Clone::clone)?.input();
        if let Input::Array(view) = input {
            runtime.get_or_insert(view.runtime());
        }
    }
    record(runtime.expect("the receiver of an operation is an array"), |on| on.map(op, &inputs, Some(dtype)))
}
