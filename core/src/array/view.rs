//! The handle on an array, and the changes of shape that move no data.

use std::sync::Arc;

use ndfuse_types::{DType, Kind};

use super::{Base, Dims, Index, Layout, Overlap, checked_bytes, overlap};
use crate::bytecode::normalize_axis;
use crate::error::{Error, Result, show};
use crate::runtime::Runtime;

/// Elements of a base. Clones share them.
///
/// While any view of a base is held outside the queue, the base counts as named, and its value is kept. So a front
/// end must hold no view longer than its user can reach it.
///
/// Invariants, on which all unsafe code rests:
/// 1. Every element of a view that is not empty lies inside its base, aligned for its type.
/// 2. A writable view's elements lie at different places.
/// 3. Its size in bytes fits `isize`, and it has at most `MAX_AXES` axes.
#[derive(Clone)]
pub struct View {
    pub(crate) base: Arc<Base>,
    pub(crate) layout: Layout,
    pub(crate) writable: bool,
}

impl View {
    #[inline]
    pub fn runtime(&self) -> &'static Runtime {
        self.base.runtime
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    #[inline]
    pub fn ndim(&self) -> usize {
        self.layout.ndim()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// Whether foreign code can see the base's memory.
    #[doc(hidden)]
    pub fn is_exposed(&self) -> bool {
        self.base.is_exposed()
    }

    /// Hints that the program will drop the array after the present call. If it is pending, it need then not be stored.
    #[doc(hidden)]
    #[inline]
    pub fn expect_drop(&self) {
        self.base.set_outlook(super::Outlook::Dropped);
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    #[inline]
    pub fn shares_base(&self, other: &View) -> bool {
        Arc::ptr_eq(&self.base, &other.base)
    }

    /// How this view's elements lie relative to another's.
    pub fn overlap(&self, other: &View) -> Overlap {
        if self.shares_base(other) { overlap(&self.layout, &other.layout) } else { Overlap::Disjoint }
    }

    /// Whether a view with no repeated elements takes in every byte of its base.
    pub(crate) fn covers_base(&self) -> bool {
        self.size() * self.dtype().size() == self.base.bytes
    }

    /// The same elements, not to be written through this view.
    pub fn read_only(self) -> View {
        View { writable: false, ..self }
    }

    /// Undoes [`View::read_only`], unless some elements may coincide.
    ///
    /// # Safety
    /// The base must not wrap memory that may only be read.
    pub unsafe fn assume_writable(self) -> View {
        View { writable: self.layout.is_injective(), ..self }
    }

    /// A view with a layout that the caller has derived so as to keep the invariants.
    #[inline]
    pub(crate) fn derive(&self, layout: Layout) -> View {
        View { base: self.base.clone(), layout, writable: self.writable }
    }

    /// Any other elements of the same base. The view is read-only if some may coincide.
    pub fn with_layout(&self, layout: Layout) -> Result<View> {
        let outside = || Error::Value(format!("a view of shape {} lies outside its base", show(&layout.shape)));
        if layout.shape.len() != layout.strides.len() {
            return Err(Error::Value("a view needs one stride for each axis".into()));
        }
        if alignment(layout.dtype) > alignment(self.base.dtype) && self.base.runtime.is_foreign(&self.base) {
            return Err(Error::Value(format!("this memory may not be aligned for {}", layout.dtype)));
        }
        if checked_bytes(layout.dtype, &layout.shape)? > 0 {
            let reaches = layout.axes().map(|(extent, stride)| (extent as i128 - 1) * stride as i128);
            let low = layout.offset as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
            let high = layout.offset as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
            if low < 0 || high >= (self.base.bytes / layout.dtype.size()) as i128 {
                return Err(outside());
            }
        }
        Ok(View { base: self.base.clone(), writable: self.writable && layout.is_injective(), layout })
    }

    /// Basic indexing, as in NumPy.
    #[inline(always)]
    pub fn slice(&self, indices: &[Index]) -> Result<View> {
        Ok(self.derive(self.layout.slice(indices)?))
    }

    /// The axes in the order given, or reversed.
    pub fn transpose(&self, axes: Option<&[isize]>) -> Result<View> {
        let ndim = self.ndim();
        let order: Dims<usize> = match axes {
            None => (0..ndim).rev().collect(),
            Some(axes) if axes.len() != ndim => return Err(Error::Value("axes don't match array".into())),
            Some(axes) => axes.iter().map(|&axis| normalize_axis(axis, ndim)).collect::<Result<_>>()?,
        };
        if (0..ndim).any(|axis| !order.contains(&axis)) {
            return Err(Error::Value("repeated axis in transpose".into()));
        }
        Ok(self.select_axes(order.into_iter()))
    }

    /// The listed axes alone, each at most once. Those left out are fixed at index 0.
    pub(crate) fn select_axes(&self, axes: impl Iterator<Item = usize>) -> View {
        let (shape, strides) = axes.map(|axis| (self.layout.shape[axis], self.layout.strides[axis])).unzip();
        self.derive(Layout { shape, strides, ..self.layout })
    }

    /// The elements repeated to fill `shape`, read-only.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<View> {
        checked_bytes(self.dtype(), shape)?;
        if !self.layout.broadcasts_to(shape) {
            let (from, to) = (show(self.shape()), show(shape));
            return Err(Error::Value(format!("could not broadcast input array from shape {from} into shape {to}")));
        }
        Ok(self.derive(self.layout.broadcast(shape)).read_only())
    }

    /// The same elements in C order under another shape, in which one length may be -1. `None` if strides cannot
    /// express it, so that it takes a copy.
    pub fn reshape(&self, wanted: &[isize]) -> Result<Option<View>> {
        let shape = complete_shape(wanted, self.size())?;
        checked_bytes(self.dtype(), &shape)?;
        let mut layout = Layout { offset: self.layout.offset, ..Layout::dense(self.dtype(), &shape) };
        if !self.layout.is_c_contiguous() {
            // Each new axis, from the innermost, takes its share of a run of old axes that step as one.
            let mut old = self.layout.axes().rev().filter(|&(extent, _)| extent != 1);
            let (mut left, mut step) = (1, 1);
            for (&extent, stride) in shape.iter().zip(&mut layout.strides).rev() {
                while left % extent != 0 {
                    match old.next() {
                        Some(next) if left == 1 => (left, step) = next,
                        Some((more, outer)) if outer == step * left as isize => left *= more,
                        _ => return Ok(None),
                    }
                }
                *stride = step;
                (left, step) = (left / extent, step * extent as isize);
            }
        }
        Ok(Some(self.derive(layout)))
    }

    /// The real parts of a complex array; any other array is its own.
    pub fn real(&self) -> View {
        self.part(0).unwrap_or_else(|| self.clone())
    }

    /// The imaginary parts of a complex array.
    pub fn imag(&self) -> Option<View> {
        self.part(1)
    }

    fn part(&self, part: isize) -> Option<View> {
        let Layout { dtype, offset, ref shape, ref strides } = self.layout;
        (dtype.kind() == Kind::Complex).then(|| {
            let strides = strides.iter().map(|stride| stride.wrapping_mul(2)).collect();
            self.derive(Layout { dtype: dtype.real(), offset: 2 * offset + part, shape: shape.clone(), strides })
        })
    }
}

impl std::fmt::Debug for View {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "View({:p}, {:?})", Arc::as_ptr(&self.base), self.layout)
    }
}

fn alignment(dtype: DType) -> usize {
    dtype.real().size()
}

fn complete_shape(wanted: &[isize], size: usize) -> Result<Dims<usize>> {
    let unknown = wanted.iter().filter(|&&extent| extent < 0).count();
    if unknown > 1 {
        return Err(Error::Value("can only specify one unknown dimension".into()));
    }
    let mut given = wanted.iter().filter_map(|&extent| usize::try_from(extent).ok());
    match given.try_fold(1usize, usize::checked_mul) {
        Some(known) if (unknown == 0 && known == size) || (unknown == 1 && known > 0 && size.is_multiple_of(known)) => {
            Ok(wanted.iter().map(|&extent| usize::try_from(extent).unwrap_or_else(|_| size / known)).collect())
        }
        _ => Err(Error::Value(format!("cannot reshape array of size {size} into shape {}", show(wanted)))),
    }
}
