//! Copies, conversions and assignment.

use ndfuse_core::{DType, Input, Layout, Order, View};
use pyo3::prelude::*;

use super::ops::from_nested;
use crate::arguments::{self, Argument, Call, flag, given, integer, no_device, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::operand::{Source, discards_imaginary, element, is_sequence, value};
use crate::program::{is_crossing_frame, stands_for_numpy};
use crate::{Object, device};

/// The order that an `order=` letter gives a new array modelled on this layout.
pub(super) fn order_like(letter: u8, model: &Layout) -> Order<'_> {
    match letter {
        b'A' if model.is_f_contiguous() && !model.is_c_contiguous() => Order::F,
        b'K' => Order::Like(model),
        b'F' => Order::F,
        _ => Order::C,
    }
}

/// Whether an array is already as an `order=` letter asks.
fn satisfies(letter: u8, layout: &Layout) -> bool {
    match letter {
        b'C' => layout.is_c_contiguous(),
        b'F' => layout.is_f_contiguous(),
        b'A' => layout.is_c_contiguous() || layout.is_f_contiguous(),
        _ => true,
    }
}

fn converted<'py>(py: Python<'py>, source: &View, dtype: DType, order: u8) -> Native<Object<'py>> {
    require(!discards_imaginary(source.dtype(), dtype))?;
    let order = order_like(order, source.layout());
    Array::owning(py, record(py, source.runtime(), |recorder| Ok(recorder.cast(source, dtype, order)?))?)
}

/// An array, ours or NumPy's, or a list, as one of ours. Ours stays on its device. `copy` is as in `numpy.array`.
fn bring<'py>(
    object: Argument<'_, 'py>,
    dtype: Argument<'_, 'py>,
    order: u8,
    copy: Option<bool>,
) -> Native<Object<'py>> {
    let object = object.or_decline()?;
    let runtime = match Array::of(object) {
        Some(array) => array.runtime(),
        None => device::current()?,
    };
    if is_sequence(object) {
        require(copy != Some(false) && matches!(order, b'K' | b'C'))?;
        return from_nested(object, arguments::dtype(dtype)?, runtime);
    }
    let (py, source) = (object.py(), Source::of(object, runtime)?);
    let dtype = arguments::dtype(dtype)?.unwrap_or(source.dtype());
    if copy == Some(true) || dtype != source.dtype() || !(order == b'A' || satisfies(order, source.layout())) {
        require(copy != Some(false))?;
        return converted(py, &source, dtype, order);
    }
    match source {
        Source::Ours(_) => Ok(object.clone()),
        // Code with crossings adopts the array at each use, so it may keep its identity.
        Source::Visiting(_) if stands_for_numpy() && runtime.lets_libraries_hold() && is_crossing_frame(py, false)? => {
            Ok(object.clone())
        }
        Source::Visiting(view) => Array::viewing(object, *view),
    }
}

fn copy_mode(copy: Argument<'_, '_>, default: Option<bool>) -> Native<Option<bool>> {
    copy.map_or(Ok(default), |copy| given(Some(copy)).map(|copy| flag(Some(copy), true)).transpose())
}

pub fn array<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [object, dtype, copy, order, subok, ndmin] =
        call.bind(["object", "dtype", "copy", "order", "subok", "ndmin"], 2)?;
    flag(subok, false)?;
    require(ndmin.map(integer).transpose()?.is_none_or(|ndmin| ndmin == 0))?;
    bring(object, dtype, arguments::order(order, b'K')?, copy_mode(copy, Some(true))?)
}

pub fn asarray<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, dtype, order, copy, device] = call.bind(["a", "dtype", "order", "copy", "device"], 3)?;
    no_device(device)?;
    bring(a, dtype, arguments::order(order, b'K')?, copy_mode(copy, None)?)
}

/// `ascontiguousarray` and `asfortranarray`.
pub fn contiguous<'py>(order: u8, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, dtype] = call.bind(["a", "dtype"], 2)?;
    // These give a 0-d array an axis.
    require(!is_sequence(a.or_decline()?) && Source::sole(a.or_decline()?)?.ndim() > 0)?;
    bring(a, dtype, order, None)
}

pub fn copy<'py>(default_order: u8, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, order] = call.bind(["a", "order"], 2)?;
    require(!is_sequence(a.or_decline()?))?;
    let source = Source::sole(a.or_decline()?)?;
    converted(call.py, &source, source.dtype(), arguments::order(order, default_order)?)
}

pub fn astype_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, dtype, order, casting, subok, copy] = call.bind(["", "dtype", "order", "casting", "subok", "copy"], 6)?;
    require(casting.map(text).transpose()?.is_none_or(|rule| rule == "unsafe"))?;
    flag(subok, true)?;
    astype(a, dtype, arguments::order(order, b'K')?, flag(copy, true)?)
}

pub fn astype_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, dtype, copy, device] = call.bind(["", "", "copy", "device"], 2)?;
    no_device(device)?;
    astype(a, dtype, b'K', flag(copy, true)?)
}

fn astype<'py>(a: Argument<'_, 'py>, dtype: Argument<'_, 'py>, order: u8, copy: bool) -> Native<Object<'py>> {
    let (a, dtype) = (a.or_decline()?, arguments::dtype(dtype)?.or_decline()?);
    let source = Array::of(a).or_decline()?.view();
    if !copy && dtype == source.dtype() && satisfies(order, source.layout()) {
        return Ok(a.clone());
    }
    converted(a.py(), &source, dtype, order)
}

/// `target[...] = new`.
pub fn assign(target: &View, new: &Object<'_>) -> Native<()> {
    let (py, runtime) = (new.py(), target.runtime());
    let source = match (Array::of(new), value(new)) {
        (Some(array), _) => Source::Ours(array.view()),
        (None, Some(value)) => {
            let scalar = element(value, target.dtype())?;
            return record(py, runtime, |recorder| Ok(recorder.assign(target, Input::Scalar(scalar))?));
        }
        (None, None) => Source::visiting(new, runtime, Some(target.dtype()))?,
    };
    // An array may have extra leading axes of length 1, but a list may not.
    require(
        !discards_imaginary(source.dtype(), target.dtype()) && (source.ndim() <= target.ndim() || !is_sequence(new)),
    )?;
    record(py, runtime, |recorder| Ok(recorder.assign(target, Input::Array(&source))?))
}

pub fn fill<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [array, new] = call.bind(["", ""], 2)?;
    let (array, new) = (array.and_then(Array::of).or_decline()?, new.filter(|new| value(new).is_some()).or_decline()?);
    assign(&array.view(), new)?;
    Ok(call.py.None().into_bound(call.py))
}
