//! Random arrays, which have the same bits on every device.
//!
//! Only a parameter's type and whether it is an array change the kernel, so each case needs two.

use ndfuse_core::bytecode::{Distribution, Draw};
use ndfuse_core::{DType, Input, Number, Result, Scalar};

use super::Case;
use crate::placement::Placement;
use crate::trial::Trial;

const DRAW: Draw = Draw { key: 0x0123_4567_89ab_cdef, call: 0xfedc_ba98_7654_3210 };
const LARGEST: f64 = Distribution::LARGEST_COUNT as f64;

/// What a distribution is tried with: a type and parameters that are in range. Arrays of them have another type.
type Settings = (Distribution, [DType; 2], &'static [[f64; 2]]);

const SETTINGS: [Settings; 9] = {
    use DType::*;
    use Distribution::*;
    [
        (Uniform, [F64, F32], &[[0.0, 1.0], [7.5, -3.0]]),
        (
            Integers,
            [I64, U8],
            &[[0.0, 1.0], [3.0, 200.0], [-6e18, 4e18], [i64::MIN as f64, i64::MAX as f64], [5.0, 5.0]],
        ),
        (Normal, [F32, F64], &[[0.0, 1.0], [-3.0, 0.0], [1e6, 0.1]]),
        (Lognormal, [F64, F32], &[[0.0, 0.5], [0.0, 400.0]]),
        (Exponential, [F64, F32], &[[1.0, 0.0], [0.0, 0.0]]),
        (Gamma, [F32, F64], &[[0.0, 1.0], [0.01, 2.0], [1.0, 1.0], [7.3, 0.5], [1e30, 1.0]]),
        (Beta, [F64, F64], &[[2.0, 5.0], [0.5, 3.0], [4.0, 0.2], [1e-300, 1e-305], [1e300, 1.0]]),
        (
            Binomial,
            [I64, I64],
            &[[0.0, 0.5], [9.0, 1.0], [20.0, 0.3], [32.0, 0.5], [1e4, 0.97], [LARGEST, 1e-15], [LARGEST, 0.4]],
        ),
        (Poisson, [I64, I64], &[[0.0, 0.0], [0.2, 0.0], [15.9, 0.0], [16.0, 0.0], [1234.5, 0.0], [LARGEST, 0.0]]),
    ]
};

/// Values that are out of range for some parameter, or at the end of the range.
const HOSTILE: [f64; 9] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0, -0.0, 1.5, 1e19, 1e-30, f64::MAX];

pub fn cases() -> Vec<Case> {
    let case = |settings: Settings| {
        let name = format!("random/{}", settings.0.name());
        Case::new(name, move |trial| scalars(trial, settings).and_then(|()| arrays(trial, settings)))
    };
    SETTINGS.map(case).into_iter().chain([Case::new("random/short", short).quick_if(true)]).collect()
}

fn parameter(distribution: Distribution, dtype: DType, position: usize, value: f64) -> Scalar {
    let dtype = distribution.parameter_type(position, dtype);
    match dtype.integer_range() {
        Some((low, high)) => Scalar::new(dtype, Number::Int((value as i128).clamp(low, high))),
        None => Scalar::new(dtype, Number::Float(value)),
    }
}

fn scalars(trial: &mut Trial, (distribution, [dtype, _], valid): Settings) -> Result<()> {
    for (number, values) in valid.iter().enumerate() {
        let given = [0, 1].map(|position| Input::Scalar(parameter(distribution, dtype, position, values[position])));
        // The first is long enough to be shared out, and odd, so that its last block is half used.
        let shape = if number == 0 { [7, 10_001] } else { [5, 1001] };
        let drawn = trial.on.random(distribution, DRAW, dtype, &shape, &given[..distribution.arity()])?;
        trial.expect(format!("{dtype} with {values:?}"), &drawn);
    }
    Ok(())
}

fn arrays(trial: &mut Trial, (distribution, [_, dtype], valid): Settings) -> Result<()> {
    let [first, second] = valid[valid.len() / 2];
    let hostile = HOSTILE.into_iter().flat_map(|value| [[value, second], [first, value], [value, value]]);
    let settings: Vec<[f64; 2]> = valid.iter().copied().chain(hostile).collect();
    let mut columns = Vec::new();
    for position in 0..distribution.arity() {
        let values: Vec<Scalar> =
            settings.iter().map(|values| parameter(distribution, dtype, position, values[position])).collect();
        let rows: Vec<Scalar> = values.repeat(151);
        columns.push(trial.array(values[0].dtype(), &Placement::dense(&[151, values.len()]), &rows)?);
    }
    let given: Vec<Input<'_>> = columns.iter().map(Input::Array).collect();
    let drawn = trial.on.random(distribution, DRAW, dtype, columns[0].shape(), &given)?;
    trial.expect(format!("{dtype} with arrays"), &drawn).given(&columns);
    Ok(())
}

fn short(trial: &mut Trial) -> Result<()> {
    let bounds = [0.0, 1.0].map(|bound| Input::Weak(Number::Float(bound)));
    for shape in [&[][..], &[2], &[3], &[513]] {
        let drawn = trial.on.random(Distribution::Uniform, DRAW, DType::F64, shape, &bounds)?;
        trial.expect(format!("shape {shape:?}"), &drawn);
    }
    Ok(())
}
