//! `kron`, `tensordot` and `cross`.

use ndfuse_core::{Dims, View};
use pyo3::prelude::*;

use super::{as_view, make, runtime_among};
use crate::Object;
use crate::arguments::{Argument, Call, given, integer, integers};
use crate::boundary::{Native, OrDecline, require};
use crate::operand::is_sequence;

/// Both as arrays with axes, if one is ours.
fn factors(a: Argument<'_, '_>, b: Argument<'_, '_>) -> Native<(View, View)> {
    let (a, b) = a.zip(b).or_decline()?;
    let runtime = runtime_among([a]).or_else(|_| runtime_among([b]))?;
    let (a, b) = (as_view(a, runtime)?, as_view(b, runtime)?);
    require(a.ndim() > 0 && b.ndim() > 0).map(|()| (a, b))
}

pub fn kron<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b] = call.bind(["a", "b"], 2)?;
    let (a, b) = factors(a, b)?;
    make(call.py, a.runtime(), |recorder| recorder.kron(&a, &b))
}

pub fn tensordot<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b, axes] = call.bind(["a", "b", "axes"], 3)?;
    let (a, b) = factors(a, b)?;
    let [of_a, of_b]: [Dims<isize>; 2] = match axes {
        Some(pair) if is_sequence(pair) => {
            require(pair.len()? == 2)?;
            [integers(&pair.get_item(0)?)?, integers(&pair.get_item(1)?)?]
        }
        count => {
            let count = count.map_or(Ok(2), integer)?;
            require((0..=a.ndim() as isize).contains(&count))?;
            [(-count..0).collect(), (0..count).collect()]
        }
    };
    make(call.py, a.runtime(), |recorder| recorder.tensordot(&a, &b, [&of_a, &of_b]))
}

pub fn cross<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b, of_a, of_b, of_result, shared] = call.bind(["a", "b", "axisa", "axisb", "axisc", "axis"], 6)?;
    let (a, b) = factors(a, b)?;
    let axis = |own| given(shared).or(own).map_or(Ok(-1), integer);
    let axes = [axis(of_a)?, axis(of_b)?, axis(of_result)?];
    make(call.py, a.runtime(), |recorder| recorder.cross(&a, &b, axes))
}
