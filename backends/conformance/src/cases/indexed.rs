//! Gather and scatter.

use ndfuse_core::{DType, Index, Number, Result, Scalar, View};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |name: &str, dtype, table: Placement, indices: Placement| {
        let quick = matches!(name, "float32" | "window");
        let (same_table, same_indices) = (table.clone(), indices.clone());
        cases.push(Case::new(format!("gather/{name}"), move |t| gather(t, dtype, &table, &indices)).quick_if(quick));
        let body = move |trial: &mut Trial| scatter(trial, dtype, &same_table, &same_indices);
        cases.push(Case::new(format!("scatter/{name}"), body).quick_if(quick));
    };
    for dtype in DType::ALL {
        add(dtype.name(), dtype, Placement::dense(&[301]), Placement::dense(&[517]));
    }
    add("window", DType::I32, Placement::strided(&[19, 17], &[-40, 2]), Placement::ordered(&[13, 31], &[1, 0]));
    add("transposed", DType::F32, Placement::ordered(&[5, 7, 9], &[2, 0, 1]), Placement::dense(&[257]));
    add("zero_dimensional", DType::F32, Placement::dense(&[]), Placement::dense(&[]));
    add("crowded", DType::F32, Placement::dense(&[3]), Placement::dense(&[70_001]));
    add("large", DType::I32, Placement::dense(&[100_003]), Placement::dense(&[150_001]));
    cases.push(Case::new("scatter/into_its_source", into_its_source));
    cases
}

/// Positions in `table`, half of them counted from its end. Some are repeated.
fn draw_indices(trial: &mut Trial, table: &View, placement: &Placement) -> Result<View> {
    let mut draw = || Number::Int(trial.random.below(2 * table.size()) as i128 - table.size() as i128);
    let indices: Vec<_> = (0..placement.shape().iter().product()).map(|_| Scalar::new(DType::I32, draw())).collect();
    trial.array(DType::I32, placement, &indices)
}

fn gather(trial: &mut Trial, dtype: DType, table: &Placement, indices: &Placement) -> Result<()> {
    let table = trial.input(dtype, table, Sample::Wide)?;
    let indices = draw_indices(trial, &table, indices)?;
    let taken = trial.on.take(&table, &indices)?;
    trial.expect("take", &taken).given([&indices]);
    Ok(())
}

fn scatter(trial: &mut Trial, dtype: DType, table: &Placement, placement: &Placement) -> Result<()> {
    for (add, masked) in [(false, false), (false, true), (true, false), (true, true)] {
        // Floats may be added in any order, and sums of units are exact in all.
        let reorders = add && dtype.is_inexact();
        let sample = if reorders { Sample::Units } else { Sample::Wide };
        let (out, values) = (trial.input(dtype, table, sample)?, trial.input(dtype, placement, sample)?);
        let indices = draw_indices(trial, &out, placement)?;
        let mask = trial.input(DType::Bool, placement, Sample::Wide)?;
        trial.on.put(&out, &indices, &values, masked.then_some(&mask), add)?;
        let label = format!("{}{}", if masked { "masked " } else { "" }, if add { "add" } else { "put" });
        trial.expect(label, &out).within(if reorders { Tolerance::Equal } else { Tolerance::Exact });
    }
    Ok(())
}

/// The values are the output itself, and then one element of it, broadcast.
fn into_its_source(trial: &mut Trial) -> Result<()> {
    let placement = Placement::dense(&[517]);
    let out = trial.input(DType::I32, &placement, Sample::Wide)?;
    let indices = draw_indices(trial, &out, &placement)?;
    trial.on.put(&out, &indices, &out, None, true)?;
    trial.on.put(&out, &indices, &out.slice(&[Index::At(5)])?, None, true)?;
    trial.expect("the array", &out);
    Ok(())
}
