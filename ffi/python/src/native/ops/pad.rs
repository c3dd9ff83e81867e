//! `pad`, with constants or with copies of the array's own elements.

use ndfuse_core::ops::Padding;
use ndfuse_core::{DType, Dims, Input, Kind, Number, Scalar};
use pyo3::prelude::*;

use super::{make, ours};
use crate::Object;
use crate::arguments::{Call, integer, text};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::operand::{element, is_sequence, value};

/// What goes before and after each axis.
type Sides<T> = Dims<[T; 2]>;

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
    let array = ours(array)?;
    let (ndim, dtype) = (array.ndim(), array.dtype());
    require(ndim > 0)?;
    let widths = sides(widths.or_decline()?, ndim, |width| usize::try_from(integer(width)?).or_decline())?;
    let values = match constants {
        None => Dims::from_elem([Scalar::new(dtype, Number::Int(0)); 2], ndim),
        Some(given) => sides(given, ndim, |value| constant(value, dtype))?,
    };
    let padding = match (mode.map_or(Ok("constant"), text)?, constants) {
        ("constant", _) => Padding::Constant(&values),
        ("edge", None) => Padding::Edge,
        ("wrap", None) => Padding::Wrap,
        ("symmetric", None) => Padding::Symmetric,
        ("reflect", None) => Padding::Reflect,
        _ => return Err(Stop::Declined),
    };
    make(call.py, array.runtime(), |recorder| recorder.pad(&array, &widths, padding))
}
