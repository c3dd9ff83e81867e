//! Where a view's elements lie in its base.

use ndfuse_types::DType;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::error::{Error, Result, show};

/// One value for each axis.
pub type Dims<T> = SmallVec<[T; 4]>;

/// The most axes that an array may have, as in NumPy.
pub const MAX_AXES: usize = 64;

/// Element `index` lies at `offset + Σ index[k] * strides[k]`, counted in elements of `dtype`.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub dtype: DType,
    pub offset: isize,
    pub shape: Dims<usize>,
    pub strides: Dims<isize>,
}

impl Clone for Layout {
    #[inline(always)]
    fn clone(&self) -> Layout {
        Layout { shape: copy_dims(&self.shape), strides: copy_dims(&self.strides), ..*self }
    }
}

/// A copy of fixed size where it fits, since a call of `memcpy` costs more than these few words.
#[inline(always)]
pub(crate) fn copy_dims<T: Copy + Default>(values: &[T]) -> Dims<T> {
    let zero = T::default();
    match *values {
        [a] => Dims::from_buf_and_len([a, zero, zero, zero], 1),
        [a, b] => Dims::from_buf_and_len([a, b, zero, zero], 2),
        _ => Dims::from_slice(values),
    }
}

/// Likewise spares a call of `memcmp`.
#[inline(always)]
fn same_dims<T: PartialEq>(left: &[T], right: &[T]) -> bool {
    match (left, right) {
        ([a], [b]) => a == b,
        ([a, c], [b, d]) => a == b && c == d,
        _ => left == right,
    }
}

impl Layout {
    /// A dense layout in C order.
    #[inline(always)]
    pub fn dense(dtype: DType, shape: &[usize]) -> Layout {
        match shape {
            [_] => Layout { dtype, offset: 0, shape: copy_dims(shape), strides: copy_dims(&[1]) },
            &[_, columns] => {
                Layout { dtype, offset: 0, shape: copy_dims(shape), strides: copy_dims(&[columns.max(1) as isize, 1]) }
            }
            _ => Layout::dense_in(dtype, shape, 0..shape.len()),
        }
    }

    /// A dense layout whose axes lie in memory in `order`, outermost first.
    #[inline]
    #[doc(hidden)]
    pub fn dense_in(dtype: DType, shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Layout {
        let mut strides: Dims<isize> = smallvec![0; shape.len()];
        let mut step = 1isize;
        for axis in order.rev() {
            strides[axis] = step;
            step = step.wrapping_mul(shape[axis].max(1) as isize);
        }
        Layout { dtype, offset: 0, shape: copy_dims(shape), strides }
    }

    #[inline]
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline(always)]
    pub fn size(&self) -> usize {
        match self.shape[..] {
            [length] => length,
            [rows, columns] => rows * columns,
            _ => self.shape.iter().product(),
        }
    }

    /// The extent and stride of each axis.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        is_packed(self.axes().rev()) || self.shape.contains(&0)
    }

    /// Whether a result of this layout has its axes in C order, as that of a dense array or a window of one has.
    #[inline]
    pub(crate) fn is_in_c_order(&self) -> bool {
        self.strides.is_sorted_by(|outer, inner| outer.unsigned_abs() >= inner.unsigned_abs()) || self.is_c_contiguous()
    }

    pub fn is_f_contiguous(&self) -> bool {
        is_packed(self.axes()) || self.shape.contains(&0)
    }

    /// Whether the elements certainly lie at different places, so that the layout can be written.
    #[doc(hidden)]
    pub fn is_injective(&self) -> bool {
        let mut axes: Dims<(usize, isize)> = self.axes().filter(|&(extent, _)| extent > 1).collect();
        axes.sort_unstable_by_key(|&(_, stride)| stride.unsigned_abs());
        let mut reach = 0;
        self.shape.contains(&0)
            || axes.iter().all(|&(extent, stride)| {
                let clear = stride.unsigned_abs() > reach;
                reach += (extent - 1) * stride.unsigned_abs();
                clear
            })
    }

    /// The bytes from the lowest element to the end of the highest. The layout must not be empty.
    pub fn byte_span(&self) -> std::ops::Range<isize> {
        let (mut low, mut high) = (self.offset, self.offset);
        for (extent, stride) in self.axes() {
            *(if stride < 0 { &mut low } else { &mut high }) += (extent as isize - 1) * stride;
        }
        let size = self.dtype.size() as isize;
        low * size..(high + 1) * size
    }

    /// The extents and strides of the fewest axes that give the same elements in C order.
    #[doc(hidden)]
    pub fn merged_axes(&self) -> Dims<(usize, isize)> {
        let mut merged = Dims::<(usize, isize)>::new();
        for (extent, stride) in self.axes().filter(|&(extent, _)| extent != 1) {
            match merged.last_mut() {
                Some(outer) if outer.1 == stride * extent as isize => *outer = (outer.0 * extent, stride),
                _ => merged.push((extent, stride)),
            }
        }
        merged
    }

    /// The number of elements, counting those that a zero stride repeats once.
    #[doc(hidden)]
    pub fn distinct_size(&self) -> usize {
        self.axes().filter(|&(_, stride)| stride != 0).map(|(extent, _)| extent).product()
    }

    /// Whether both name the same elements at the same indices. Strides of axes of length 1 do not count.
    #[inline]
    #[doc(hidden)]
    pub fn same_elements(&self, other: &Layout) -> bool {
        self.offset == other.offset
            && self.dtype == other.dtype
            && self.ndim() == other.ndim()
            && self.axes().zip(other.axes()).all(|(a, b)| a.0 == b.0 && (a.1 == b.1 || a.0 == 1))
    }

    #[inline(always)]
    pub(crate) fn has_shape(&self, shape: &[usize]) -> bool {
        same_dims(&self.shape, shape)
    }

    /// Whether both have the same type and shape, and this one has the other's strides or is in C order.
    #[inline(always)]
    pub(crate) fn is_ordered_as(&self, other: &Layout) -> bool {
        self.dtype == other.dtype
            && self.has_shape(&other.shape)
            && (same_dims(&self.strides, &other.strides) || self.is_in_c_order())
    }

    /// The stride along `axis` once this layout is broadcast to `ndim` axes.
    #[inline]
    #[doc(hidden)]
    pub fn broadcast_stride(&self, axis: usize, ndim: usize) -> isize {
        match (axis + self.ndim()).checked_sub(ndim) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn broadcasts_to(&self, shape: &[usize]) -> bool {
        self.ndim() <= shape.len() && self.shape.iter().rev().zip(shape.iter().rev()).all(|(a, b)| a == b || *a == 1)
    }

    /// The same elements repeated to fill `shape`, which [`Layout::broadcasts_to`] must allow.
    pub fn broadcast(&self, shape: &[usize]) -> Layout {
        let strides = (0..shape.len()).map(|axis| self.broadcast_stride(axis, shape.len())).collect();
        Layout { shape: Dims::from_slice(shape), strides, ..*self }
    }
}

#[inline]
fn is_packed(innermost_first: impl Iterator<Item = (usize, isize)>) -> bool {
    let mut step = 1;
    innermost_first.filter(|&(extent, _)| extent != 1).all(|(extent, stride)| {
        let packed = stride == step;
        step *= extent as isize;
        packed
    })
}

/// The bytes of a dense array of this shape, or an error if no address space could hold it.
#[inline]
pub(crate) fn checked_bytes(dtype: DType, shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_AXES {
        let found = shape.len();
        return Err(Error::Value(format!("maximum supported dimension for an ndarray is {MAX_AXES}, found {found}")));
    }
    match shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent.max(1))) {
        Some(bytes) if isize::try_from(bytes).is_ok() => Ok(if shape.contains(&0) { 0 } else { bytes }),
        _ => Err(Error::Value(format!("array is too big: shape {} of {dtype} overflows its size", show(shape)))),
    }
}

/// The shape that all of `shapes` broadcast to.
#[inline]
pub fn broadcast_shapes<'a>(shapes: impl Iterator<Item = &'a [usize]> + Clone) -> Result<Dims<usize>> {
    let mut common = Dims::new();
    for shape in shapes.clone() {
        if common.is_empty() {
            common = Dims::from_slice(shape);
            continue;
        }
        while common.len() < shape.len() {
            common.insert(0, 1);
        }
        for (target, &extent) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *target == 1 {
                *target = extent;
            } else if extent != 1 && extent != *target {
                let listed: Vec<String> = shapes.map(show).collect();
                let listed = listed.join(" ");
                return Err(Error::Value(format!("operands could not be broadcast together with shapes {listed}")));
            }
        }
    }
    Ok(common)
}

/// The order in memory, outermost axis first, that NumPy's `order="K"` gives a result of these operands.
///
/// An axis moves outside another only if every operand that steps along both agrees; otherwise C order stands.
pub fn memory_order<'a>(ndim: usize, operands: impl Iterator<Item = &'a Layout> + Clone) -> Dims<usize> {
    let mut order: Dims<usize> = (0..ndim).collect();
    for start in (0..ndim.saturating_sub(1)).rev() {
        let (axis, mut place) = (order[start], start);
        for (position, &inner) in order.iter().enumerate().skip(start + 1) {
            let mut votes = operands
                .clone()
                .map(|layout| (layout.broadcast_stride(axis, ndim).abs(), layout.broadcast_stride(inner, ndim).abs()))
                .filter(|&(outer, inner)| outer != 0 && inner != 0)
                .peekable();
            if votes.peek().is_none() {
                continue;
            }
            if !votes.all(|(outer, inner)| outer < inner) {
                break;
            }
            place = position;
        }
        order[start..=place].rotate_left(1);
    }
    order
}
