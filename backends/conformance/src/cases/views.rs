//! Elementwise work that reads and writes every kind of view.

use ndfuse_core::{DType, Input, Number, Op, Result};

use super::Case;
use crate::placement::Placement;
use crate::sample::Sample;
use crate::trial::Trial;

/// One dtype of each size. Loads and stores differ by nothing else.
const WIDTHS: [DType; 5] = [DType::U8, DType::I16, DType::F32, DType::I64, DType::C128];

pub fn cases() -> Vec<Case> {
    let kinds = [
        ("contiguous", Placement::dense(&[19, 67])),
        ("offset", Placement::dense(&[1031]).shifted(1)),
        ("strided", Placement::strided(&[517], &[3])),
        ("reversed", Placement::strided(&[1031], &[-1])),
        ("window", Placement::strided(&[19, 67], &[75, 1]).shifted(3)),
        ("rows_reversed", Placement::strided(&[19, 67], &[-67, 1])),
        ("strided_both_ways", Placement::strided(&[19, 35], &[150, -2])),
        ("transposed", Placement::ordered(&[67, 45], &[1, 0])),
        ("permuted", Placement::ordered(&[5, 35, 18], &[2, 0, 1])),
        ("broadcast_row", Placement::strided(&[19, 67], &[0, 1])),
        ("broadcast_column", Placement::strided(&[19, 67], &[1, 0])),
        ("broadcast_element", Placement::strided(&[19, 67], &[0, 0])),
        ("sliding_window", Placement::strided(&[131, 9], &[1, 1])),
        ("short_last_axis", Placement::strided(&[343, 3], &[4, 1])),
        ("unit_axes", Placement::strided(&[1, 37, 1, 5, 1], &[9, 7, -3, 1, 0])),
        ("zero_dimensional", Placement::dense(&[]).shifted(1)),
        ("many_axes", Placement::ordered(&[2, 3, 2, 2, 3, 2, 2, 2, 3], &[4, 0, 8, 2, 6, 1, 5, 3, 7])),
    ];
    let quick = ["offset", "window", "transposed", "broadcast_column", "zero_dimensional"];
    let mut cases = Vec::new();
    for (name, placement) in kinds {
        let case = Case::new(format!("views/{name}"), move |trial| {
            all_widths(trial, &placement)?;
            trial.check()?;
            alike(trial, &placement)
        });
        cases.push(case.quick_if(quick.contains(&name)));
    }
    cases.push(Case::new("views/empty", empty));
    cases.push(Case::new("views/transposed_copies", transposed_copies));
    cases.push(Case::new("views/outer_product", outer_product));
    cases.push(Case::new("views/complex_parts", complex_parts));
    cases
}

/// One kernel in which arrays of every width go from the placement to dense and back.
fn all_widths(trial: &mut Trial, placement: &Placement) -> Result<()> {
    let dense = Placement::dense(placement.shape());
    let condition = trial.input(DType::Bool, placement, Sample::Wide)?;
    for dtype in WIDTHS {
        let (x, y) = (trial.input(dtype, placement, Sample::Wide)?, trial.input(dtype, &dense, Sample::Wide)?);
        let chosen = trial.map(Op::Where, &[&condition, &x, &y])?;
        for (label, target) in
            [("dense", &dense), ("the view", if placement.is_writable() { placement } else { &dense })]
        {
            let out = trial.output(dtype, target)?;
            trial.on.map_into(Op::Add, &[(&chosen).into(), (&x).into()], None, &out)?;
            trial.expect(format!("{dtype} into {label}"), &out);
        }
    }
    Ok(())
}

/// A kernel of one dtype whose arrays all lie alike, which backends have their fastest paths for.
fn alike(trial: &mut Trial, placement: &Placement) -> Result<()> {
    let x = trial.input(DType::F32, placement, Sample::Moderate)?;
    let y = trial.input(DType::F32, placement, Sample::Moderate)?;
    let dense = Placement::dense(placement.shape());
    let out = trial.output(DType::F32, if placement.is_writable() { placement } else { &dense })?;
    let product = trial.map(Op::Multiply, &[&x, &y])?;
    trial.on.map_into(Op::Subtract, &[(&product).into(), (&x).into()], None, &out)?;
    trial.expect("x * y - x", &out).given([&x, &y]);
    Ok(())
}

/// Work on empty views touches nothing, and does not disturb the work beside it.
fn empty(trial: &mut Trial) -> Result<()> {
    for shape in [&[0][..], &[0, 5], &[5, 0], &[3, 0, 2], &[7]] {
        alike(trial, &Placement::dense(shape))?;
    }
    Ok(())
}

fn transposed_copies(trial: &mut Trial) -> Result<()> {
    for dtype in WIDTHS {
        for shape in [[8, 8], [32, 64], [33, 31], [130, 257], [3, 500]] {
            let source = trial.input(dtype, &Placement::ordered(&shape, &[1, 0]), Sample::Wide)?;
            let out = trial.output(dtype, &Placement::dense(&shape))?;
            trial.on.assign(&out, (&source).into())?;
            trial.expect(format!("{dtype} {shape:?}"), &out);
        }
    }
    Ok(())
}

/// Operands of different ranks and dtypes, which the recorder broadcasts and promotes.
fn outer_product(trial: &mut Trial) -> Result<()> {
    let column = trial.input(DType::I16, &Placement::dense(&[7, 23, 1]), Sample::Wide)?;
    let row = trial.input(DType::F32, &Placement::dense(&[41]), Sample::Moderate)?;
    let element = trial.input(DType::U8, &Placement::dense(&[]), Sample::Wide)?;
    let result = trial.map(Op::Add, &[&trial.map(Op::Multiply, &[&column, &row])?, &element])?;
    trial.expect("column * row + element", &result);
    Ok(())
}

/// Views whose dtype is not their base's.
fn complex_parts(trial: &mut Trial) -> Result<()> {
    let z = trial.input(DType::C64, &Placement::strided(&[11, 29], &[31, 1]), Sample::Moderate)?;
    let (re, im) = (z.real(), z.imag().expect("the array is complex"));
    trial.on.map_into(Op::Multiply, &[(&re).into(), (&im).into()], None, &im)?;
    let squares = trial.map(Op::Square, &[&z])?;
    trial.on.assign(&re, Input::Weak(Number::Float(0.5)))?;
    trial.expect("squares, between the writes", &squares);
    trial.expect("the array", &z);
    Ok(())
}
