//! Writes to memory that the same or a neighbouring operation reads.

use ndfuse_core::{DType, Index, Input, Number, Op, Order, Result, Scalar, View};

use super::{Case, REVERSED, trimmed};
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

type Update = fn(&mut Trial, &View) -> Result<()>;

pub fn cases() -> Vec<Case> {
    let updates: [(&str, Update); 10] = [
        ("same", |trial, a| add_into(trial, a, a)),
        ("shifted_rows", |trial, a| shifted(trial, a, &[])),
        ("shifted_columns", |trial, a| shifted(trial, a, &[Index::Ellipsis])),
        ("reversed", |trial, a| add_into(trial, a, &a.slice(&[REVERSED, REVERSED])?)),
        ("transposed", |trial, a| add_into(trial, a, &a.transpose(None)?)),
        ("own_row", |trial, a| add_into(trial, a, &a.slice(&[Index::At(1)])?)),
        ("interleaved", interleaved),
        ("swap", swap),
        ("stencil", stencil),
        ("host_access", host_access),
    ];
    let mut cases = Vec::new();
    for (name, update) in updates {
        cases.push(on_square(format!("overlap/{name}"), 40, update).quick_if(matches!(name, "same" | "stencil")));
        if matches!(name, "shifted_rows" | "shifted_columns" | "stencil") {
            cases.push(on_square(format!("overlap/{name}/large"), 700, update));
        }
    }
    cases
}

fn on_square(name: String, side: usize, update: Update) -> Case {
    Case::new(name, move |trial| {
        let a = trial.input(DType::F32, &Placement::dense(&[side, side]), Sample::Moderate)?;
        update(trial, &a)?;
        trial.expect("the array", &a);
        Ok(())
    })
}

fn add_into(trial: &Trial, target: &View, term: &View) -> Result<()> {
    trial.on.map_into(Op::Add, &[target.into(), term.into()], None, target)
}

/// Shifts both ways along the axis that follows `before`.
fn shifted(trial: &mut Trial, a: &View, before: &[Index]) -> Result<()> {
    for distance in [1, 3] {
        let part = |start, end| a.slice(&[before, &[trimmed(start, end)]].concat());
        let (early, late) = (part(0, distance)?, part(distance, 0)?);
        add_into(trial, &late, &early)?;
        trial.on.flush()?;
        add_into(trial, &early, &late)?;
        trial.on.flush()?;
    }
    Ok(())
}

fn interleaved(trial: &mut Trial, a: &View) -> Result<()> {
    let columns = |first| a.slice(&[Index::Ellipsis, Index::Range { start: Some(first), stop: None, step: 2 }]);
    add_into(trial, &columns(0)?, &columns(1)?)?;
    add_into(trial, &columns(1)?, &columns(0)?)
}

/// One kernel loads both halves and stores each in the other's place.
fn swap(trial: &mut Trial, a: &View) -> Result<()> {
    let half = a.shape()[0] as isize / 2;
    let (top, bottom) = (a.slice(&[trimmed(0, half)])?, a.slice(&[trimmed(half, 0)])?);
    let saved = trial.on.cast(&top, top.dtype(), Order::C)?;
    trial.on.assign(&top, (&bottom).into())?;
    trial.on.assign(&bottom, (&saved).into())
}

fn stencil(trial: &mut Trial, a: &View) -> Result<()> {
    let part = |row, col| a.slice(&[trimmed(row, 2 - row), trimmed(col, 2 - col)]);
    for _ in 0..2 {
        let mut total = part(1, 1)?;
        for (row, col) in [(0, 1), (2, 1), (1, 0), (1, 2)] {
            total = trial.map(Op::Add, &[&total, &part(row, col)?])?;
        }
        trial.on.map_into(Op::Multiply, &[(&total).into(), Input::Weak(Number::Float(0.2))], None, &part(1, 1)?)?;
    }
    Ok(())
}

/// Single elements go to and from the device between kernels.
fn host_access(trial: &mut Trial, a: &View) -> Result<()> {
    for step in 0..3 {
        add_into(trial, a, a)?;
        let value = trial.on.read_element(a, &[step, -1])?.number().parts().0;
        trial.on.write_element(a, &[-1, step], Scalar::new(a.dtype(), Number::Float(value + 1.0)))?;
    }
    add_into(trial, a, a)
}
