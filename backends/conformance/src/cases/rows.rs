//! Stages that work row by row, as softmax does, which a backend may run in one launch.

use ndfuse_core::{Axes, DType, Op, Result};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let dense = |shapes: &[&[usize]]| shapes.iter().map(|shape| Placement::dense(shape)).collect::<Vec<_>>();
    let listed = [
        ("float32", DType::F32, 1, dense(&[&[37, 52], &[700, 3], &[5, 1001], &[3, 7000]])),
        ("gaps", DType::I32, 1, vec![Placement::strided(&[3, 5, 33], &[-400, 70, 2]).shifted(1)]),
        ("planes", DType::F64, 2, vec![Placement::dense(&[9, 5, 14]), Placement::ordered(&[9, 5, 14], &[0, 2, 1])]),
        ("columns", DType::I16, 1, vec![Placement::ordered(&[40, 30], &[1, 0])]),
    ];
    let case = |(name, dtype, folded, placements): (_, _, _, Vec<_>)| {
        let body = move |trial: &mut Trial| placements.iter().try_for_each(|place| centre(trial, dtype, place, folded));
        Case::new(format!("rows/{name}"), body).quick_if(name == "planes")
    };
    listed.map(case).into()
}

/// Two reductions along the last axes, each of which the next stage reads. The last stage updates the input.
fn centre(trial: &mut Trial, dtype: DType, placement: &Placement, folded: isize) -> Result<()> {
    let (on, x) = (trial.on, trial.input(dtype, placement, Sample::Units)?);
    let axes = Axes::parse(Some(&Vec::from_iter(-folded..0)), x.ndim())?;
    let scaled = {
        let below = trial.map(Op::Subtract, &[&x, &on.reduce(Op::Add, &x, axes, Some(dtype), true)?])?;
        // This is costly enough to be kept between its two readers.
        let kept =
            trial.map(Op::Fmod, &[&below, &trial.map(Op::Maximum, &[&below, &trial.map(Op::Square, &[&below])?])?])?;
        let kept = trial.map(Op::Fmax, &[&kept, &x])?;
        trial.map(Op::Multiply, &[&kept, &on.reduce(Op::Add, &kept, axes, Some(dtype), true)?])?
    };
    on.map_into(Op::Add, &[(&x).into(), (&scaled).into()], None, &x)?;
    drop(scaled);
    trial.expect(format!("rows of {:?}", x.shape()), &x).within(Tolerance::Equal);
    trial.check()
}
