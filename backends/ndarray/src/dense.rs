//! Private copies of arrays. Working on copies is what makes any overlap of operands harmless.

use std::cell::Cell;

use ndarray::{ArrayViewD, Axis, IxDyn, ShapeBuilder, Zip};
use ndfuse_core::array::Layout;
use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Operand;
use ndfuse_core::{DType, Error, Result, Scalar};
use ndfuse_types::element::Element;

/// Elements in C order, without a shape.
pub struct Dense {
    pub dtype: DType,
    count: usize,
    words: Vec<u64>,
}

impl Dense {
    pub fn zeros(dtype: DType, count: usize) -> Result<Dense> {
        let length = count.saturating_mul(dtype.size()).div_ceil(size_of::<u64>());
        let mut words = Vec::new();
        if words.try_reserve_exact(length).is_err() {
            return Err(Error::Memory(format!("unable to allocate {count} elements of {dtype}")));
        }
        words.resize(length, 0);
        Ok(Dense { dtype, count, words })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The elements, as any type of their size.
    pub fn elements<T: Element>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.dtype.size());
        // SAFETY: the words cover `count` elements of this size, are aligned for any, and all bit patterns are valid.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.count) }
    }

    pub fn elements_mut<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(size_of::<T>(), self.dtype.size());
        // SAFETY: as for `elements`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.count) }
    }

    pub fn scalar(&self, at: usize) -> Scalar {
        assert!(at < self.count);
        // SAFETY: the element exists.
        unsafe { Scalar::read(self.dtype, self.words.as_ptr().cast::<u8>().add(at * self.dtype.size())) }
    }

    /// Sets the element `at` to the element `position` of another array of the same type.
    pub fn copy_element(&mut self, at: usize, from: &Dense, position: usize) {
        assert!(self.dtype == from.dtype && at < self.count && position < from.count);
        let (size, to, from) = (self.dtype.size(), self.words.as_mut_ptr().cast::<u8>(), from.words.as_ptr());
        // SAFETY: both elements exist, in different arrays.
        unsafe { to.add(at * size).copy_from_nonoverlapping(from.cast::<u8>().add(position * size), size) };
    }

    /// Copies an operand, broadcast to `shape` and with those axes then put in `order`.
    ///
    /// # Safety
    /// An array's layout lies inside its host buffer, which nothing else is touching.
    pub unsafe fn read(operand: &Operand<Arg<'_>>, shape: &[usize], order: &[usize]) -> Result<Dense> {
        let (origin, layout) = match operand {
            Operand::Array(array) => (array.host_origin(), array.layout.broadcast(shape)),
            Operand::Scalar(scalar) => {
                (scalar.bytes().as_ptr().cast_mut(), Layout::dense(scalar.dtype(), &[]).broadcast(shape))
            }
        };
        let mut dense = Dense::zeros(layout.dtype, layout.size())?;
        let packed = Layout::dense_in(layout.dtype, shape, order.iter().copied());
        // SAFETY: the copy has room for the shape, and the caller vouches for the operand, which is only read.
        unsafe { assign((dense.words.as_mut_ptr().cast(), &packed), (origin, &layout)) };
        Ok(dense)
    }

    /// Stores the elements, which are those of `out` with its axes put in `order`.
    ///
    /// # Safety
    /// As for [`Dense::read`].
    pub unsafe fn write(mut self, out: &Arg<'_>, order: &[usize]) {
        assert_eq!((self.dtype, self.count), (out.layout.dtype, out.layout.size()));
        let packed = Layout::dense_in(self.dtype, &out.layout.shape, order.iter().copied());
        // SAFETY: the copy has as many elements as `out`, for which the caller vouches.
        unsafe { assign((out.host_origin(), out.layout), (self.words.as_mut_ptr().cast(), &packed)) };
    }
}

/// The address of the element at index zero, and the layout around it.
type Located<'a> = (*mut u8, &'a Layout);

unsafe fn assign(to: Located<'_>, from: Located<'_>) {
    unsafe fn sized<const SIZE: usize>(to: Located<'_>, from: Located<'_>) {
        // SAFETY: the caller vouches for both.
        let (to, from) = unsafe { (view::<SIZE>(to), view::<SIZE>(from)) };
        Zip::from(to).and(from).for_each(|to, from| to.set(from.get()));
    }
    // SAFETY: the caller vouches for both, and for their having one dtype and shape.
    unsafe {
        match to.1.dtype.size() {
            1 => sized::<1>(to, from),
            2 => sized::<2>(to, from),
            4 => sized::<4>(to, from),
            8 => sized::<8>(to, from),
            _ => sized::<16>(to, from),
        }
    }
}

/// A view of cells, since a zero stride names one element many times.
unsafe fn view<const SIZE: usize>((origin, layout): Located<'_>) -> ArrayViewD<'_, Cell<[u8; SIZE]>> {
    // `ndarray` builds views only from the lowest address up, so descending axes are turned round afterwards.
    let below: isize = layout.axes().map(|(extent, stride)| (extent as isize - 1) * stride.min(0)).sum();
    let strides: Vec<usize> = layout.strides.iter().map(|stride| stride.unsigned_abs()).collect();
    let shape = IxDyn(&layout.shape).strides(IxDyn(&strides));
    // SAFETY: these are exactly the layout's elements, for which the caller vouches.
    let mut view = unsafe { ArrayViewD::from_shape_ptr(shape, origin.cast::<Cell<[u8; SIZE]>>().offset(below)) };
    for axis in (0..layout.ndim()).filter(|&axis| layout.strides[axis] < 0) {
        view.invert_axis(Axis(axis));
    }
    view
}
