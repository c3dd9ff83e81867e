//! Sizes on either side of the lengths of vectors, tiles, work-groups and the shares of threads.

use ndfuse_core::{DType, Input, Number, Op, Result};

use super::Case;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let around =
        |powers: std::ops::Range<u32>| powers.flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    let lines = |lengths: Vec<usize>| lengths.into_iter().map(|length| Placement::dense(&[length])).collect();
    let window = |rows, cols| Placement::strided(&[rows, cols], &[cols as isize + 3, 1]);
    let windows = [2, 7, 33].into_iter().flat_map(|rows| around(2..9).map(move |cols| window(rows, cols)));
    let families: [(&str, Vec<Placement>); 5] = [
        ("vectors", lines((1..=35).chain(around(6..9)).collect())),
        ("tiles", lines(around(9..15).collect())),
        ("rows", windows.collect()),
        ("threads", lines(vec![65_537, (1 << 19) + 5])),
        ("threads_in_rows", vec![window(3, 150_001), window(70_001, 6), window(601, 701)]),
    ];
    let mut cases = Vec::new();
    for (name, placements) in families {
        let case = Case::new(format!("sizes/{name}"), move |trial| {
            for placement in &placements {
                [DType::U8, DType::F32, DType::F64]
                    .into_iter()
                    .try_for_each(|dtype| update(trial, dtype, placement))?;
            }
            Ok(())
        });
        cases.push(case.quick_if(name == "vectors"));
    }
    cases
}

/// In place, so that an element which is computed twice comes out wrong too.
fn update(trial: &mut Trial, dtype: DType, placement: &Placement) -> Result<()> {
    let x = trial.input(dtype, placement, Sample::Moderate)?;
    let y = trial.input(dtype, placement, Sample::Moderate)?;
    let is_less = trial.output(DType::Bool, placement)?;
    trial.on.map_into(Op::Multiply, &[(&x).into(), Input::Weak(Number::Int(3))], None, &x)?;
    trial.on.map_into(Op::Add, &[(&x).into(), (&y).into()], None, &x)?;
    trial.on.map_into(Op::Less, &[(&x).into(), (&y).into()], None, &is_less)?;
    trial.expect(format!("x = 3 x + y in {dtype} {:?}", placement.shape()), &x);
    trial.expect(format!("x < y in {dtype} {:?}", placement.shape()), &is_less);
    trial.check()
}
