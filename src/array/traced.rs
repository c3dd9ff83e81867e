//! `mapv`, whose closure runs once, on a value that stands for every element.
//!
//! Each operation on that value is the same operation on the whole array, so `|x| x * x + 1.0` records a product and a
//! sum, which fuse. The value has no way to become a `T` or a `bool`, so the closure cannot branch on an element, and
//! its one run is right for all of them.

use std::cell::RefCell;
use std::marker::PhantomData;

use ndfuse_core::View;

use super::operand::{IntoValue, Value};
use super::{Expr, Operand};
use crate::error::Result;
use crate::{Element, Real};

/// The value of each step of a closure. It names them only until the closure returns, so none need be stored.
type Tape = RefCell<Vec<Result<View>>>;

/// What the closure of [`Array::mapv`](crate::Array::mapv) has in place of an element. It is `Copy`, and has an array's
/// operators and elementwise methods. It has no `<` and no `==`, since no one answer holds for all elements: choose
/// with [`less`](Self::less) and the like, and [`select`](Self::select).
///
/// ```
/// # use ndfuse::{Array, Device, Traced};
/// fn softsign(x: Traced<'_, f64>) -> Traced<'_, f64> {
///     x / (1.0 + x.abs())
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0, -3.0])?;
/// assert_eq!(a.mapv(softsign).to_vec()?, [0.5, -0.75]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
///
/// ```compile_fail,E0369
/// # use ndfuse::{Array, Device};
/// # let a = Array::<f64>::ones(Device::from_env().unwrap(), [2]).unwrap();
/// a.mapv(|x| if x > 0.0 { x } else { -x });
/// ```
#[derive(Clone, Copy)]
pub struct Traced<'t, T> {
    tape: &'t Tape,
    step: usize,
    element: PhantomData<T>,
}

impl<'t, T: Element> Traced<'t, T> {
    fn on(tape: &'t Tape, value: Expr<T>) -> Traced<'t, T> {
        let mut steps = tape.borrow_mut();
        steps.push(value.into_array().map(|array| array.view));
        Traced { tape, step: steps.len() - 1, element: PhantomData }
    }

    /// This value at every element.
    pub(super) fn expr(self) -> Expr<T> {
        Expr::new(self.tape.borrow()[self.step].clone())
    }

    /// The next step of the same closure.
    pub(super) fn derive<U: Element>(self, value: Expr<U>) -> Traced<'t, U> {
        Traced::on(self.tape, value)
    }

    /// The value in another type, as by [`Array::cast`](crate::Array::cast).
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.mapv(|x| x.cast::<f32>() / 2.0).to_vec()?, [0.5, 1.0, 1.5]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn cast<U: Element>(self) -> Traced<'t, U> {
        self.derive(self.expr().cast())
    }
}

impl<'t> Traced<'t, bool> {
    /// `yes` if this is true, and otherwise `no`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.mapv(|x| x.greater(1).select(x * 10, 0)).to_vec()?, [0, 20, 30]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn select<U: Element>(self, yes: impl Operand<U>, no: impl Operand<U>) -> Traced<'t, U> {
        self.derive(self.expr().select(yes, no))
    }
}

impl<T: Real> Traced<'_, T> {
    /// The value brought between two bounds.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.mapv(|x| (x * x).clip(2, 5)).to_vec()?, [2, 4, 5]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn clip(self, low: impl Operand<T>, high: impl Operand<T>) -> Self {
        self.derive(self.expr().clip(low, high))
    }
}

impl<T: Element> Operand<T> for Traced<'_, T> {}

impl<T: Element> IntoValue<T> for Traced<'_, T> {
    fn into_value(self) -> Result<Value> {
        self.expr().into_value()
    }
}

shared_methods!(impl[T: Element] T {
    /// A new array, with a formula's value at each element. The formula fuses like any other. It is called once, on a
    /// [`Traced`] that stands for every element, so any side effect that it has happens once too. An array that it uses
    /// is broadcast against this one.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![3.0f64, 0.0])?;
    /// assert_eq!(a.mapv(|x| (x * x + 16.0).sqrt()).to_vec()?, [5.0, 4.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn mapv<U: Element>(self, formula: impl for<'t> Fn(Traced<'t, T>) -> Traced<'t, U>) -> Expr<U> {
        let tape = Tape::default();
        let result = formula(Traced::on(&tape, self));
        // `|x| x` would otherwise give the array's own elements, which a write to the result would change.
        if result.step == 0 { result.expr().copy() } else { result.expr() }
    }
});
