//! How far two correct devices may differ on one instruction with the same inputs.

use std::panic::Location;
use std::sync::LazyLock;

use ndfuse_conformance::{Tolerance, Values};
use ndfuse_core::bytecode::{Action, Distribution, Fold, Method};
use ndfuse_core::{DType, Kind, Op, Order, Result, Runtime, View};
use ndfuse_ndarray::Reference;

/// A reference that no program has arrays on.
pub(super) static REFERENCE: LazyLock<&Runtime> = LazyLock::new(|| Runtime::new(Box::new(Reference)));

/// Whether every device must give the same bits, for an output of this type.
pub(super) fn is_exact(action: &Action, out: DType) -> bool {
    match *action {
        Action::Map(op, signature) => !is_transcendental(op, op.computes_in(&signature)),
        Action::Random { distribution, .. } => matches!(distribution, Distribution::Uniform | Distribution::Integers),
        Action::Fold { .. } | Action::Matmul | Action::Method(_) => !out.is_inexact(),
        Action::Range | Action::Gather | Action::Scatter { .. } | Action::Index(_) => true,
    }
}

fn is_transcendental(op: Op, dtype: DType) -> bool {
    match op {
        Op::Sqrt | Op::Sign => dtype.kind() == Kind::Complex,
        Op::FloorDivide | Op::Remainder | Op::Fmod => false,
        _ => dtype.is_inexact() && op.cost() >= Op::Exp.cost(),
    }
}

pub(super) fn epsilon(dtype: DType) -> f64 {
    match dtype.real() {
        DType::F16 => half::f16::EPSILON.into(),
        DType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// Half of the digits of the largest element, for results whose error depends on their inputs' condition.
pub(super) fn loose(result: &Values) -> Tolerance<Values> {
    Tolerance::Ulps { ulps: epsilon(result.dtype).sqrt().recip(), floor: result.largest() }
}

/// `inputs` are the arrays that the instruction read, and `result` is what one of the devices made of them.
pub(super) fn tolerance(action: &Action, inputs: &[View], result: &Values, ulps: f64) -> Result<Tolerance<Values>> {
    let sum = |terms: usize| {
        let epsilons = 8.0 + 2.0 * (terms as f64).sqrt();
        Ok(Tolerance::Sum { epsilons, magnitudes: magnitudes(action, inputs)? })
    };
    Ok(match *action {
        _ if is_exact(action, result.dtype) => Tolerance::Exact,
        Action::Map(op, signature) => {
            let is_complex = signature.output.kind() == Kind::Complex;
            let cancels =
                matches!(op, Op::Logaddexp | Op::Logaddexp2) || is_complex && matches!(op, Op::Log1p | Op::Expm1);
            let widening = (epsilon(signature.output) / epsilon(result.dtype)).max(1.0);
            let gain = if is_complex && op == Op::Power { 16.0 } else { 1.0 };
            Tolerance::Ulps { ulps: ulps * widening * gain, floor: if cancels { 1.0 } else { 0.0 } }
        }
        Action::Fold { fold: Fold::Reduce(op) | Fold::Scan(op), axes, .. } => {
            match (op, axes.count_in(inputs[0].shape())) {
                (Op::Add, terms) => return sum(terms),
                (Op::Multiply, factors) => Tolerance::Relative { epsilons: 4.0 * factors as f64 },
                _ => Tolerance::Equal,
            }
        }
        Action::Matmul => return sum(inputs[0].shape()[inputs[0].ndim() - 1]),
        Action::Method(Method::Fft { .. }) => Tolerance::Ulps { ulps: 16.0 * ulps, floor: result.largest() },
        Action::Method(Method::Solve | Method::Cholesky) | Action::Random { .. } => loose(result),
        _ => Tolerance::Equal,
    })
}

/// The sum, running sum or matrix product of the inputs' magnitudes, by neither of the devices that are compared.
fn magnitudes(action: &Action, inputs: &[View]) -> Result<Values> {
    let caller = Location::caller();
    let on = REFERENCE.recorder(&caller);
    let magnitude = |input: &View| {
        let wide = on.cast(&on.import(input)?, input.dtype().promote(DType::F64), Order::C)?;
        on.map(Op::Absolute, &[(&wide).into()], None)
    };
    let first = magnitude(&inputs[0])?;
    let total = match *action {
        Action::Fold { fold: Fold::Scan(op), axes, .. } => {
            on.scan(op, &first, (0..first.ndim() as isize).find(|&axis| axes.contains(axis as usize)), None)?
        }
        Action::Fold { axes, .. } => on.reduce(Op::Add, &first, axes, None, true)?,
        _ => on.matmul(&first, &magnitude(&inputs[1])?)?,
    };
    let export = on.export(&on.cast(&total, DType::F64, Order::C)?, false)?;
    // SAFETY: the export keeps this many contiguous elements valid.
    let bytes = unsafe { std::slice::from_raw_parts(export.origin(), total.size() * DType::F64.size()) };
    Ok(Values { dtype: DType::F64, shape: total.shape().to_vec(), bytes: bytes.to_vec() })
}
