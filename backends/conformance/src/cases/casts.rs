//! Every cast between two dtypes.

use ndfuse_core::{DType, Number, Result, Scalar};

use super::Case;
use crate::placement::Placement;
use crate::sample::{Sample, corners};
use crate::trial::Trial;

const RANDOM_ELEMENTS: usize = 200;

pub fn cases() -> Vec<Case> {
    let case = |from| Case::new(format!("casts/{from}"), move |t| cast_to_all(t, from)).quick_if(from == DType::I16);
    DType::ALL.map(case).into()
}

fn cast_to_all(trial: &mut Trial, from: DType) -> Result<()> {
    let mut values = corners(from);
    values.extend(boundaries().map(|number| Scalar::new(from, number)));
    for sample in [Sample::Moderate, Sample::Wide] {
        values.extend((0..RANDOM_ELEMENTS).map(|_| trial.random.draw(sample, from)));
    }
    let placement = Placement::dense(&[values.len()]);
    let source = trial.array(from, &placement, &values)?;
    for to in DType::ALL {
        let out = trial.output(to, &placement)?;
        trial.on.assign(&out, (&source).into())?;
        trial.expect(format!("to {to}"), &out).given([&source]);
    }
    Ok(())
}

/// Values at the ends of each type's range, and just beside the ties at which rounding twice goes wrong.
fn boundaries() -> impl Iterator<Item = Number> {
    let ends = [7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64].map(|bits| 1i128 << bits);
    let ties =
        [(1 << 11) + 1, 65520, (1 << 24) + 1, (1 << 60) + (1 << 36), (1 << 63) + (1 << 39), (1 << 63) + (1 << 10)];
    let whole = ends.into_iter().chain(ties).flat_map(|x| [x - 1, x, x + 1]).flat_map(|x| [x, -x]);
    let float_ties = [1.0 + 2f64.powi(-11), 1.0 + 2f64.powi(-24), 2f64.powi(-25), 2f64.powi(-150), 65520.0, 255.5];
    let fractional = float_ties.into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]).flat_map(|x| [x, -x]);
    whole.map(Number::Int).chain(fractional.map(Number::Float))
}
