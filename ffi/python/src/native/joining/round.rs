//! Rounding to a number of decimals, in the steps that NumPy takes.

use ndfuse_core::{Input, Number, Op, Order, Recorder, View};

use crate::Object;
use crate::arguments::{Call, given, integer};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::copy::order_like;
use crate::native::ufunc::Destination;
use crate::operand::Source;

/// The last power of ten that float64 holds exactly.
const MOST_DECIMALS: usize = 22;

pub fn round<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, decimals, out] = call.bind(["a", "decimals", "out"], 3)?;
    let (a, decimals) = (a.and_then(Array::of).or_decline()?.view(), decimals.map_or(Ok(0), integer)?);
    // NumPy's versions differ on whether integers are copied, and on the order of a complex result.
    require(a.dtype().is_inexact() && decimals.unsigned_abs() <= MOST_DECIMALS)?;
    require(a.dtype().real() == a.dtype() || a.layout().is_c_contiguous())?;
    if let Some(out) = given(out) {
        require(Source::target(out, a.runtime())?.dtype() == a.dtype())?;
    }
    record(call.py, a.runtime(), |recorder| {
        let result = match a.imag() {
            None => rounded(recorder, &a, decimals)?,
            Some(imag) => {
                let result = recorder.empty(a.dtype(), a.shape(), Order::C)?;
                recorder.assign(&result.real(), Input::Array(&rounded(recorder, &a.real(), decimals)?))?;
                recorder.assign(&result.imag().or_decline()?, Input::Array(&rounded(recorder, &imag, decimals)?))?;
                result
            }
        };
        Destination::check(out, &result)?.deliver(call.py, recorder, result)
    })
}

fn rounded(recorder: Recorder<'_>, real: &View, decimals: isize) -> Native<View> {
    if decimals == 0 {
        return Ok(recorder.map(Op::Rint, &[real.into()], None)?);
    }
    let scale = Input::Weak(Number::Float(10u128.pow(decimals.unsigned_abs() as u32) as f64));
    let (there, back) = if decimals > 0 { (Op::Multiply, Op::Divide) } else { (Op::Divide, Op::Multiply) };
    let scaled = recorder.map(there, &[real.into(), scale], None)?;
    let whole = recorder.map(Op::Rint, &[(&scaled).into()], None)?;
    let result = recorder.map(back, &[(&whole).into(), scale], None)?;
    if result.layout().is_c_contiguous() {
        return Ok(result);
    }
    Ok(recorder.cast(&result, result.dtype(), order_like(b'A', real.layout()))?)
}
