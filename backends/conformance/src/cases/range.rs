//! Arrays that are made from nothing: ranges and fills.

use ndfuse_core::{Axes, DType, Input, Number, Op, Result, Scalar, View};

use super::Case;
use crate::placement::Placement;
use crate::sample::{Sample, corners};
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("range/short", |trial| lengths(trial, &[1, 2, 33, 256, 1025])).quick_if(true),
        Case::new("range/long", |trial| lengths(trial, &[600_011])),
        Case::new("range/stepped", stepped),
        Case::new("range/folded", folded),
        Case::new("range/fill", fill),
    ]
}

fn arange(trial: &Trial, dtype: DType, [first, second]: [f64; 2], length: usize) -> Result<View> {
    trial.on.arange(Scalar::new(dtype, Number::Float(first)), Scalar::new(dtype, Number::Float(second)), length)
}

fn lengths(trial: &mut Trial, lengths: &[usize]) -> Result<()> {
    for &length in lengths {
        let range = arange(trial, DType::I64, [0.0, 1.0], length)?;
        trial.expect(format!("{length} elements"), &range);
    }
    Ok(())
}

/// A range's values go by position even when the kernel's other arrays run backwards.
fn stepped(trial: &mut Trial) -> Result<()> {
    for (dtype, start) in [(DType::I16, [900.0, 897.0]), (DType::F32, [-0.3, 0.1])] {
        let out = trial.output(dtype, &Placement::strided(&[1031], &[-1]))?;
        trial.on.assign(&out, (&arange(trial, dtype, start, 1031)?).into())?;
        trial.expect(format!("{dtype} from {start:?}"), &out);
    }
    Ok(())
}

fn folded(trial: &mut Trial) -> Result<()> {
    const LENGTH: usize = 70_001;
    let weights = trial.input(DType::I64, &Placement::dense(&[LENGTH]), Sample::Moderate)?;
    let moments = trial.map(Op::Multiply, &[&arange(trial, DType::I64, [0.0, 1.0], LENGTH)?, &weights])?;
    let total = trial.on.reduce(Op::Add, &moments, Axes::all(1), None, false)?;
    trial.expect("the sum of position * weight", &total);
    Ok(())
}

fn fill(trial: &mut Trial) -> Result<()> {
    for dtype in [DType::Bool, DType::F16, DType::F32, DType::U64, DType::C128] {
        for value in corners(dtype).into_iter().rev().take(3) {
            let out = trial.output(dtype, &Placement::strided(&[9, 67], &[70, 1]))?;
            trial.on.assign(&out, Input::Scalar(value))?;
            trial.expect(format!("{dtype} with {:?}", value.number()), &out);
        }
    }
    Ok(())
}
