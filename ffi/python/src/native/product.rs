//! Products of matrices and vectors.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::{Axes, DType, Dims, Index, Input, Op, Order, Recorder, View};

use super::checked;
use super::shape::{WHOLE_AXIS, swap_axes};
use super::ufunc::Destination;
use crate::Object;
use crate::arguments::{Argument, Call, given, integer};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::operand::{Source, array_or_scalar, element, own_dtype, runtime_of, value};

/// A small stack of vectors that are long or few is quicker as a matrix product, which needs no planning, than as a sum
/// of products.
const LARGEST_UNFUSED: usize = 32_000;
const LONG_VECTOR: usize = 64;
const FEW_VECTORS: usize = 16;
const LONG_CONJUGATE: usize = 2048;

pub fn matmul<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    dtype: Option<DType>,
    out: Argument<'_, 'py>,
) -> Native<Object<'py>> {
    multiply(a, b, dtype, out, 1)
}

/// `a @= b`.
pub fn matmul_in_place<'py>(a: &Object<'py>, b: &Object<'py>) -> Native<Object<'py>> {
    multiply(a, b, None, Some(a), 2)
}

pub fn dot<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b, out] = call.bind(["a", "b", "out"], 3)?;
    let (a, b, out) = (a.or_decline()?, b.or_decline()?, given(out));
    if let Some((factor, array)) = lone_factor(a, b) {
        return require(out.is_none()).and_then(|()| scaled(factor, array));
    }
    with_factors(a, b, out, |recorder, a, b| {
        if let Some(out) = out {
            let out = Source::target(out, a.runtime())?;
            require(out.dtype() == a.dtype().promote(b.dtype()) && out.layout().is_c_contiguous())?;
        }
        contract(recorder, a, b, b.ndim().saturating_sub(2))
    })
}

pub fn inner<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b] = call.bind(["", ""], 2)?;
    let (a, b) = (a.or_decline()?, b.or_decline()?);
    match lone_factor(a, b) {
        Some((factor, array)) => scaled(factor, array),
        None => with_factors(a, b, None, |recorder, a, b| contract(recorder, a, b, b.ndim().saturating_sub(1))),
    }
}

pub fn vdot<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b] = call.bind(["", ""], 2)?;
    with_factors(a.or_decline()?, b.or_decline()?, None, |recorder, a, b| {
        // NumPy's BLAS conjugates as it reads, where a product here would store the conjugates first.
        require(a.dtype().real() == a.dtype() || a.size() < LONG_CONJUGATE || a.runtime().device() != "cpu")?;
        contract(recorder, &flat(recorder, &conjugate(recorder, a)?)?, &flat(recorder, b)?, 0)
    })
}

pub fn outer<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b, out] = call.bind(["a", "b", "out"], 3)?;
    with_factors(a.or_decline()?, b.or_decline()?, given(out), |recorder, a, b| {
        let column = flat(recorder, a)?.slice(&[Index::Ellipsis, Index::NewAxis])?;
        Ok(recorder.map(Op::Multiply, &[(&column).into(), (&flat(recorder, b)?).into()], None)?)
    })
}

pub fn vecdot<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b, out, axis] = call.bind(["", "", "out", "axis"], 3)?;
    with_factors(a.or_decline()?, b.or_decline()?, given(out), |recorder, a, b| {
        let moved = |view: View| match axis {
            Some(axis) => moved_last(&view, normalize_axis(integer(axis)?, view.ndim()).or_decline()?),
            None => Ok(view),
        };
        let (a, b, dtype) = (moved(conjugate(recorder, a)?)?, moved(b.clone())?, a.dtype().promote(b.dtype()));
        require(a.ndim() > 0 && a.shape().last() == b.shape().last())?;
        if a.ndim() == 1 || b.ndim() == 1 {
            let (stack, vector) = if b.ndim() == 1 { (&a, &b) } else { (&b, &a) };
            return require(is_stacked_in_c_order(stack, 1)).and_then(|()| Ok(recorder.matmul(stack, vector)?));
        }
        require(a.ndim().max(b.ndim()) < 3 || is_stacked_in_c_order(&a, 1) && is_stacked_in_c_order(&b, 1))?;
        let (size, length) = (a.size().max(b.size()), a.shape()[a.ndim() - 1]);
        // Products of float16 must not be rounded before they are added.
        if dtype == DType::F16 || size <= LARGEST_UNFUSED && (length >= LONG_VECTOR || size <= FEW_VECTORS * length) {
            let rows = a.slice(&[Index::Ellipsis, Index::NewAxis, WHOLE_AXIS])?;
            let sums = checked(recorder.matmul(&rows, &b.slice(&[Index::Ellipsis, Index::NewAxis])?))?;
            return Ok(sums.slice(&[Index::Ellipsis, Index::At(0), Index::At(0)])?);
        }
        let products = checked(recorder.map(Op::Multiply, &[(&a).into(), (&b).into()], None))?;
        let sums = recorder.reduce(Op::Add, &products, Axes::one(products.ndim() - 1), Some(dtype), false)?;
        Ok(if sums.layout().is_c_contiguous() { sums } else { recorder.cast(&sums, dtype, Order::C)? })
    })
}

pub fn matvec<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [matrix, vector, out] = call.bind(["", "", "out"], 3)?;
    with_factors(matrix.or_decline()?, vector.or_decline()?, given(out), stacked_matvec)
}

pub fn vecmat<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [vector, matrix, out] = call.bind(["", "", "out"], 3)?;
    with_factors(vector.or_decline()?, matrix.or_decline()?, given(out), |recorder, vector, matrix| {
        stacked_matvec(recorder, &swap_axes(matrix, -1, -2)?, &conjugate(recorder, vector)?)
    })
}

fn stacked_matvec(recorder: Recorder<'_>, matrix: &View, vector: &View) -> Native<View> {
    require(matrix.ndim() > 1 && is_stacked_in_c_order(matrix, 2) && is_stacked_in_c_order(vector, 1))?;
    require(matrix.shape().last() == vector.shape().last())?;
    if vector.ndim() == 1 {
        return Ok(recorder.matmul(matrix, vector)?);
    }
    let columns = checked(recorder.matmul(matrix, &vector.slice(&[Index::Ellipsis, Index::NewAxis])?))?;
    Ok(columns.slice(&[Index::Ellipsis, Index::At(0)])?)
}

/// Whether the axes before the last few lie in C order, as those of a ufunc's result then do.
fn is_stacked_in_c_order(view: &View, core_axes: usize) -> bool {
    let stack = view.layout().axes().take(view.ndim().saturating_sub(core_axes));
    stack.filter(|&(extent, stride)| extent > 1 && stride != 0).is_sorted_by_key(|(_, stride)| -stride.abs())
}

/// Runs `compute` on two arrays, and delivers its result.
#[inline]
fn with_factors<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    out: Argument<'_, 'py>,
    compute: impl FnOnce(Recorder<'_>, &View, &View) -> Native<View>,
) -> Native<Object<'py>> {
    let (py, runtime) = (a.py(), runtime_of([a, b].into_iter().chain(out))?);
    let (a, b) = (Source::of(a, runtime)?, Source::of(b, runtime)?);
    record(py, runtime, |recorder| {
        let product = compute(recorder, &a, &b)?;
        Destination::check(out, &product)?.deliver(py, recorder, product)
    })
}

/// The factor that is a number, and the other.
#[inline]
fn lone_factor<'a, 'py>(a: &'a Object<'py>, b: &'a Object<'py>) -> Option<(Input<'static>, &'a Object<'py>)> {
    let number = |object| if Array::of(object).is_some() { None } else { value(object) };
    number(a).map(|factor| (factor, b)).or_else(|| Some((number(b)?, a)))
}

/// A product with a number, which is not weak here.
fn scaled<'py>(factor: Input<'_>, array: &Object<'py>) -> Native<Object<'py>> {
    let (factor, view) = (element(factor, own_dtype(factor))?, Array::of(array).or_decline()?.view());
    // For some types NumPy calls its BLAS, which makes nothing of zero times infinity and has an order of its own.
    require(factor.number().parts() != (0.0, 0.0) && view.layout().is_c_contiguous())?;
    record(array.py(), view.runtime(), |recorder| {
        let product = recorder.map(Op::Multiply, &[Input::Array(&view), Input::Scalar(factor)], None)?;
        array_or_scalar(array.py(), recorder, product)
    })
}

/// Sums products over the last axis of `a` and this one of `b`. The result has the other axes of each, in C order.
#[inline]
fn contract(recorder: Recorder<'_>, a: &View, b: &View, axis: usize) -> Native<View> {
    // Each function has words of its own for a mismatch.
    require(a.ndim() > 0 && a.shape().last() == b.shape().get(axis))?;
    if a.ndim() < 3 && b.ndim() < 3 && axis == 0 {
        return Ok(recorder.matmul(a, b)?);
    }
    let b = moved_last(b, axis)?;
    let (left, right) = (&a.shape()[..a.ndim() - 1], &b.shape()[..b.ndim() - 1]);
    require(left.len() + right.len() <= MAX_AXES)?;
    let matrix = |view: &View, rows: &[usize]| {
        recorder.reshape(view, &[rows.iter().product::<usize>() as isize, view.shape()[rows.len()] as isize])
    };
    let product = recorder.matmul(&matrix(a, left)?, &matrix(&b, right)?.transpose(None)?)?;
    Ok(recorder.reshape(&product, &left.iter().chain(right).map(|&extent| extent as isize).collect::<Dims<_>>())?)
}

fn moved_last(view: &View, axis: usize) -> Native<View> {
    let order = (0..view.ndim()).filter(|&other| other != axis).chain([axis]);
    Ok(view.transpose(Some(&order.map(|axis| axis as isize).collect::<Dims<_>>()))?)
}

fn flat(recorder: Recorder<'_>, view: &View) -> Native<View> {
    Ok(if view.ndim() == 1 { view.clone() } else { recorder.reshape(view, &[view.size() as isize])? })
}

fn conjugate(recorder: Recorder<'_>, view: &View) -> Native<View> {
    let is_real = view.dtype().real() == view.dtype();
    Ok(if is_real { view.clone() } else { recorder.map(Op::Conjugate, &[view.into()], None)? })
}

fn multiply<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    dtype: Option<DType>,
    out: Argument<'_, 'py>,
    fewest_axes_of_b: usize,
) -> Native<Object<'py>> {
    with_factors(a, b, out, |recorder, a, b| {
        require(b.ndim() >= fewest_axes_of_b && a.shape().last() == b.shape().get(b.ndim().saturating_sub(2)))?;
        let Some(dtype) = dtype else { return Ok(recorder.matmul(a, b)?) };
        let convert = |view: &View| -> Native<View> {
            require(view.dtype().casts_same_kind(dtype))?;
            Ok(if view.dtype() == dtype {
                view.clone()
            } else {
                recorder.cast(view, dtype, Order::Like(view.layout()))?
            })
        };
        Ok(recorder.matmul(&convert(a)?, &convert(b)?)?)
    })
}
