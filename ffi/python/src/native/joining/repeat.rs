//! `roll`, `tile` and `repeat`.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::{Dims, Input, Layout, Order, Recorder, View};
use smallvec::SmallVec;

use super::span;
use crate::Object;
use crate::arguments::{self, Call, given, integer, integers};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;

pub fn roll<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, shifts, axes] = call.bind(["a", "shift", "axis"], 3)?;
    let (a, shifts) = (a.and_then(Array::of).or_decline()?.view(), integers(shifts.or_decline()?)?);
    let listed = given(axes).map(integers).transpose()?;
    let rolled = record(call.py, a.runtime(), |recorder| {
        if let Some(axes) = &listed {
            let rolled = recorder.empty(a.dtype(), a.shape(), Order::Like(a.layout()))?;
            return copy_rolled(recorder, &a, &rolled, &shifts, axes).map(|()| rolled);
        }
        let (rolled, flat) = (recorder.empty(a.dtype(), a.shape(), Order::C)?, [a.size() as isize]);
        copy_rolled(recorder, &recorder.reshape(&a, &flat)?, &recorder.reshape(&rolled, &flat)?, &shifts, &[0])?;
        Ok(rolled)
    })?;
    Array::owning(call.py, rolled)
}

fn copy_rolled(recorder: Recorder<'_>, source: &View, target: &View, shifts: &[isize], axes: &[isize]) -> Native<()> {
    let count = shifts.len().max(axes.len());
    require([shifts, axes].iter().all(|listed| listed.len() == 1 || listed.len() == count))?;
    let mut totals = Dims::from_elem(0, source.ndim());
    for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
        let axis = normalize_axis(axis, source.ndim()).or_decline()?;
        let extent = source.shape()[axis].max(1);
        totals[axis] = (totals[axis] + shift.rem_euclid(extent as isize) as usize) % extent;
    }
    let rolled_axes = totals.iter().filter(|&&shift| shift > 0).count();
    // The thin side of each cut comes first: a small write runs at once, and would take a large one with it.
    for sides in 0..if source.size() == 0 { 0 } else { 1u64 << rolled_axes } {
        let (mut from, mut to, mut sides) = (Dims::new(), Dims::new(), sides);
        for (&extent, &shift) in source.shape().iter().zip(&totals) {
            let wraps = shift > 0 && (sides & 1 == 0) == (2 * shift < extent);
            let (start, place, length) = if wraps { (extent - shift, 0, shift) } else { (0, shift, extent - shift) };
            from.push(span(start, length));
            to.push(span(place, length));
            sides >>= u32::from(shift > 0);
        }
        recorder.assign(&target.slice(&to)?, Input::Array(&source.slice(&from)?))?;
    }
    Ok(())
}

/// A copy in C order, under `shape`, of the source's elements along these extents and strides.
fn spread<'py>(call: Call<'_, 'py>, source: &View, axes: &[(usize, isize)], shape: &[usize]) -> Native<Object<'py>> {
    require(axes.len() <= MAX_AXES)?;
    let (extents, strides) = axes.iter().copied().filter(|&(extent, _)| extent != 1).unzip();
    let repeated = source.with_layout(Layout { shape: extents, strides, ..*source.layout() }).or_decline()?;
    let copy = record(call.py, source.runtime(), |recorder| {
        let copy = recorder.empty(source.dtype(), shape, Order::C)?;
        let place = copy.with_layout(Layout::dense(source.dtype(), repeated.shape()))?;
        recorder.assign(&place, Input::Array(&repeated))?;
        Ok(copy)
    })?;
    Array::owning(call.py, copy)
}

pub fn tile<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, counts] = call.bind(["A", "reps"], 2)?;
    let (a, counts) = (a.and_then(Array::of).or_decline()?.view(), arguments::shape(counts.or_decline()?)?);
    // With nothing to repeat, NumPy keeps the array's order.
    require(counts.iter().any(|&count| count != 1) || a.layout().is_c_contiguous())?;
    let ndim = a.ndim().max(counts.len());
    let own = std::iter::repeat_n((1, 0), ndim - a.ndim()).chain(a.layout().axes());
    let counts = std::iter::repeat_n(1, ndim - counts.len()).chain(counts);
    let (mut axes, mut shape) = (SmallVec::<[_; 8]>::new(), Dims::new());
    for (axis, count) in own.zip(counts) {
        axes.extend([(count, 0), axis]);
        shape.push(count.checked_mul(axis.0).or_decline()?);
    }
    spread(call, &a, &axes, &shape)
}

/// `repeat` with one count for every element.
pub fn repeat<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, count, axis] = call.bind(["a", "repeats", "axis"], 3)?;
    let a = a.and_then(Array::of).or_decline()?.view();
    let count = usize::try_from(integer(count.or_decline()?)?).or_decline()?;
    let (mut shape, longer, after) = match given(axis).map(integer).transpose()? {
        None => (Dims::from_elem(a.size(), 1), 0, a.ndim()),
        Some(axis) => {
            let axis = normalize_axis(axis, a.ndim()).or_decline()?;
            (Dims::from_slice(a.shape()), axis, axis + 1)
        }
    };
    shape[longer] = shape[longer].checked_mul(count).or_decline()?;
    let mut axes: Dims<_> = a.layout().axes().collect();
    axes.insert(after, (count, 0));
    spread(call, &a, &axes, &shape)
}
