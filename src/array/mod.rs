//! The typed array, and the form that it has in the middle of an expression.

/// Defines methods on [`Expr`], which they consume, and on [`Array`], which they borrow.
///
/// A borrowed temporary would live to the end of its statement, and the runtime stores whatever is still alive when
/// a result is read. Consuming it is what lets `(&a + &b).sum(..).item()` be one pass with no array in between.
macro_rules! shared_methods {
    (impl[$($generics:tt)*] $element:ty {$(
        $(#[$doc:meta])*
        fn $name:ident $(<$parameter:ident: $bound:ident>)? ($this:ident $(, $argument:ident: $type:ty)*) -> $output:ty
        $body:block
    )*}) => {
        impl<$($generics)*> $crate::Array<$element> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name $(<$parameter: $bound>)? (&self $(, $argument: $type)*) -> $output {
                $crate::Expr::from(self).$name($($argument),*)
            }
        )*}

        impl<$($generics)*> $crate::Expr<$element> {$(
            // The example is shown twice and run once.
            $(#[cfg_attr(not(doctest), $doc)])*
            #[track_caller]
            pub fn $name $(<$parameter: $bound>)? ($this $(, $argument: $type)*) -> $output $body
        )*}
    };
}

mod access;
mod calculus;
mod counts;
mod create;
mod elementwise;
mod explain;
mod format;
mod indexed;
mod join;
mod matrices;
mod methods;
mod operand;
mod operators;
mod random;
mod reduce;
mod shape;
mod traced;
mod ufuncs;

use std::marker::PhantomData;

use ndfuse_core::{Input, Recorder, View};

use crate::error::{Result, record};
use crate::{Device, Element};
pub use join::{Pad, concatenate, stack};
pub use matrices::einsum;
pub use operand::Operand;
use operand::Value;
pub use random::Random;
pub use traced::Traced;

/// An n-dimensional array of `T` on a [`Device`].
///
/// Operations on it give an [`Expr`]. They are checked at once, and computed when a value is read.
///
/// As in NumPy, an array is a view: its slices, transposes and reshapes share its elements, and a write through one
/// shows in all. Writes therefore need only `&self`, and [`Array::copy`] stands in for `Clone`. Arrays can be shared
/// between threads, whose work a device does in turn.
///
/// ```
/// use ndfuse::{Array, Device, s};
///
/// let mut a = Array::<f64>::ones(Device::from_env()?, [2, 3])?;
/// a.slice(s![0]).assign(3.0)?;
/// a *= 2.0;
/// assert_eq!(a.to_string(), "[[6, 6, 6],\n [2, 2, 2]]");
/// # Ok::<(), ndfuse::Error>(())
/// ```
///
/// `+=` and its like cannot return an error. If one fails, the array and all that share its elements lose their
/// value, and every later use of them returns that error. [`Array::assign`] returns its error and changes nothing.
pub struct Array<T> {
    /// Its dtype is `T`'s.
    pub(crate) view: View,
    element: PhantomData<T>,
}

/// The result of an operation: an [`Array`], or the first error on the way to it.
///
/// It has the operators and methods of an array, which pass an error along, so a whole expression needs one `?`. That
/// goes on a read such as [`Expr::to_vec`], on [`Expr::assign`], or on [`Expr::into_array`].
///
/// ```
/// use ndfuse::{Array, Device};
///
/// let device = Device::from_env()?;
/// let x = Array::from_vec(device, [2], vec![3.0f32, 5.0])?;
/// let y = Array::from_vec(device, [2], vec![4.0f32, 12.0])?;
/// let length = (&x * &x + &y * &y).sqrt().into_array()?;
/// assert_eq!((2.0 * &length - 1.0).to_vec()?, [9.0, 25.0]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
///
/// Its methods consume it, which tells the runtime that the value need never reach memory. To use a value twice,
/// make an array of it.
#[must_use = "an expression may hold an error, and does nothing by itself"]
pub struct Expr<T>(Result<Array<T>>);

impl<T: Element> Array<T> {
    pub(crate) fn new(view: View) -> Array<T> {
        debug_assert_eq!(view.dtype(), T::DTYPE);
        Array { view, element: PhantomData }
    }

    /// The length of each axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.shape(), [2, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// The number of axes.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.ndim(), 2);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn ndim(&self) -> usize {
        self.view.ndim()
    }

    /// The number of elements.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.size(), 6);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn size(&self) -> usize {
        self.view.size()
    }

    /// The device that holds the elements.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    /// let zeros = Array::zeros(a.device(), a.shape())?;
    /// assert_eq!((zeros - &a).to_vec()?, [-1, -2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn device(&self) -> Device {
        Device(self.view.runtime())
    }
}

impl<T: Element> Expr<T> {
    /// The array, or the first error in the expression. This computes nothing: the array still fuses with later work.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    /// let next = (&a + 1).into_array()?;
    /// assert_eq!((&next * &next).to_vec()?, [4, 9]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn into_array(self) -> Result<Array<T>> {
        self.0
    }

    fn new(view: Result<View>) -> Expr<T> {
        Expr(view.map(Array::new))
    }

    /// Does work with the array unless there is an error already, and lets go of it.
    #[track_caller]
    fn consume<R>(self, work: impl FnOnce(Recorder<'_>, &View) -> ndfuse_core::Result<R>) -> Result<R> {
        let view = self.0?.view;
        record(view.runtime(), |on| work(on, &view))
    }

    #[track_caller]
    fn then<U: Element>(self, make: impl FnOnce(Recorder<'_>, &View) -> ndfuse_core::Result<View>) -> Expr<U> {
        Expr::new(self.consume(make))
    }

    /// Like [`Expr::then`], with arrays or scalars.
    #[track_caller]
    fn then_with_operands<U: Element, const N: usize>(
        self,
        operands: [Result<Value>; N],
        make: impl FnOnce(Recorder<'_>, &View, [Input<'_>; N]) -> ndfuse_core::Result<View>,
    ) -> Expr<U> {
        match operands.into_iter().collect::<Result<Vec<Value>>>() {
            Ok(operands) => self.then(|on, view| make(on, view, std::array::from_fn(|at| operands[at].input()))),
            Err(error) => Expr(self.0.and(Err(error))),
        }
    }

    /// Like [`Expr::then`], with a second array.
    #[track_caller]
    fn then_with<S: Element, U: Element>(
        self,
        other: Expr<S>,
        make: impl FnOnce(Recorder<'_>, &View, &View) -> ndfuse_core::Result<View>,
    ) -> Expr<U> {
        match other.0 {
            Ok(other) => self.then(|on, view| make(on, view, &other.view)),
            Err(error) => Expr(self.0.and(Err(error))),
        }
    }
}

impl<T: Element> From<Array<T>> for Expr<T> {
    fn from(array: Array<T>) -> Expr<T> {
        Expr(Ok(array))
    }
}

/// The expression shares the array's elements.
impl<T: Element> From<&Array<T>> for Expr<T> {
    fn from(array: &Array<T>) -> Expr<T> {
        Expr::new(Ok(array.view.clone()))
    }
}
