//! Which parameters a device takes. It declines all that NumPy refuses, and the infinite or NaN ones that it accepts.

use ndfuse_core::bytecode::Distribution;
use ndfuse_core::bytecode::sampling::whole;
use ndfuse_core::{Axes, DType, Input, Kind, Number, Op, Order, Recorder, View};

use crate::boundary::{Native, OrDecline, require};
use crate::operand::own_dtype;

fn total(recorder: Recorder<'_>, op: Op, view: &View) -> Native<Number> {
    let total = recorder.reduce(op, view, Axes::all(view.ndim()), None, false)?;
    Ok(recorder.read_element(&total, &[])?.number())
}

/// Declines if `op` is true of any elements.
fn require_never(recorder: Recorder<'_>, op: Op, inputs: &[Input<'_>]) -> Native<()> {
    require(total(recorder, Op::LogicalOr, &recorder.map(op, inputs, None)?)? == Number::Bool(false))
}

/// The least and the greatest value of a real parameter.
fn bounds(recorder: Recorder<'_>, parameter: Input<'_>) -> Native<[Number; 2]> {
    require(own_dtype(parameter).kind() != Kind::Complex)?;
    match parameter {
        Input::Weak(number) => Ok([number; 2]),
        Input::Scalar(scalar) => Ok([scalar.number(); 2]),
        Input::Array(view) => {
            require(view.size() > 0)?;
            // Both are recorded before either is read, so that they take one pass.
            let greatest = recorder.reduce(Op::Maximum, view, Axes::all(view.ndim()), None, false)?;
            Ok([total(recorder, Op::Minimum, view)?, recorder.read_element(&greatest, &[])?.number()])
        }
    }
}

/// Declines unless the parameters of any distribution but the integers are in range.
pub fn require_valid(
    recorder: Recorder<'_>,
    distribution: Distribution,
    parameters: [Input<'_>; 2],
    dtype: DType,
) -> Native<()> {
    let reals = |at: usize| Native::Ok(bounds(recorder, parameters[at])?.map(|bound| bound.parts().0));
    let ranges = [reals(0)?, reals(1)?];
    let largest = if dtype == DType::F32 { f32::MAX.into() } else { f64::MAX };
    require(ranges.as_flattened().iter().all(|bound| bound.abs() <= largest))?;
    // NumPy takes -0.0 for a negative number.
    let unsigned = |at: usize| match parameters[at] {
        Input::Array(view) if ranges[at][0] == 0.0 && view.dtype().is_inexact() => {
            require_never(recorder, Op::Signbit, &[parameters[at]])
        }
        _ => require(ranges[at][0].is_sign_positive()),
    };
    let [[least_first, greatest_first], [least_second, greatest_second]] = ranges;
    let is_count = greatest_first <= Distribution::LARGEST_COUNT as f64;
    match distribution {
        Distribution::Uniform => {
            require((greatest_second - least_first).is_finite())?;
            if (least_second - greatest_first).is_sign_positive() {
                return Ok(());
            }
            let width = recorder.map(Op::Subtract, &[parameters[1], parameters[0]], Some(DType::F64))?;
            require_never(recorder, Op::Signbit, &[(&width).into()])
        }
        Distribution::Normal | Distribution::Lognormal => unsigned(1),
        Distribution::Exponential => unsigned(0),
        Distribution::Gamma => unsigned(0).and_then(|()| unsigned(1)),
        Distribution::Beta => require(least_first > 0.0 && least_second > 0.0),
        Distribution::Binomial => {
            let trials_are_whole = own_dtype(parameters[0]).promote(DType::I64) == DType::I64;
            require(trials_are_whole && least_first >= 0.0 && is_count && least_second >= 0.0 && greatest_second <= 1.0)
        }
        Distribution::Poisson => require(least_first >= 0.0 && is_count),
        Distribution::Integers => unreachable!("`last_integer` checks those"),
    }
}

/// Checks the bounds of integers, and gives the greatest that may be drawn. An array of those is kept in `room`.
pub fn last_integer<'a>(
    recorder: Recorder<'_>,
    parameters: [Input<'a>; 2],
    dtype: DType,
    endpoint: bool,
    room: &'a mut Option<View>,
) -> Native<Input<'a>> {
    require(parameters.iter().all(|&parameter| own_dtype(parameter).is_integer()))?;
    let wholes = |at: usize| Native::Ok(bounds(recorder, parameters[at])?.map(whole));
    let excluded = i128::from(!endpoint);
    let ([least_low, greatest_low], highs) = (wholes(0)?, wholes(1)?);
    let [least_last, greatest_last] = highs.map(|high| high.saturating_sub(excluded));
    let (least, greatest) = if dtype == DType::Bool { (0, 1) } else { dtype.integer_range().or_decline()? };
    require(least <= least_low && greatest_last <= greatest)?;
    if greatest_low > least_last {
        require(parameters.iter().all(|parameter| matches!(parameter, Input::Array(_))))?;
        require_never(recorder, if endpoint { Op::Greater } else { Op::GreaterEqual }, &parameters)?;
    }
    Ok(match parameters[1] {
        Input::Array(high) if !endpoint => {
            // Both steps may wrap, and the cast to `dtype` then wraps back.
            let wide = recorder.cast(high, DType::U64, Order::C)?;
            Input::Array(room.insert(recorder.map(
                Op::Subtract,
                &[(&wide).into(), Input::Weak(Number::Int(1))],
                None,
            )?))
        }
        Input::Array(_) => parameters[1],
        _ => Input::Weak(Number::Int(least_last)),
    })
}
