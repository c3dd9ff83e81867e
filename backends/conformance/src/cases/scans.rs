//! Running totals.

use ndfuse_core::{Axes, DType, Op, Result, View};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for dtype in DType::ALL {
        cases.push(Case::new(format!("scan/{dtype}"), move |trial| {
            every_scan(trial, dtype, &Placement::dense(&[7, 301]), 1)?;
            every_scan(trial, dtype, &Placement::dense(&[301, 7]), 0)
        }));
    }
    let lengths = |lengths: &[usize]| lengths.iter().map(|&length| Placement::dense(&[length])).collect();
    let dense = |shapes: &[[usize; 2]]| shapes.iter().map(|shape| Placement::dense(shape)).collect();
    let geometries: [(&str, Vec<Placement>, Option<isize>); 9] = [
        ("short", lengths(&[1, 2, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 4099]), Some(0)),
        ("long", lengths(&[65_537, 600_011]), Some(0)),
        ("rows", dense(&[[300, 1], [301, 3], [9, 33], [3, 1025]]), Some(1)),
        ("rows/large", dense(&[[3, 100_003], [70_001, 5]]), Some(1)),
        ("columns", dense(&[[1, 300], [3, 1025], [257, 33]]), Some(0)),
        ("columns/large", dense(&[[100_003, 3], [5, 70_001]]), Some(0)),
        ("middle_axis", vec![Placement::ordered(&[7, 67, 19], &[2, 1, 0])], Some(1)),
        ("reversed", vec![Placement::strided(&[19, 131], &[280, -2])], Some(1)),
        ("flattened", vec![Placement::strided(&[19, 131], &[140, 1])], None),
    ];
    for (name, placements, axis) in geometries {
        let body =
            move |trial: &mut Trial| placements.iter().try_for_each(|placement| geometry(trial, placement, axis));
        cases.push(Case::new(format!("scan/{name}"), body).quick_if(matches!(name, "short" | "rows" | "columns")));
    }
    cases.push(Case::new("scan/fused", fused));
    cases
}

/// All scans of one dtype in one kernel, which runs on the data that suits each of them in turn.
fn every_scan(trial: &mut Trial, dtype: DType, placement: &Placement, axis: isize) -> Result<()> {
    let length = placement.shape()[axis as usize];
    let rounds = [
        ("signs", Sample::Signs),
        ("moderate values", if dtype.is_inexact() { Sample::Moderate } else { Sample::Wide }),
        ("factors", Sample::Factors),
        ("ties and NaNs", Sample::PeaksAndNans(length)),
    ];
    let ops = [Op::Add, Op::Multiply, Op::Maximum, Op::Minimum, Op::LogicalAnd, Op::LogicalOr];
    for (name, sample) in rounds {
        let (x, on) = (trial.input(dtype, placement, sample)?, trial.on);
        let scan = |op: Op, x: &View| on.scan(op, x, Some(axis), Some(x.dtype()));
        // Those that are not compared are kept too, so that every round has the same kernel.
        let mut totals = Vec::new();
        for op in ops.into_iter().filter(|op| op.signature(dtype).is_some()) {
            let total = scan(op, &x)?;
            totals.push(total.clone());
            let tolerance = match (op, sample) {
                _ if !dtype.is_inexact() => Tolerance::Exact,
                (Op::Maximum | Op::Minimum, _) | (_, Sample::Signs) => Tolerance::Equal,
                (Op::Add, Sample::Moderate) => trial.sum_tolerance(length, [&x], |terms| scan(op, &terms[0]))?,
                (Op::Multiply, Sample::Factors) => Tolerance::Relative { epsilons: 2.0 * length as f64 },
                _ => continue,
            };
            trial.expect(format!("{} along axis {axis} of {name}", op.name()), &total).within(tolerance);
        }
        trial.check()?;
    }
    Ok(())
}

fn geometry(trial: &mut Trial, placement: &Placement, axis: Option<isize>) -> Result<()> {
    let x = trial.input(DType::F32, placement, Sample::Signs)?;
    let totals = trial.on.scan(Op::Add, &x, axis, None)?;
    trial.expect(format!("add along {:?}", placement.shape()), &totals).within(Tolerance::Equal);
    trial.check()
}

/// One kernel that stores a value, scans it and reduces it.
fn fused(trial: &mut Trial) -> Result<()> {
    let x = trial.input(DType::I32, &Placement::strided(&[9, 700], &[703, 1]), Sample::Wide)?;
    let weights = trial.input(DType::I16, &Placement::dense(&[700]), Sample::Wide)?;
    trial.on.map_into(Op::Add, &[(&x).into(), (&weights).into()], None, &x)?;
    let totals = trial.on.scan(Op::Add, &x, Some(1), None)?;
    let greatest = trial.on.reduce(Op::Maximum, &x, Axes::one(1), None, false)?;
    trial.expect("the stored value", &x);
    trial.expect("its running totals", &totals);
    trial.expect("its maximum", &greatest);
    Ok(())
}
