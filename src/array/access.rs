//! Reading an array's values, which computes them, and writing to it.

use std::sync::Arc;

use ndarray::ArrayD;
use ndfuse_core::{Dims, Error as Cause, Layout, Recorder, View};

use super::{Expr, Operand};
use crate::Device;
use crate::element::{Element, from_scalar, to_scalar};
use crate::error::{Result, located, record};
use crate::index::signed;

shared_methods!(impl[T: Element] T {
    /// The element at one index for each axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.get([1, 0])?, 4);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn get(self, position: impl AsRef<[usize]>) -> Result<T> {
        self.consume(|on, view| on.read_element(view, &indices(position.as_ref()))).map(from_scalar)
    }

    /// The only element, such as the result of a reduction over all axes.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.max(..).item()?, 6);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn item(self) -> Result<T> {
        let read = |on: Recorder<'_>, view: &View| match view.size() {
            1 => on.read_element(view, &Dims::from_elem(0, view.ndim())),
            size => Err(Cause::Value(format!("item needs an array of one element, not {size}"))),
        };
        self.consume(read).map(from_scalar)
    }

    /// Sets the element at one index for each axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// a.set([1], 0)?;
    /// assert_eq!(a.to_vec()?, [1, 0, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn set(self, position: impl AsRef<[usize]>, value: T) -> Result<()> {
        self.consume(|on, view| on.write_element(view, &indices(position.as_ref()), to_scalar(value)))
    }

    /// Sets every element to `value`: a scalar, or an array that is broadcast to this shape. The value may come from
    /// the elements that it replaces, in any way.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, s};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// a.slice(s![1..]).assign(a.slice(s![..-1]))?;
    /// assert_eq!(a.to_vec()?, [1, 1, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn assign(self, value: impl Operand<T>) -> Result<()> {
        let (view, value) = (self.into_array()?.view, value.into_value()?);
        record(view.runtime(), |on| on.assign(&view, value.input()))
    }

    /// Sets every element to one value.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, s};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// a.slice(s![0]).fill(0)?;
    /// assert_eq!(a.to_vec()?, [0, 0, 0, 4, 5, 6]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn fill(self, value: T) -> Result<()> {
        self.assign(value)
    }

    /// A copy of the elements, in row-major order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.transpose().to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn to_vec(self) -> Result<Vec<T>> {
        let view = self.into_array()?.view;
        record(view.runtime(), |on| read_all(on, view))
    }

    /// The elements in row-major order. They are computed and copied at once, so later writes do not show.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.transpose().iter()?.filter(|&element| element > 1).collect::<Vec<_>>(), [3, 2, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn iter(self) -> Result<impl DoubleEndedIterator<Item = T> + ExactSizeIterator + use<T>> {
        Ok(self.to_vec()?.into_iter())
    }

    /// A copy as an `ndarray` array.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.to_ndarray()?, ndfuse::ndarray::array![[1, 2, 3], [4, 5, 6]].into_dyn());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn to_ndarray(self) -> Result<ArrayD<T>> {
        let array = self.into_array()?;
        let shape = array.shape().to_vec();
        let made = ArrayD::from_shape_vec(shape, Expr::from(array).to_vec()?);
        located(made.map_err(|error| Cause::Value(error.to_string())))
    }

    /// A copy on another device, or on the same one.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    /// let moved = a.to_device(Device::open("ndarray")?).into_array()?;
    /// assert_eq!((moved.device().name(), moved.to_vec()?), ("ndarray", vec![1, 2]));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn to_device(self, device: Device) -> Expr<T> {
        match self.into_array() {
            Ok(array) => Expr::new(record(device.0, |on| on.import(&array.view))),
            failed => Expr(failed),
        }
    }
});

fn indices(position: &[usize]) -> Dims<isize> {
    position.iter().map(|&index| signed(index)).collect()
}

/// Has a kernel write the vector. Reading the array's own memory could race with another thread's write to it, and
/// would store a temporary that can otherwise be computed straight into the vector.
fn read_all<T: Element>(on: Recorder<'_>, source: View) -> Result<Vec<T>, Cause> {
    let (count, mut elements) = (source.size(), Vec::<T>::new());
    let refused = |_| Cause::Memory(format!("Unable to allocate a vector of {count} elements of {}", T::DTYPE));
    elements.try_reserve_exact(count).map_err(refused)?;
    let (origin, layout) = (elements.as_mut_ptr().cast(), Layout::dense(T::DTYPE, source.shape()));
    let keeper = Arc::new(elements);
    // SAFETY: the vector has room for the layout's elements, and is not touched until the runtime has let go of it.
    let target = unsafe { on.wrap(origin, layout, true, false, Box::new(keeper.clone())) }?;
    on.assign(&target, (&source).into())?;
    drop(source);
    drop(on.export(&target, true)?);
    drop(target);
    let mut elements = Arc::into_inner(keeper).expect("nothing queued uses an array that was exported for writing");
    // SAFETY: the assignment wrote every element, and the export brought them to the host. Kernels keep `bool` to 0
    // and 1, and any bits are valid for the other types.
    unsafe { elements.set_len(count) };
    Ok(elements)
}
