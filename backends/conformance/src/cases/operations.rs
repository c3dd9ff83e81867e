//! Every elementwise operation in every dtype that it is defined in, on arrays and on scalars.

use ndfuse_core::{DType, Input, Kind, Number, Op, Result, Scalar, View};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::{Sample, corners};
use crate::trial::Trial;

const RANDOM_ELEMENTS: usize = 1021;
/// `exp(y log x)` magnifies the error of the logarithm by about this much for moderate operands.
const COMPLEX_POWER_GAIN: f64 = 16.0;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for dtype in DType::ALL {
        let defined = Op::ALL.iter().copied().filter(|op| op.signature(dtype).is_some());
        let (functions, arithmetic): (Vec<Op>, Vec<Op>) = defined.partition(|&op| is_transcendental(op, dtype));
        for (family, ops) in [("arithmetic", arithmetic), ("functions", functions)] {
            if !ops.is_empty() {
                let same_ops = ops.clone();
                let quick = family == "arithmetic" && matches!(dtype, DType::I32 | DType::F32);
                let corners = Case::new(format!("{family}/{dtype}/corners"), move |t| on_corners(t, dtype, &ops));
                cases.push(corners.quick_if(quick));
                cases.push(Case::new(format!("{family}/{dtype}/random"), move |t| on_random(t, dtype, &same_ops)));
            }
        }
        cases.push(Case::new(format!("scalars/{dtype}"), move |t| on_scalars(t, dtype)).quick_if(dtype == DType::I16));
    }
    cases
}

fn is_transcendental(op: Op, dtype: DType) -> bool {
    use Op::*;
    match op {
        Sqrt | Sign => dtype.kind() == Kind::Complex,
        Power => dtype.is_inexact(),
        Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | Logaddexp | Logaddexp2 | Cbrt | Hypot => true,
        Sin | Cos | Tan | Arcsin | Arccos | Arctan | Arctan2 | Sinh | Cosh | Tanh | Arcsinh | Arccosh | Arctanh => true,
        _ => false,
    }
}

fn tolerance(op: Op, dtype: DType, ulps: f64) -> Tolerance<View> {
    match (op, dtype.kind()) {
        _ if !is_transcendental(op, dtype) => Tolerance::Exact,
        // It is computed in float32 and rounded.
        _ if dtype == DType::F16 => Tolerance::Ulps { ulps: ulps.min(1.0), floor: 0.0 },
        // NumPy's formulas for these cancel near zero.
        (Op::Logaddexp | Op::Logaddexp2, _) | (Op::Log1p | Op::Expm1, Kind::Complex) => {
            Tolerance::Ulps { ulps, floor: 1.0 }
        }
        (Op::Power, Kind::Complex) => Tolerance::Ulps { ulps: ulps * COMPLEX_POWER_GAIN, floor: 0.0 },
        _ => Tolerance::Ulps { ulps, floor: 0.0 },
    }
}

/// Every pair of corner values.
fn on_corners(trial: &mut Trial, dtype: DType, ops: &[Op]) -> Result<()> {
    let values = corners(dtype);
    let pairs = values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y)));
    let (xs, ys): (Vec<Scalar>, Vec<Scalar>) = pairs.unzip();
    apply_all(trial, ops, &xs, &ys)
}

fn on_random(trial: &mut Trial, dtype: DType, ops: &[Op]) -> Result<()> {
    // Complex functions of wide operands magnify rounding errors without bound.
    let is_ill_conditioned = dtype.kind() == Kind::Complex && is_transcendental(ops[0], dtype);
    let samples = [Sample::Moderate, if is_ill_conditioned { Sample::Factors } else { Sample::Wide }];
    let mut draw = |run: usize| -> Vec<Scalar> {
        (0..RANDOM_ELEMENTS).map(|index| trial.random.draw(samples[index / run % 2], dtype)).collect()
    };
    let (xs, ys) = (draw(RANDOM_ELEMENTS.div_ceil(2)), draw(RANDOM_ELEMENTS.div_ceil(4)));
    apply_all(trial, ops, &xs, &ys)
}

fn apply_all(trial: &mut Trial, ops: &[Op], xs: &[Scalar], ys: &[Scalar]) -> Result<()> {
    let (dtype, placement) = (xs[0].dtype(), Placement::dense(&[xs.len()]));
    let (x, y) = (trial.array(dtype, &placement, xs)?, trial.array(dtype, &placement, ys)?);
    let condition = trial.input(DType::Bool, &placement, Sample::Moderate)?;
    let shifts = [0, 1, -1, 10, -24, 127, -149, 1023, -1074, 2100, -2100, 1 << 32, i64::MIN.into(), i64::MAX.into()];
    let shifts = shifts.map(|shift| Scalar::new(DType::I64, Number::Int(shift)));
    let shifts = trial.array(DType::I64, &placement, &shifts.into_iter().cycle().take(xs.len()).collect::<Vec<_>>())?;
    let exponents = trial.array(dtype, &placement, &ys.iter().map(|&y| as_exponent(y)).collect::<Vec<_>>())?;

    for &op in ops {
        let operands = match op {
            Op::Where => vec![&condition, &x, &y],
            Op::Ldexp => vec![&x, &shifts],
            Op::Power => vec![&x, &exponents],
            _ => [&x, &y][..op.arity()].to_vec(),
        };
        let inputs: Vec<Input<'_>> = operands.iter().map(|&view| view.into()).collect();
        apply(trial, op, &inputs, op.name().into(), &x)?;
    }
    trial.expect("the first operand, afterwards", &x);
    trial.expect("the second operand, afterwards", &y);
    Ok(())
}

/// Operations with a scalar on either side. Scalars are arguments of a kernel, so all values share one.
fn on_scalars(trial: &mut Trial, dtype: DType) -> Result<()> {
    use Op::*;
    let values = corners(dtype);
    let placement = Placement::dense(&[values.len()]);
    let ops = [Add, Subtract, Multiply, Divide, FloorDivide, Remainder, Maximum, Less, Equal, LeftShift, RightShift];
    for (index, &value) in values.iter().enumerate() {
        let (x, scalar, shown) = (trial.array(dtype, &placement, &values)?, Input::Scalar(value), value.number());
        let is_kept = trial.map(Op::NotEqual, &[&x, &x.slice(&[super::REVERSED])?])?;
        for op in ops.into_iter().filter(|op| op.signature(dtype).is_some()) {
            apply(trial, op, &[(&x).into(), scalar], format!("{}(x, {shown:?})", op.name()), &x)?;
            apply(trial, op, &[scalar, (&x).into()], format!("{}({shown:?}, x)", op.name()), &x)?;
        }
        let other = Input::Scalar(values[(index + 1) % values.len()]);
        apply(trial, Where, &[(&is_kept).into(), scalar, other], format!("where(_, {shown:?}, _)"), &x)?;
        drop(is_kept);
        trial.check()?;
    }
    Ok(())
}

/// Applies `op` in the dtype of `model`, into a guarded array of its shape.
fn apply(trial: &mut Trial, op: Op, inputs: &[Input<'_>], label: String, model: &View) -> Result<()> {
    let dtype = model.dtype();
    let result = op.signature(dtype).map_or(dtype, |signature| signature.output);
    let out = trial.output(result, &Placement::dense(model.shape()))?;
    trial.on.map_into(op, inputs, Some(dtype), &out)?;
    let arrays = inputs.iter().filter_map(|input| if let Input::Array(view) = *input { Some(view) } else { None });
    let tolerance = tolerance(op, dtype, trial.ulps);
    trial.expect(label, &out).within(tolerance).given(arrays);
    Ok(())
}

/// The value as an exponent that its type allows.
fn as_exponent(value: Scalar) -> Scalar {
    match value.number() {
        Number::Int(negative @ ..0) => Scalar::new(value.dtype(), Number::Int(!negative)),
        _ => value,
    }
}
