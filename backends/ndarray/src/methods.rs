//! The extension methods, by the textbook algorithms. All arithmetic is in complex128.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use ndfuse_core::bytecode::Method;
use ndfuse_core::{DType, Flags, Result};
use ndfuse_types::element::Complex;

use crate::dense::Dense;
use crate::map::cast;

type Number = Complex<f64>;

const NAN: Number = Complex::new(f64::NAN, f64::NAN);

/// The result has this shape, and is yet to be cast to the output's type.
pub fn run(method: Method, mut inputs: Vec<Dense>, shape: &[usize]) -> Result<Dense> {
    let length = shape.last().copied().unwrap_or(1);
    match method {
        Method::Sort | Method::ArgSort => sort(&inputs[0], length, method == Method::ArgSort),
        Method::SearchSorted { right } => {
            let (sorted, keys) = (&inputs[0], &inputs[1]);
            let (positions, mut out) = (Vec::from_iter(0..sorted.count()), Dense::zeros(DType::I64, keys.count())?);
            for (key, answer) in out.elements_mut::<i64>().iter_mut().enumerate() {
                let precedes = |order: Ordering| order.is_lt() || (right && order.is_eq());
                *answer = positions.partition_point(|&at| precedes(compare((sorted, at), (keys, key)))) as i64;
            }
            Ok(out)
        }
        Method::Fft { inverse } => in_blocks(inputs.remove(0), length, |_, signal| {
            let spectrum = transform(signal, if inverse { TAU } else { -TAU });
            signal.copy_from_slice(&spectrum);
        }),
        Method::Solve => {
            let (side, mut matrices) = (shape[shape.len() - 2], widen(inputs.remove(0))?);
            in_blocks(inputs.remove(0), side * length, |number, sides| {
                solve(&mut matrices.elements_mut()[number * side * side..][..side * side], sides, side);
            })
        }
        Method::Cholesky => in_blocks(inputs.remove(0), length * length, |_, matrix| cholesky(matrix, length)),
    }
}

fn widen(values: Dense) -> Result<Dense> {
    cast(values, DType::C128, &mut Flags::default())
}

fn in_blocks(values: Dense, length: usize, mut work: impl FnMut(usize, &mut [Number])) -> Result<Dense> {
    let mut values = widen(values)?;
    values.elements_mut().chunks_mut(length).enumerate().for_each(|(number, block)| work(number, block));
    Ok(values)
}

fn compare((left, at): (&Dense, usize), (right, other): (&Dense, usize)) -> Ordering {
    match (left.scalar(at).number(), right.scalar(other).number()) {
        (ndfuse_core::Number::Int(x), ndfuse_core::Number::Int(y)) => x.cmp(&y),
        (x, y) => {
            let (x, y, part) = (x.parts(), y.parts(), |x: f64, y| x.partial_cmp(&y).unwrap_or(Ordering::Equal));
            let nans = (x.0.is_nan(), x.1.is_nan()).cmp(&(y.0.is_nan(), y.1.is_nan()));
            nans.then(part(x.0, y.0)).then(part(x.1, y.1))
        }
    }
}

fn sort(values: &Dense, length: usize, positions: bool) -> Result<Dense> {
    let mut out = Dense::zeros(if positions { DType::I64 } else { values.dtype }, values.count())?;
    for row in (0..values.count()).step_by(length) {
        let mut order = Vec::from_iter(0..length);
        order.sort_by(|x, y| compare((values, row + x), (values, row + y)));
        for (at, position) in (row..).zip(order) {
            if positions {
                out.elements_mut()[at] = position as i64;
            } else {
                out.copy_element(at, values, row + position);
            }
        }
    }
    Ok(out)
}

/// Splits the signal by its length's least factor.
fn transform(signal: &[Number], turn: f64) -> Vec<Number> {
    let length = signal.len();
    let Some(factor) = (2..=length).find(|&factor| length.is_multiple_of(factor)) else { return signal.to_vec() };
    let part = |first: usize| transform(&Vec::from_iter(signal[first..].iter().step_by(factor).copied()), turn);
    let parts: Vec<Vec<Number>> = (0..factor).map(part).collect();
    let roots: Vec<Number> = (0..length).map(|power| Complex::cis(turn * power as f64 / length as f64)).collect();
    let term = |k: usize, first: usize| parts[first][k % (length / factor)] * roots[first * k % length];
    (0..length).map(|k| (0..factor).map(|first| term(k, first)).sum()).collect()
}

fn divide(x: Number, y: Number) -> Number {
    let scale = y.l1_norm();
    x.unscale(scale) / y.unscale(scale)
}

/// Gaussian elimination with partial pivoting.
fn solve(a: &mut [Number], b: &mut [Number], side: usize) {
    let columns = b.len() / side;
    for step in 0..side {
        let size = |row: usize| a[row * side + step].l1_norm();
        let best = (step..side).fold(step, |best, row| if size(row) > size(best) { row } else { best });
        if size(best) == 0.0 {
            return b.fill(NAN);
        }
        (0..side).for_each(|column| a.swap(step * side + column, best * side + column));
        (0..columns).for_each(|column| b.swap(step * columns + column, best * columns + column));
        for row in step + 1..side {
            let factor = divide(a[row * side + step], a[step * side + step]);
            (step..side).for_each(|column| a[row * side + column] -= factor * a[step * side + column]);
            (0..columns).for_each(|column| b[row * columns + column] -= factor * b[step * columns + column]);
        }
    }
    for at in (0..b.len()).rev() {
        let (row, column) = (at / columns, at % columns);
        let known: Number = (row + 1..side).map(|later| a[row * side + later] * b[later * columns + column]).sum();
        b[at] = divide(b[at] - known, a[row * side + row]);
    }
}

fn cholesky(a: &mut [Number], side: usize) {
    for at in 0..a.len() {
        let (row, column) = (at / side, at % side);
        let known = (0..column).map(|earlier| a[row * side + earlier] * a[column * side + earlier].conj());
        let rest = a[at] - known.sum::<Number>();
        a[at] = match column.cmp(&row) {
            Ordering::Less => rest / a[column * side + column].re,
            Ordering::Equal if rest.re > 0.0 => rest.re.sqrt().into(),
            Ordering::Equal => return a.fill(NAN),
            Ordering::Greater => Complex::ZERO,
        };
    }
}
