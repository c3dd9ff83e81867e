//! `einsum` with a string of subscripts.

use ndfuse_core::ops::{Subscripts, common_type};
use ndfuse_core::{DType, View};
use smallvec::SmallVec;

use super::{accepted, as_view, runtime_among};
use crate::Object;
use crate::arguments::{Call, flag, given, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::ufunc::Destination;

/// The most operands and axes that every NumPy 2 takes.
const MOST_OPERANDS: usize = 31;
const MOST_AXES: usize = 32;

pub fn einsum<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (subscripts, operands) = call.positional.split_first().or_decline()?;
    let [out, optimize] = Call { positional: &[], ..call }.bind(["out", "optimize"], 0)?;
    // The order of the products is ours to choose in any case.
    require(flag(optimize, false).is_ok() || matches!(text(optimize.or_decline()?)?, "greedy" | "optimal"))?;
    require(operands.len() <= MOST_OPERANDS)?;
    let runtime = runtime_among(operands)?;
    let views: SmallVec<[View; 3]> = operands.iter().map(|operand| as_view(operand, runtime)).collect::<Native<_>>()?;
    let subscripts = accepted(Subscripts::parse(text(subscripts)?, views.iter().map(View::ndim)))?;
    let (dtype, is_view) =
        (common_type(views.iter().map(View::dtype)), subscripts.give_a_view() && given(out).is_none());
    // NumPy rounds float16 at places of its own, and computes in the type of `out`.
    require(is_view || dtype != Some(DType::F16) && subscripts.count() <= MOST_AXES)?;
    require(given(out).is_none_or(|out| Array::of(out).map(|out| out.dtype()) == dtype))?;
    record(call.py, runtime, |recorder| {
        let result = accepted(recorder.einsum(&subscripts, &views))?;
        if is_view {
            return Array::viewing(&operands[0], result);
        }
        Destination::check(out, &result)?.deliver(call.py, recorder, result)
    })
}
