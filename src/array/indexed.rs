//! Reading and writing the elements that positions or a mask pick.

use ndfuse_core::{DType, Input, Number, Op, Order, Recorder, View};

use super::operand::Value;
use super::{Expr, Operand};
use crate::error::{Result, record};
use crate::{Element, Integer};

impl<T: Element> Expr<T> {
    #[track_caller]
    fn scatter<I: Integer>(
        self,
        positions: Expr<I>,
        values: impl Operand<T>,
        mask: Option<Expr<bool>>,
        add: bool,
    ) -> Result<()> {
        let (out, positions, values) = (self.into_array()?.view, positions.into_array()?.view, values.into_value()?);
        let mask = mask.map(Expr::into_array).transpose()?.map(|mask| mask.view);
        record(out.runtime(), |on| {
            let values = match values {
                Value::Array(view) => view,
                Value::Scalar(scalar) => on.full(scalar, &[], Order::C)?,
            };
            on.put(&out, &positions, &values, mask.as_ref(), add)
        })
    }
}

shared_methods!(impl[T: Element] T {
    /// A copy of the elements at these row-major positions, in the shape of `positions`. Negative ones count from the
    /// end. They are computed at once, to be checked.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![10, 20, 30])?;
    /// let positions = Array::from_vec(a.device(), [3], vec![2, 0, -1])?;
    /// assert_eq!(a.take(&positions).to_vec()?, [30, 10, 30]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn take<I: Integer>(self, positions: impl Into<Expr<I>>) -> Expr<T> {
        self.then_with(positions.into(), |on, view, positions| on.take(view, positions))
    }

    /// Like [`take`](Self::take), of positions along one axis, whose own axes take its place: NumPy's `take` with
    /// `axis`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// let columns = Array::from_vec(a.device(), [3], vec![1, 0, 1])?;
    /// assert_eq!(a.take_axis(&columns, 1).to_vec()?, [2, 1, 2, 4, 3, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn take_axis<I: Integer>(self, positions: impl Into<Expr<I>>, axis: isize) -> Expr<T> {
        self.then_with(positions.into(), |on, view, positions| on.take_axis(view, positions, axis))
    }

    /// Sets the elements at positions such as [`take`](Self::take) reads. The values are broadcast to the shape of the
    /// positions, and of those for one position the last stays.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![10, 20, 30])?;
    /// let positions = Array::from_vec(a.device(), [2], vec![2, 0])?;
    /// a.put(&positions, 0)?;
    /// assert_eq!(a.to_vec()?, [0, 20, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn put<I: Integer>(self, positions: impl Into<Expr<I>>, values: impl Operand<T>) -> Result<()> {
        self.scatter(positions.into(), values, None, false)
    }

    /// Like [`put`](Self::put), but only where the mask, which is broadcast like the values, is true. The other
    /// positions must be in range too.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![10, 20, 30])?;
    /// let positions = Array::from_vec(a.device(), [2], vec![2, 0])?;
    /// a.put_where(&positions, 0, positions.greater(1))?;
    /// assert_eq!(a.to_vec()?, [10, 20, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn put_where<I: Integer>(
        self, positions: impl Into<Expr<I>>, values: impl Operand<T>, mask: impl Into<Expr<bool>>
    ) -> Result<()> {
        self.scatter(positions.into(), values, Some(mask.into()), false)
    }

    /// Like [`put`](Self::put), but adds each value, however often its position occurs: NumPy's `add.at`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let counts = Array::<u32>::zeros(Device::from_env()?, [3])?;
    /// let bins = Array::from_vec(counts.device(), [3], vec![2, 0, 2])?;
    /// counts.add_at(&bins, 1)?;
    /// assert_eq!(counts.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn add_at<I: Integer>(self, positions: impl Into<Expr<I>>, values: impl Operand<T>) -> Result<()> {
        self.scatter(positions.into(), values, None, true)
    }

    /// The elements where the mask, which is broadcast to this shape, is true, in row-major order: NumPy's `a[mask]`.
    /// The mask is computed at once, to be counted.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.extract((&a % 2).equal(0)).to_vec()?, [2, 4, 6]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn extract(self, mask: impl Into<Expr<bool>>) -> Expr<T> {
        self.then_with(mask.into(), extract)
    }
});

fn extract(on: Recorder<'_>, source: &View, mask: &View) -> ndfuse_core::Result<View> {
    // The mask is read twice, so it is copied from where another thread could write it.
    let mask = on.reshape(&on.cast(&mask.broadcast_to(source.shape())?, DType::Bool, Order::C)?, &[-1])?;
    // Each element that is picked goes to its rank among them, counted from 1.
    let ranks = on.scan(Op::Add, &mask, Some(0), Some(DType::I64))?;
    let count = if ranks.size() == 0 { 0 } else { on.read_element(&ranks, &[-1])?.number().parts().0 as usize };
    let picked = on.empty(source.dtype(), &[count], Order::C)?;
    if count > 0 {
        let positions = on.map(Op::Subtract, &[(&ranks).into(), Input::Weak(Number::Int(1))], None)?;
        on.put(&picked, &positions, &on.reshape(source, &[-1])?, Some(&mask), false)?;
    }
    Ok(picked)
}
