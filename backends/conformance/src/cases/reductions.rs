//! Reductions and arg-reductions.

use ndfuse_core::{Axes, DType, Number, Op, Result, Scalar, View};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for dtype in DType::ALL {
        cases.push(Case::new(format!("reduce/{dtype}"), move |trial| {
            every_fold(trial, dtype, &Placement::dense(&[23, 301]), 1)?;
            every_fold(trial, dtype, &Placement::dense(&[301, 23]), 0)
        }));
    }
    let lengths = |lengths: &[usize]| lengths.iter().map(|&length| Placement::dense(&[length])).collect();
    let dense = |shapes: &[&[usize]]| shapes.iter().map(|shape| Placement::dense(shape)).collect();
    let geometries: [(&str, Vec<Placement>, &[isize]); 19] = [
        ("all/short", lengths(&[1, 2, 7, 8, 9, 31, 32, 33, 63, 64, 65, 255, 256, 257, 1023, 1024, 1025, 4099]), &[0]),
        ("all/long", lengths(&[16_384, 65_537, 600_011]), &[0]),
        ("all/window", vec![Placement::strided(&[41, 53], &[-59, 1])], &[0, 1]),
        ("all/transposed", vec![Placement::ordered(&[67, 45], &[1, 0])], &[0, 1]),
        ("all/zero_dimensional", dense(&[&[]]), &[]),
        ("rows/short", dense(&[&[300, 1], &[300, 2], &[301, 3], &[67, 8], &[67, 17]]), &[1]),
        ("rows/middling", dense(&[&[9, 32], &[9, 33], &[5, 255], &[5, 257], &[3, 1025]]), &[1]),
        ("rows/long", dense(&[&[3, 100_003]]), &[1]),
        ("rows/many", dense(&[&[70_001, 5], &[601, 523]]), &[1]),
        ("rows/reversed", vec![Placement::strided(&[19, 131], &[140, -1])], &[1]),
        (
            "rows/broadcast",
            vec![Placement::strided(&[19, 131], &[0, 1]), Placement::strided(&[19, 131], &[1, 0])],
            &[1],
        ),
        ("columns/short", dense(&[&[1, 300], &[2, 1025], &[17, 67], &[257, 33]]), &[0]),
        ("columns/long", dense(&[&[100_003, 3], &[5003, 67]]), &[0]),
        ("columns/many", dense(&[&[5, 70_001]]), &[0]),
        ("middle_axis", dense(&[&[7, 67, 19]]), &[1]),
        ("outer_axes", dense(&[&[13, 7, 37]]), &[0, 2]),
        ("permuted", vec![Placement::ordered(&[13, 7, 37], &[2, 0, 1])], &[1, 2]),
        ("alternate_axes", dense(&[&[3, 4, 2, 5, 3, 6]]), &[1, 3, 5]),
        ("no_axes", dense(&[&[9, 31]]), &[]),
    ];
    let quick = ["all/short", "rows/short", "rows/middling", "columns/short", "outer_axes"];
    for (name, placements, axes) in geometries {
        let body =
            move |trial: &mut Trial| placements.iter().try_for_each(|placement| geometry(trial, placement, axes));
        cases.push(Case::new(format!("reduce/{name}"), body).quick_if(quick.contains(&name)));
    }
    cases.push(Case::new("reduce/empty", empty));
    cases.push(Case::new("reduce/infinities", infinities));
    cases.push(Case::new("reduce/accuracy", accuracy));
    cases.push(Case::new("reduce/fused/stored_producer", stored_producer).quick_if(true));
    cases.push(Case::new("reduce/fused/nearest_centre", nearest_centre));
    cases.push(Case::new("reduce/fused/normalised_rows", normalised_rows));
    cases
}

fn expect_sum(trial: &mut Trial, label: &str, terms: &View, axes: Axes) -> Result<()> {
    let sum = |terms: &View| trial.on.reduce(Op::Add, terms, axes, None, false);
    let tolerance = trial.sum_tolerance(axes.count_in(terms.shape()), [terms], |terms| sum(&terms[0]))?;
    let result = sum(terms)?;
    trial.expect(label, &result).within(tolerance);
    Ok(())
}

fn expect_exact(trial: &mut Trial, label: &str, op: Op, input: &View, axes: Axes) -> Result<()> {
    let result = trial.on.reduce(op, input, axes, None, false)?;
    trial.expect(format!("{} over {label}", op.name()), &result).within(Tolerance::Equal);
    Ok(())
}

fn expect_positions(trial: &mut Trial, label: &str, input: &View, axis: Option<isize>) -> Result<()> {
    for (name, greatest) in [("argmax", true), ("argmin", false)] {
        let positions = trial.on.arg_reduce(greatest, input, axis, false)?;
        trial.expect(format!("{name} over {label}"), &positions);
    }
    Ok(())
}

/// All folds of one dtype in one kernel, which runs on the data that suits each of them in turn.
fn every_fold(trial: &mut Trial, dtype: DType, placement: &Placement, axis: usize) -> Result<()> {
    let (axes, length) = (Axes::one(axis), placement.shape()[axis]);
    let rounds = [
        ("units", Sample::Units),
        ("signs", Sample::Signs),
        ("moderate values", if dtype.is_inexact() { Sample::Moderate } else { Sample::Wide }),
        ("factors", Sample::Factors),
        ("sparse values", Sample::Sparse(length)),
        ("ties", Sample::Peaks(length)),
        ("ties and NaNs", Sample::PeaksAndNans(length)),
    ];
    for (name, sample) in rounds {
        let (x, label) = (trial.input(dtype, placement, sample)?, format!("axis {axis} of {name}"));
        let product = trial.on.reduce(Op::Multiply, &x, axes, Some(dtype), false)?;
        if matches!(sample, Sample::Factors) {
            let tolerance = Tolerance::Relative { epsilons: 2.0 * length as f64 };
            trial.expect(format!("multiply over {label}"), &product).within(tolerance);
        } else if matches!(sample, Sample::Signs) || !dtype.is_inexact() {
            trial.expect(format!("multiply over {label}"), &product).within(Tolerance::Equal);
        }
        if matches!(sample, Sample::Units | Sample::Signs | Sample::Sparse(_)) {
            expect_exact(trial, &label, Op::Add, &x, axes)?;
        } else {
            expect_sum(trial, &format!("add over {label}"), &x, axes)?;
        }
        if !dtype.is_inexact() {
            let wrapped = trial.on.reduce(Op::Add, &x, axes, Some(dtype), false)?;
            trial.expect(format!("add in {dtype} over {label}"), &wrapped);
        }
        for op in [Op::Maximum, Op::Minimum, Op::LogicalOr] {
            expect_exact(trial, &label, op, &x, axes)?;
        }
        expect_exact(trial, &label, Op::LogicalAnd, &trial.map(Op::LogicalNot, &[&x])?, axes)?;
        expect_positions(trial, &label, &x, Some(axis as isize))?;
        // `product` lives until here even when it is not compared, so that every round has the same kernel.
        trial.check()?;
    }
    Ok(())
}

/// A sum, an extreme and the positions, for one way of lying in memory and one set of axes.
fn geometry(trial: &mut Trial, placement: &Placement, listed: &[isize]) -> Result<()> {
    let (shape, axes) = (placement.shape(), Axes::parse(Some(listed), placement.shape().len())?);
    // A sum of signs is exact, so one element lost among a million shows.
    for (name, sample) in [("signs", Sample::Signs), ("ties and NaNs", Sample::PeaksAndNans(axes.count_in(shape)))] {
        let (x, label) = (trial.input(DType::F32, placement, sample)?, format!("{shape:?} of {name}"));
        if matches!(sample, Sample::Signs) {
            expect_exact(trial, &label, Op::Add, &x, axes)?;
        } else {
            expect_sum(trial, &format!("add over {label}"), &x, axes)?;
        }
        expect_exact(trial, &label, Op::Maximum, &x, axes)?;
        match *listed {
            [axis] => expect_positions(trial, &label, &x, Some(axis))?,
            _ if listed.len() == shape.len() => expect_positions(trial, &label, &x, None)?,
            _ => {}
        }
        trial.check()?;
    }
    Ok(())
}

fn empty(trial: &mut Trial) -> Result<()> {
    let x = trial.output(DType::F32, &Placement::dense(&[5, 0]))?;
    for op in [Op::Add, Op::Multiply, Op::LogicalAnd] {
        expect_exact(trial, "empty rows", op, &x, Axes::one(1))?;
        expect_exact(trial, "no columns", op, &x, Axes::one(0))?;
    }
    Ok(())
}

/// Rows that equal the value which an accumulator starts from, and sums that a compensated loop turns into NaN.
fn infinities(trial: &mut Trial) -> Result<()> {
    const COLUMNS: usize = 257;
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let rows = [(-inf, -inf), (inf, inf), (nan, nan), (1.0, inf), (1.0, -inf), (-inf, inf), (-inf, 1.0), (inf, nan)];
    let row = |(usual, odd)| (0..COLUMNS).map(move |column| if column == 100 { odd } else { usual });
    let scalar = |value| Scalar::new(DType::F32, Number::Float(value));
    let values: Vec<_> = rows.into_iter().flat_map(row).map(scalar).collect();
    let x = trial.array(DType::F32, &Placement::dense(&[rows.len(), COLUMNS]), &values)?;
    expect_exact(trial, "rows", Op::Add, &x, Axes::one(1))?;
    expect_exact(trial, "rows", Op::Maximum, &x, Axes::one(1))?;
    expect_positions(trial, "rows", &x, Some(1))
}

/// Adding this many positive terms one after another would be far outside the bound.
fn accuracy(trial: &mut Trial) -> Result<()> {
    for shape in [&[600_011][..], &[200_003, 3]] {
        let x = trial.input(DType::F32, &Placement::dense(shape), Sample::Positive)?;
        expect_sum(trial, &format!("add down {shape:?}"), &x, Axes::one(0))?;
    }
    Ok(())
}

/// One kernel that both stores a value and folds it.
fn stored_producer(trial: &mut Trial) -> Result<()> {
    let placement = Placement::strided(&[9, 300], &[303, 1]);
    for (label, axes) in [("rows", Axes::one(1)), ("columns", Axes::one(0)), ("all", Axes::all(2))] {
        let x = trial.input(DType::I32, &placement, Sample::Wide)?;
        let weights = trial.input(DType::I16, &Placement::dense(&[300]), Sample::Wide)?;
        trial.on.map_into(Op::Add, &[(&x).into(), (&weights).into()], None, &x)?;
        expect_exact(trial, label, Op::Add, &trial.map(Op::Multiply, &[&x, &weights])?, axes)?;
        expect_exact(trial, label, Op::Minimum, &x, axes)?;
        trial.expect(format!("the value folded over {label}"), &x);
        trial.check()?;
    }
    Ok(())
}

/// A fold of a fold, over a broadcast value that never needs memory.
fn nearest_centre(trial: &mut Trial) -> Result<()> {
    let points = trial.input(DType::F32, &Placement::dense(&[1501, 1, 6]), Sample::Units)?;
    let centres = trial.input(DType::F32, &Placement::dense(&[17, 6]), Sample::Units)?;
    let squares = trial.map(Op::Square, &[&trial.map(Op::Subtract, &[&points, &centres])?])?;
    let distances = trial.on.reduce(Op::Add, &squares, Axes::one(2), None, false)?;
    expect_positions(trial, "centres", &distances, Some(1))
}

/// Each row's fold feeds elementwise work on that row, which a backend may run as stages of one launch.
fn normalised_rows(trial: &mut Trial) -> Result<()> {
    for shape in [[203, 67], [1501, 259]] {
        let x = trial.input(DType::F64, &Placement::dense(&shape), Sample::Moderate)?;
        let peak = trial.on.reduce(Op::Maximum, &x, Axes::one(1), None, true)?;
        let whole = trial.map(Op::Floor, &[&trial.map(Op::Subtract, &[&x, &peak])?])?;
        let total = trial.on.reduce(Op::Add, &whole, Axes::one(1), None, true)?;
        let out = trial.output(DType::F64, &Placement::dense(&shape))?;
        trial.on.map_into(Op::Divide, &[(&whole).into(), (&total).into()], None, &out)?;
        drop((peak, whole, total));
        trial.expect(format!("{shape:?}"), &out);
        trial.check()?;
    }
    Ok(())
}
