//! Matrix products.

use ndfuse_core::{DType, Result};

use super::Case;
use crate::compare::Tolerance;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for dtype in DType::ALL {
        let (a, b) = (Placement::dense(&[19, 37]), Placement::dense(&[37, 21]));
        let case = Case::new(format!("matmul/{dtype}"), move |trial| multiply(trial, dtype, &a, &b));
        cases.push(case.quick_if(dtype == DType::F32));
    }
    let dense = |a: &[usize], b: &[usize]| (Placement::dense(a), Placement::dense(b));
    let sized = |[rows, inner, cols]: [usize; 3]| dense(&[rows, inner], &[inner, cols]);
    let transposed = |shape: [usize; 2]| Placement::ordered(&shape, &[1, 0]);
    let families = [
        (
            "tiles",
            [[1, 1, 1], [2, 3, 2], [16, 16, 16], [15, 17, 33], [64, 32, 64], [65, 1, 63], [5, 0, 7]].map(sized).into(),
        ),
        ("large", [[130, 131, 129], [3, 20_011, 2], [300, 17, 290]].map(sized).into()),
        ("vectors", vec![dense(&[301], &[301]), dense(&[67, 131], &[131]), dense(&[131], &[131, 67])]),
        ("stacks", vec![dense(&[5, 7, 9], &[5, 9, 4]), dense(&[3, 1, 7, 9], &[4, 9, 5]), dense(&[70, 3, 3], &[3, 3])]),
        (
            "views",
            vec![
                (transposed([19, 37]), Placement::dense(&[37, 21])),
                (Placement::dense(&[19, 37]), transposed([37, 21])),
                (transposed([19, 37]).shifted(1), Placement::strided(&[37, 21], &[25, 1]).shifted(3)),
                (Placement::strided(&[19, 37], &[-80, 2]), Placement::strided(&[37, 21], &[25, -1])),
                (Placement::strided(&[19, 37], &[0, 1]), Placement::strided(&[37, 21], &[1, 0])),
                (Placement::strided(&[19, 37], &[1, 1]), Placement::ordered(&[3, 37, 21], &[1, 2, 0])),
            ],
        ),
    ];
    for (name, pairs) in families {
        cases.push(Case::new(format!("matmul/{name}"), move |trial| {
            let dtypes = [DType::F32, DType::F64, DType::I32];
            dtypes.into_iter().try_for_each(|dtype| pairs.iter().try_for_each(|(a, b)| multiply(trial, dtype, a, b)))
        }));
    }
    cases
}

fn multiply(trial: &mut Trial, dtype: DType, left: &Placement, right: &Placement) -> Result<()> {
    let (label, on) = (format!("{dtype} {:?} by {:?}", left.shape(), right.shape()), trial.on);
    let sample = match dtype {
        DType::Bool => Sample::Sparse(6),
        _ if dtype.is_integer() => Sample::Wide,
        _ => Sample::Moderate,
    };
    let (a, b) = (trial.input(dtype, left, sample)?, trial.input(dtype, right, sample)?);
    let tolerance = trial.sum_tolerance(a.shape()[a.ndim() - 1], [&a, &b], |both| on.matmul(&both[0], &both[1]))?;
    trial.expect(&label, &on.matmul(&a, &b)?).within(tolerance);
    if dtype.is_inexact() {
        let (a, b) = (trial.input(dtype, left, Sample::Units)?, trial.input(dtype, right, Sample::Units)?);
        trial.expect(format!("{label}, of units"), &on.matmul(&a, &b)?).within(Tolerance::Equal);
    }
    trial.check()
}
