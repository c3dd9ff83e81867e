//! Products of vectors and tensors.

use ndfuse_types::Op;

use super::too_large;
use crate::array::{MAX_AXES, broadcast_shapes};
use crate::bytecode::normalize_axis;
use crate::error::show;
use crate::{Axes, Dims, Error, Layout, Order, Recorder, Result, View};

impl Recorder<'_> {
    /// The Kronecker product: a block for each element of `a`, which holds that element times `b`.
    pub fn kron(&self, a: &View, b: &View) -> Result<View> {
        let ndim = a.ndim().max(b.ndim());
        if 2 * ndim > MAX_AXES {
            return Err(Error::Value(format!("kron takes at most {} axes, not {ndim}", MAX_AXES / 2)));
        }
        // Each axis becomes two: the block, along which only `a` moves, and the place in it.
        let spaced = |view: &View, side: usize| {
            let mut axes = Dims::from_elem((1, 0), 2 * ndim);
            (ndim - view.ndim()..).zip(view.layout().axes()).for_each(|(axis, own)| axes[2 * axis + side] = own);
            let (shape, strides) = axes.into_iter().unzip();
            view.derive(Layout { shape, strides, ..*view.layout() })
        };
        let product = self.binary(Op::Multiply, &spaced(a, 0), &spaced(b, 1))?;
        let merged = product.shape().chunks(2).map(|pair| isize::try_from(pair[0].saturating_mul(pair[1])));
        self.reshape(&product, &merged.collect::<Result<Dims<_>, _>>().map_err(|_| too_large())?)
    }

    /// Sums of products over these axes of `a` and of `b`, in pairs. The result has the other axes of each in turn.
    pub fn tensordot(&self, a: &View, b: &View, [of_a, of_b]: [&[isize]; 2]) -> Result<View> {
        // The listed axes, and the others.
        let split = |view: &View, listed: &[isize]| -> Result<[Dims<usize>; 2]> {
            let summed = Axes::parse(Some(listed), view.ndim())?;
            let inner = listed.iter().map(|&axis| normalize_axis(axis, view.ndim())).collect::<Result<_>>()?;
            Ok([inner, (0..view.ndim()).filter(|&axis| !summed.contains(axis)).collect()])
        };
        let extents = |view: &View, axes: &[usize]| axes.iter().map(|&axis| view.shape()[axis] as isize).collect();
        let ([inner_a, outer_a], [inner_b, outer_b]) = (split(a, of_a)?, split(b, of_b)?);
        let [rows, inner, other, columns]: [Dims<isize>; 4] =
            [extents(a, &outer_a), extents(a, &inner_a), extents(b, &inner_b), extents(b, &outer_b)];
        if inner != other {
            return Err(Error::Value(format!("cannot sum axes of lengths {} with {}", show(&inner), show(&other))));
        }
        let matrix = |view: &View, down: &[usize], across: &[usize], shape: [&[isize]; 2]| {
            let ordered = view.select_axes(down.iter().chain(across).copied());
            self.reshape(&ordered, &shape.map(|side| side.iter().product()))
        };
        let left = matrix(a, &outer_a, &inner_a, [&rows, &inner])?;
        let product = self.matmul(&left, &matrix(b, &inner_b, &outer_b, [&inner, &columns])?)?;
        self.reshape(&product, &rows.iter().chain(&columns).copied().collect::<Dims<_>>())
    }

    /// The cross products of vectors of three, which lie along these axes of `a`, of `b` and of the result.
    pub fn cross(&self, a: &View, b: &View, axes: [isize; 3]) -> Result<View> {
        let moved_last = |view: &View, axis: isize| {
            let axis = normalize_axis(axis, view.ndim())?;
            match view.shape()[axis] {
                3 => Ok(view.select_axes((0..view.ndim()).filter(|&other| other != axis).chain([axis]))),
                length => Err(Error::Value(format!("a cross product takes vectors of 3, not of {length}"))),
            }
        };
        let dtype = a.dtype().promote(b.dtype());
        let (a, b) = (moved_last(a, axes[0])?, moved_last(b, axes[1])?);
        let shape = broadcast_shapes([a.shape(), b.shape()].into_iter())?;
        let (last, axis) = (shape.len() - 1, normalize_axis(axes[2], shape.len())?);
        let component = |view: &View, at: usize| view.band(view.ndim() - 1, at % 3, 1);
        let term = |of_a, of_b| self.binary(Op::Multiply, &component(&a, of_a), &component(&b, of_b));
        let own = |at: usize| self.binary(Op::Subtract, &term(at + 1, at + 2)?, &term(at + 2, at + 1)?);
        let (values, product) = ([own(0)?, own(1)?, own(2)?], self.empty(dtype, &shape, Order::C)?);
        self.assemble(&product, &[0, 1, 2].map(|at| (component(&product, at), (&values[at]).into())))?;
        Ok(product.select_axes((0..axis).chain([last]).chain(axis..last)))
    }
}
