//! Matrix products.

use ndfuse_core::{DType, Order, View};

use super::ufunc::Destination;
use crate::Object;
use crate::arguments::{Argument, Call, given};
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::operand::{Source, runtime_of};

pub fn matmul<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    dtype: Option<DType>,
    out: Argument<'_, 'py>,
) -> Native<Object<'py>> {
    multiply(a, b, dtype, out, |a, b| a.ndim() > 0 && b.ndim() > 0)
}

/// `a @= b`.
pub fn matmul_in_place<'py>(a: &Object<'py>, b: &Object<'py>) -> Native<Object<'py>> {
    multiply(a, b, None, Some(a), |a, b| a.ndim() > 0 && b.ndim() > 1)
}

/// `dot`, where it is a matrix product.
pub fn dot<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b, out] = call.bind(["a", "b", "out"], 3)?;
    let (a, b, out) = (a.or_decline()?, b.or_decline()?, given(out));
    let target = out.map(|out| Source::target(out, runtime_of([a, b, out])?)).transpose()?;
    multiply(a, b, None, out, |a, b| {
        let is_exact = |out: &View| out.dtype() == a.dtype().promote(b.dtype()) && out.layout().is_c_contiguous();
        a.ndim() > 0 && matches!(b.ndim(), 1 | 2) && target.as_deref().is_none_or(is_exact)
    })
}

fn multiply<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    dtype: Option<DType>,
    out: Argument<'_, 'py>,
    is_native: impl FnOnce(&View, &View) -> bool,
) -> Native<Object<'py>> {
    let (py, runtime) = (a.py(), runtime_of([a, b].into_iter().chain(out))?);
    let (a, b) = (Source::of(a, runtime)?, Source::of(b, runtime)?);
    require(is_native(&a, &b))?;
    // Each function has words of its own for a mismatch.
    require(a.shape()[a.ndim() - 1] == b.shape()[b.ndim().saturating_sub(2)])?;
    record(py, runtime, |recorder| {
        let convert = |view: &View| match dtype.filter(|&dtype| dtype != view.dtype()) {
            None => Ok(view.clone()),
            Some(dtype) => require(view.dtype().casts_same_kind(dtype))
                .and_then(|()| Ok(recorder.cast(view, dtype, Order::Like(view.layout()))?)),
        };
        let product = recorder.matmul(&convert(&a)?, &convert(&b)?)?;
        Destination::check(out, &product)?.deliver(py, recorder, product)
    })
}
