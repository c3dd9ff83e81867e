//! New arrays.

use ndarray::{ArrayRef, Dimension};
use ndfuse_core::{DType, Error as Cause, Layout, Number, Order, Scalar};

use super::Array;
use crate::Device;
use crate::element::{Element, Float, Real, from_scalar, to_scalar};
use crate::error::{Result, located, record};

impl<T: Element> Array<T> {
    /// An array of zeros, or of `false`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// assert_eq!(Array::<f32>::zeros(Device::from_env()?, [2])?.to_vec()?, [0.0, 0.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn zeros(device: Device, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        Array::full(device, shape, from_scalar(Scalar::new(T::DTYPE, Number::Int(0))))
    }

    /// An array of ones, or of `true`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// assert_eq!(Array::<bool>::ones(Device::from_env()?, [2])?.to_vec()?, [true, true]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn ones(device: Device, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        Array::full(device, shape, from_scalar(Scalar::new(T::DTYPE, Number::Int(1))))
    }

    /// An array with `value` in every place.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// assert_eq!(Array::full(Device::from_env()?, [2, 2], 7u8)?.to_vec()?, [7; 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn full(device: Device, shape: impl AsRef<[usize]>, value: T) -> Result<Array<T>> {
        record(device.0, |on| on.full(to_scalar(value), shape.as_ref(), Order::C)).map(Array::new)
    }

    /// An array that takes over the vector's memory, whose elements are in row-major order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.get([1, 2])?, 6);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn from_vec(device: Device, shape: impl AsRef<[usize]>, mut elements: Vec<T>) -> Result<Array<T>> {
        located(check_count(shape.as_ref(), elements.len()))?;
        let (origin, layout) = (elements.as_mut_ptr().cast(), Layout::dense(T::DTYPE, shape.as_ref()));
        // SAFETY: the vector holds exactly the layout's elements. It is their keeper, so nothing else reaches them.
        record(device.0, |on| unsafe { on.wrap(origin, layout, true, false, Box::new(elements)) }).map(Array::new)
    }

    /// A copy of elements that are in row-major order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let mut elements = [1, 2];
    /// let a = Array::from_slice(Device::from_env()?, [2], &elements)?;
    /// elements.fill(0);
    /// assert_eq!(a.to_vec()?, [1, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn from_slice(device: Device, shape: impl AsRef<[usize]>, elements: &[T]) -> Result<Array<T>> {
        located(check_count(shape.as_ref(), elements.len()))?;
        Array::from_elements(device, shape.as_ref(), elements.iter())
    }

    /// A copy of any `ndarray` array or view.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let host = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    /// let a = Array::from_ndarray(Device::from_env()?, &host.t())?;
    /// assert_eq!((&a * 2.0).to_ndarray()?, (&host.t() * 2.0).into_dyn());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn from_ndarray<D: Dimension>(device: Device, source: &ArrayRef<T, D>) -> Result<Array<T>> {
        Array::from_elements(device, source.shape(), source.iter())
    }

    /// There must be as many elements as the shape has places.
    #[track_caller]
    fn from_elements<'a>(device: Device, shape: &[usize], elements: impl Iterator<Item = &'a T>) -> Result<Array<T>> {
        record(device.0, |on| {
            let view = on.empty(T::DTYPE, shape, Order::C)?;
            let export = on.export(&view, true)?;
            let start = export.origin().cast::<T>();
            // SAFETY: the export is of a new, dense array of `view.size()` elements, which nothing else can reach.
            elements.take(view.size()).enumerate().for_each(|(at, &element)| unsafe { start.add(at).write(element) });
            Ok(Array::new(view))
        })
    }
}

impl<T: Real> Array<T> {
    /// `start`, `start + step` and so on, up to but not including `stop`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// assert_eq!(Array::arange(Device::from_env()?, 10, 0, -4)?.to_vec()?, [10, 6, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn arange(device: Device, start: T, stop: T, step: T) -> Result<Array<T>> {
        record(device.0, |on| {
            let refuse = || Cause::Value(format!("cannot count from {start:?} to {stop:?} in steps of {step:?}"));
            let (second, length) = match [start, stop, step].map(|value| to_scalar(value).number()) {
                [_, _, step] if step.parts().0 == 0.0 => return Err(refuse()),
                [Number::Int(start), Number::Int(stop), Number::Int(step)] => {
                    let distance = ((stop - start) * step.signum()).max(0).unsigned_abs();
                    (Number::Int(start + step), usize::try_from(distance.div_ceil(step.unsigned_abs())).ok())
                }
                floats => {
                    let [start, stop, step] = floats.map(|number| number.parts().0);
                    let length = ((stop - start) / step).ceil();
                    (Number::Float(start + step), (length.is_finite() && step.is_finite()).then_some(length as usize))
                }
            };
            on.arange(to_scalar(start), Scalar::new(T::DTYPE, second), length.ok_or_else(refuse)?).map(Array::new)
        })
    }
}

impl<T: Float> Array<T> {
    /// `count` evenly spaced values, of which the first is `start` and the last is `stop`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// assert_eq!(Array::linspace(Device::from_env()?, 0.0, 1.0, 3)?.to_vec()?, [0.0, 0.5, 1.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn linspace(device: Device, start: T, stop: T, count: usize) -> Result<Array<T>> {
        let [start, stop] = [start, stop].map(|value| to_scalar(value).number().parts().0);
        record(device.0, |on| {
            let values = on.linspace(start, stop, count, true)?;
            Ok(Array::new(if T::DTYPE == DType::F64 { values } else { on.cast(&values, T::DTYPE, Order::C)? }))
        })
    }
}

fn check_count(shape: &[usize], count: usize) -> Result<(), Cause> {
    if shape.iter().try_fold(1usize, |size, &extent| size.checked_mul(extent)) == Some(count) {
        return Ok(());
    }
    Err(Cause::Value(format!("cannot make an array of shape {shape:?} from {count} elements")))
}
