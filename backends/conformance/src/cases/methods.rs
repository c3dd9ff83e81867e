//! The extension methods.

use ndfuse_core::bytecode::Method;
use ndfuse_core::{DType, Number, Order, Result, Scalar, View};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::{Sample, corners};
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    use DType::*;
    let mut cases = Vec::new();
    for dtype in [Bool, I8, U16, I64, U64, F16, F32, F64, C64, C128] {
        cases.push(Case::new(format!("order/{dtype}"), move |trial| order(trial, dtype)).quick_if(dtype == F32));
    }
    for dtype in [C64, C128] {
        cases.push(Case::new(format!("fft/{dtype}"), move |trial| transform(trial, dtype)));
    }
    for dtype in [F32, F64, C64, C128] {
        cases.push(Case::new(format!("factor/{dtype}"), move |trial| factor(trial, dtype)));
    }
    cases
}

fn order(trial: &mut Trial, dtype: DType) -> Result<()> {
    let (on, twice) = (trial.on, [corners(dtype), corners(dtype)].concat());
    let many: Vec<Scalar> = twice.iter().copied().cycle().take(1100).collect();
    let corner_rows = [twice, many].map(|values| trial.array(dtype, &Placement::dense(&[values.len()]), &values));
    let mut arrays = corner_rows.into_iter().collect::<Result<Vec<_>>>()?;
    for shape in [[1, 1], [5, 1], [7, 2], [3, 37], [1, 1100]] {
        arrays.push(trial.input(dtype, &Placement::dense(&shape), Sample::PeaksAndNans(9))?);
    }
    if dtype != DType::F32 {
        arrays.push(trial.input(dtype, &Placement::dense(&[2, 4000]), Sample::Wide)?);
    }
    if dtype == DType::F64 {
        arrays.push(trial.input(dtype, &Placement::ordered(&[3, 5, 33], &[2, 0, 1]), Sample::Wide)?);
        arrays.push(trial.input(dtype, &Placement::strided(&[40_001], &[-2]), Sample::Wide)?);
    }
    let table = on.method(Method::Sort, &[&arrays[0]])?;
    for values in &arrays {
        let shape = values.shape();
        trial.expect(format!("sort of {shape:?}"), &on.method(Method::Sort, &[values])?);
        trial.expect(format!("argsort of {shape:?}"), &on.method(Method::ArgSort, &[values])?);
        for right in [false, true] {
            let found = on.method(Method::SearchSorted { right }, &[&table, values])?;
            trial.expect(format!("search for {shape:?}, right: {right}"), &found);
        }
    }
    trial.check()
}

/// Errors count against `size`, since a small element of a result is no more accurate than a large one.
fn against(trial: &Trial, size: f64, result: &View) -> Result<Tolerance<View>> {
    let magnitudes = trial.on.full(Scalar::new(DType::F64, Number::Float(size)), result.shape(), Order::C)?;
    Ok(Tolerance::Sum { epsilons: 64.0, magnitudes })
}

fn transform(trial: &mut Trial, dtype: DType) -> Result<()> {
    let dense = [
        [1, 1],
        [3, 2],
        [5, 64],
        [2, 360],
        [3, 77],
        [2, 101],
        [1, 2 * 523],
        [20, 2048],
        [2, 3 * 5 * 7 * 11],
        [1, 17 * 17 * 17],
    ];
    let placements = dense.map(|shape| Placement::dense(&shape));
    for placement in placements.into_iter().chain([Placement::ordered(&[2, 21, 48], &[0, 2, 1])]) {
        let signal = trial.input(dtype, &placement, Sample::Moderate)?;
        for inverse in [false, true] {
            let (shape, spectrum) = (signal.shape(), trial.on.method(Method::Fft { inverse }, &[&signal])?);
            let tolerance = against(trial, 4.0 * (shape[shape.len() - 1] as f64).sqrt(), &spectrum)?;
            trial.expect(format!("transform of {shape:?}, inverse: {inverse}"), &spectrum).within(tolerance);
        }
    }
    trial.check()
}

fn factor(trial: &mut Trial, dtype: DType) -> Result<()> {
    for (count, side, columns) in [(1, 1, 1), (40, 3, 1), (3, 9, 9), (2, 70, 3), (2, 130, 1), (1, 64, 2)] {
        // Each row has one element that outweighs the rest. The second matrix of a stack is singular instead.
        let mut matrices = |heavy: &dyn Fn(usize) -> usize| {
            let mut element = |at: usize| match (at / side / side, at / side % side, at % side) {
                (1, _, column) if column == side / 2 => Scalar::new(dtype, Number::Int(0)),
                (_, row, column) if column == heavy(row) => Scalar::new(dtype, Number::Int(8 * side as i128)),
                _ => trial.random.draw(Sample::Moderate, dtype),
            };
            let values: Vec<Scalar> = (0..count * side * side).map(&mut element).collect();
            trial.array(dtype, &Placement::dense(&[count, side, side]), &values)
        };
        let (pivoted, definite) = (matrices(&|row| (row + 2) % side)?, matrices(&|row| row)?);
        let sides = trial.input(dtype, &Placement::dense(&[side, columns]), Sample::Moderate)?;
        let results = [
            ("solution", 1.0 / side as f64, trial.on.method(Method::Solve, &[&pivoted, &sides])?),
            ("factor", (side as f64).sqrt(), trial.on.method(Method::Cholesky, &[&definite])?),
        ];
        for (name, size, result) in results {
            let tolerance = against(trial, size, &result)?;
            trial.expect(format!("{name} for {count} of side {side}"), &result).within(tolerance);
        }
    }
    trial.check()
}
