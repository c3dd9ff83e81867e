//! `pad`, with constants or with copies of the array's own elements.

use ndfuse_core::{DType, Dims, Index, Input, Kind, Number, Recorder, Scalar, View};
use pyo3::prelude::*;

use super::span;
use crate::Object;
use crate::arguments::{Call, integer, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::native::copy::order_like;
use crate::native::shape::WHOLE_AXIS;
use crate::operand::{element, is_sequence, value};

/// What goes before and after each axis.
type Sides<T> = Dims<[T; 2]>;

enum Mode {
    Constant(Sides<Scalar>),
    Edge,
    Wrap,
    /// A mirror image, which leaves out this many elements at the edge.
    Mirror(usize),
}

/// Reads a value, a pair, or a pair for each axis. Any axis of length 1 in that table is broadcast.
fn sides<T: Copy>(given: &Object<'_>, ndim: usize, read: impl Fn(&Object<'_>) -> Native<T>) -> Native<Sides<T>> {
    let pair = |row: &Object<'_>| -> Native<[T; 2]> {
        require(is_sequence(row) && matches!(row.len()?, 1 | 2))?;
        Ok([read(&row.get_item(0)?)?, read(&row.get_item(row.len()? - 1)?)?])
    };
    if !is_sequence(given) {
        return Ok(Dims::from_elem([read(given)?; 2], ndim));
    }
    let (first, count) = (given.get_item(0).or_decline()?, given.len()?);
    if !is_sequence(&first) {
        return Ok(Dims::from_elem(pair(given)?, ndim));
    }
    require(count == 1 || count == ndim)?;
    let row = |axis| -> Native<[T; 2]> {
        let row = given.get_item(axis % count)?;
        require(row.len().ok() == first.len().ok()).and_then(|()| pair(&row))
    };
    (0..ndim).map(row).collect()
}

fn constant(object: &Object<'_>, dtype: DType) -> Native<Scalar> {
    let value = value(object).or_decline()?;
    // NumPy makes one array of all the constants, which may be of floats.
    let is_exact =
        !matches!(value, Input::Weak(Number::Int(whole)) if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS);
    let is_real = !matches!(value, Input::Weak(Number::Complex(..)));
    require(is_exact && (is_real || dtype.kind() == Kind::Complex)).and_then(|()| element(value, dtype))
}

pub fn pad<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [array, widths, mode, constants] = call.bind(["array", "pad_width", "mode", "constant_values"], 3)?;
    let array = array.and_then(Array::of).or_decline()?.view();
    let (ndim, dtype) = (array.ndim(), array.dtype());
    require(ndim > 0 && array.size() > 0)?;
    let widths = sides(widths.or_decline()?, ndim, |width| usize::try_from(integer(width)?).or_decline())?;
    let mode = match (mode.map_or(Ok("constant"), text)?, constants) {
        ("constant", None) => Mode::Constant(Dims::from_elem([Scalar::new(dtype, Number::Int(0)); 2], ndim)),
        ("constant", Some(given)) => Mode::Constant(sides(given, ndim, |value| constant(value, dtype))?),
        ("edge", None) => Mode::Edge,
        ("wrap", None) => Mode::Wrap,
        ("symmetric", None) => Mode::Mirror(0),
        ("reflect", None) => Mode::Mirror(1),
        _ => return Err(Stop::Declined),
    };
    let mut shape = Dims::new();
    for (&extent, &[before, after]) in array.shape().iter().zip(&widths) {
        // A wider margin would take several copies of the array.
        require(match mode {
            Mode::Wrap => before.max(after) <= extent,
            Mode::Mirror(skipped) => before.max(after) <= extent - skipped,
            _ => true,
        })?;
        shape.push((before + after).checked_add(extent).or_decline()?);
    }
    let padded = record(call.py, array.runtime(), |recorder| {
        let padded = recorder.empty(dtype, &shape, order_like(b'A', array.layout())).or_decline()?;
        fill(recorder, &padded, &array, &widths, &mode).map(|()| padded)
    })?;
    Array::owning(call.py, padded)
}

fn fill(recorder: Recorder<'_>, padded: &View, array: &View, widths: &[[usize; 2]], mode: &Mode) -> Native<()> {
    let mut place: Dims<Index> =
        array.shape().iter().zip(widths).map(|(&extent, width)| span(width[0], extent)).collect();
    let inside = padded.slice(&place)?;
    let (copy_inside, is_constant) = (|| recorder.assign(&inside, array.into()), matches!(mode, Mode::Constant(_)));
    if !is_constant {
        copy_inside()?;
    }
    for (axis, (&extent, &[before, after])) in array.shape().iter().zip(widths).enumerate() {
        let end = before + extent;
        for (side, start, width) in [(0, 0, before), (1, end, after)].into_iter().filter(|margin| margin.2 > 0) {
            place[axis] = span(start, width);
            let margin = padded.slice(&place)?;
            place[axis] = match *mode {
                Mode::Constant(ref values) => {
                    recorder.assign(&margin, Input::Scalar(values[axis][side]))?;
                    continue;
                }
                Mode::Edge => span([before, end - 1][side], 1),
                Mode::Wrap => span([extent, before][side], width),
                Mode::Mirror(skipped) => backwards([before + skipped + width, end - skipped][side] - 1, width),
            };
            recorder.assign(&margin, Input::Array(&padded.slice(&place)?))?;
        }
        // The margins of later axes take in this one's, which gives the corners.
        place[axis] = WHOLE_AXIS;
    }
    // Where it can, the inside comes last: a small write runs at once, and would take this large one with it.
    Ok(if is_constant { copy_inside() } else { Ok(()) }?)
}

fn backwards(first: usize, length: usize) -> Index {
    Index::Range { start: Some(first as isize), stop: first.checked_sub(length).map(|stop| stop as isize), step: -1 }
}
