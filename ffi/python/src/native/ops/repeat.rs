//! `roll`, `tile` and `repeat`.

use super::{make, ours};
use crate::Object;
use crate::arguments::{self, Call, given, integer, integers};
use crate::boundary::{Native, OrDecline, require};

pub fn roll<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, shifts, axes] = call.bind(["a", "shift", "axis"], 3)?;
    let (a, shifts, axes) = (ours(a)?, integers(shifts.or_decline()?)?, given(axes).map(integers).transpose()?);
    make(call.py, a.runtime(), |recorder| recorder.roll(&a, &shifts, axes.as_deref()))
}

pub fn tile<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, counts] = call.bind(["A", "reps"], 2)?;
    let (a, counts) = (ours(a)?, arguments::shape(counts.or_decline()?)?);
    // With nothing to repeat, NumPy keeps the array's order.
    require(counts.iter().any(|&count| count != 1) || a.layout().is_c_contiguous())?;
    make(call.py, a.runtime(), |recorder| recorder.tile(&a, &counts))
}

/// `repeat` with one count for every element.
pub fn repeat<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, count, axis] = call.bind(["a", "repeats", "axis"], 3)?;
    let (a, axis) = (ours(a)?, given(axis).map(integer).transpose()?);
    let count = usize::try_from(integer(count.or_decline()?)?).or_decline()?;
    make(call.py, a.runtime(), |recorder| recorder.repeat(&a, count, axis))
}
