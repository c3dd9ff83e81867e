//! Indexing by a mask, and by a key that picks elements or rows.

use ndfuse_core::array::Subscript;
use ndfuse_core::{DType, Error, Number, Op, Result, Scalar, View};

use super::Case;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, dtype, table) in [
        ("vector", DType::F32, Placement::dense(&[5003])),
        ("reversed", DType::U8, Placement::strided(&[2100], &[-3])),
        ("window", DType::C128, Placement::strided(&[41, 57], &[-130, 2])),
    ] {
        let same = table.clone();
        cases.push(
            Case::new(format!("mask/{name}"), move |trial| by_mask(trial, dtype, &table)).quick_if(name == "vector"),
        );
        cases.push(
            Case::new(format!("key/{name}"), move |trial| by_key(trial, dtype, &same)).quick_if(name == "window"),
        );
    }
    cases
}

fn picked(trial: &Trial, table: &View, key: &View) -> Result<View> {
    trial.on.gather(&table.pick(&[Subscript::Array(key)])?, true)
}

fn by_mask(trial: &mut Trial, dtype: DType, placement: &Placement) -> Result<()> {
    let (table, dense) = (trial.input(dtype, placement, Sample::Moderate)?, Placement::dense(placement.shape()));
    for one_in in [1, 50] {
        let mask = trial.input(DType::Bool, &dense, Sample::Sparse(one_in))?;
        trial.expect(format!("one in {one_in}"), &picked(trial, &table, &mask)?);
        trial.expect(format!("the places of one in {one_in}"), &trial.on.flat_nonzero(&mask)?);
    }
    let other = trial.input(dtype, &dense, Sample::Moderate)?;
    let (sums, mask) = (trial.map(Op::Add, &[&table, &other])?, trial.map(Op::Less, &[&table, &other])?);
    mask.expect_drop();
    let chosen = picked(trial, &sums, &mask)?;
    drop((sums, mask));
    trial.expect("pending values by a pending mask", &chosen);
    Ok(())
}

fn by_key(trial: &mut Trial, dtype: DType, placement: &Placement) -> Result<()> {
    let (table, extent) = (trial.input(dtype, placement, Sample::Wide)?, placement.shape()[0] as i128);
    // Each use has a new key, which nothing has checked. Its last index is given.
    let key = |trial: &mut Trial, last: i128| {
        let drawn: Vec<i128> = (0..76).map(|_| trial.random.below(2 * extent as usize) as i128 - extent).collect();
        let indices: Vec<_> =
            drawn.into_iter().chain([last]).map(|at| Scalar::new(DType::I16, Number::Int(at))).collect();
        trial.array(DType::I16, &Placement::ordered(&[7, 11], &[1, 0]), &indices)
    };
    let first = key(trial, -extent)?;
    let rows = picked(trial, &table, &first)?;
    trial.expect("take", &rows);
    let put = |trial: &Trial, key: &View| trial.on.scatter(&table.pick(&[Subscript::Array(key)])?, &rows, false);
    trial.on.flush()?;
    for outside in [extent, -extent - 1] {
        let key = key(trial, outside)?;
        if !matches!(
            [picked(trial, &table, &key).map(drop), put(trial, &key)],
            [Err(Error::Index(_)), Err(Error::Index(_))]
        ) {
            return Err(Error::Device(format!("index {outside} was not refused for an axis of {extent}")));
        }
    }
    let second = key(trial, extent - 1)?;
    put(trial, &second)?;
    trial.expect("put", &table);
    Ok(())
}
