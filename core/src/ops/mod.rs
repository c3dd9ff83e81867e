//! Operations that are composed of instructions, written once for Rust, C and Python. Each is a method of
//! [`Recorder`], or of [`View`] if it only looks at the same elements in another way.
//!
//! They have NumPy's names, types, memory orders and roundings. An operation that moves elements cuts its result into
//! boxes and hands them to [`Recorder::assemble`]. For a vector of five, `roll(a, 2)` is
//!
//! ```text
//! out[0:2] = a[3:5]
//! out[2:5] = a[0:3]
//! ```
//!
//! The boxes are disjoint, cover the result and never read it, so the planner may compute each where it is read. Thin
//! ones come first: where they are not queued they run at once, and would take a large one with them.

mod bincount;
mod calculus;
mod diagonal;
mod einsum;
mod elementwise;
mod histogram;
mod join;
mod pad;
mod products;
mod repeat;
mod take;

use ndfuse_types::{DType, Number, Op, Scalar};
use smallvec::SmallVec;

pub use calculus::Spacing;
pub use einsum::Subscripts;
pub use histogram::Edges;
pub use join::Joining;
pub use pad::Padding;

use crate::{Error, Input, Layout, Order, Recorder, Result, View};

/// Boxes of a new array, each with its value.
type Parts<'a> = SmallVec<[(View, Input<'a>); 4]>;

impl Recorder<'_> {
    /// As [`Recorder::assemble`], for values that are views made for the purpose.
    fn assemble_views(&self, out: &View, parts: &[(View, View)]) -> Result<()> {
        self.assemble(out, &parts.iter().map(|(part, value)| (part.clone(), value.into())).collect::<Parts<'_>>())
    }

    #[inline]
    fn unary<'a>(&self, op: Op, input: impl Into<Input<'a>>) -> Result<View> {
        self.map(op, &[input.into()], None)
    }

    #[inline]
    fn binary<'a>(&self, op: Op, left: impl Into<Input<'a>>, right: impl Into<Input<'a>>) -> Result<View> {
        self.map(op, &[left.into(), right.into()], None)
    }

    fn either<'a>(&self, condition: &'a View, yes: impl Into<Input<'a>>, no: impl Into<Input<'a>>) -> Result<View> {
        self.map(Op::Where, &[condition.into(), yes.into(), no.into()], None)
    }

    /// The array itself if it has this type, and otherwise a copy that has.
    fn with_dtype(&self, view: &View, dtype: DType) -> Result<View> {
        if view.dtype() == dtype { Ok(view.clone()) } else { self.cast(view, dtype, Order::Like(view.layout())) }
    }

    /// Bools and integers as float64, and any other array as it is.
    fn inexact(&self, view: &View) -> Result<View> {
        self.with_dtype(view, if view.dtype().is_inexact() { view.dtype() } else { DType::F64 })
    }
}

/// A float in a formula is weak, as Python's are.
impl From<f64> for Input<'_> {
    #[inline]
    fn from(value: f64) -> Self {
        Input::Weak(Number::Float(value))
    }
}

impl From<Scalar> for Input<'_> {
    #[inline]
    fn from(value: Scalar) -> Self {
        Input::Scalar(value)
    }
}

/// The type that holds all of these, as `numpy.result_type` gives it. `None` if there are none.
pub fn common_type(dtypes: impl Iterator<Item = DType> + Clone) -> Option<DType> {
    // Starting from a float keeps int8, uint8 and float16 at float16. In pairs they would pass through int16 to float32.
    let first = dtypes.clone().find(|dtype| dtype.is_inexact()).or_else(|| dtypes.clone().next())?;
    Some(dtypes.fold(first, |common, dtype| if common == dtype { common } else { common.promote(dtype) }))
}

fn whole(dtype: DType, value: i128) -> Scalar {
    Scalar::new(dtype, Number::Int(value))
}

/// NumPy's `order="A"`: Fortran's if the model has that alone, and otherwise C's.
fn c_or_fortran(model: &Layout) -> Order<'static> {
    if model.is_f_contiguous() && !model.is_c_contiguous() { Order::F } else { Order::C }
}

#[cold]
fn too_large() -> Error {
    Error::Value("array is too big; its size does not fit in an address".into())
}

impl View {
    /// The `length` positions from `start` along one axis, which must have them.
    #[inline]
    fn band(&self, axis: usize, start: usize, length: usize) -> View {
        let mut band = self.clone();
        band.narrow(axis, start, length);
        band
    }

    #[inline]
    fn narrow(&mut self, axis: usize, start: usize, length: usize) {
        assert!(start + length <= self.layout.shape[axis], "a band lies inside its array");
        self.layout.offset += if length == 0 { 0 } else { start as isize * self.layout.strides[axis] };
        self.layout.shape[axis] = length;
    }

    fn reverse(&mut self, axis: usize) {
        if let (extent @ 2.., stride) = (self.layout.shape[axis], self.layout.strides[axis]) {
            self.layout.offset += (extent as isize - 1) * stride;
            self.layout.strides[axis] = -stride;
        }
    }

    /// The elements in reverse order along these axes, or along all.
    pub fn flip(&self, axes: Option<&[isize]>) -> Result<View> {
        let (axes, mut flipped) = (crate::Axes::parse(axes, self.ndim())?, self.clone());
        (0..self.ndim()).filter(|&axis| axes.contains(axis)).for_each(|axis| flipped.reverse(axis));
        Ok(flipped)
    }

    /// A vector that broadcasts along one of `ndim` axes.
    fn along(&self, axis: usize, ndim: usize) -> View {
        let mut layout = self.layout.clone();
        for _ in axis + 1..ndim {
            layout.shape.push(1);
            layout.strides.push(0);
        }
        self.derive(layout)
    }
}
