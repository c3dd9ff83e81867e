//! The composed operations and `mapv` from Rust: their values against plain loops, their errors, and what they store.

use ndfuse::ndarray::{self, Array2, Axis};
use ndfuse::{Array, Device, ErrorKind, Expr, Pad, Result, concatenate, einsum, f16, stack};

/// Above the eager threshold, so that operations are queued and fused.
const SHAPE: [usize; 2] = [150, 130];

fn grid(device: Device) -> Result<(Array<f64>, Array2<f64>)> {
    let host = Array2::from_shape_fn(SHAPE, |(i, j)| ((i * 31 + j * 17) % 23) as f64 - 11.0);
    Ok((Array::from_ndarray(device, &host)?, host))
}

#[track_caller]
fn assert_holds(got: Expr<f64>, want: Array2<f64>) {
    assert_eq!(got.to_ndarray().unwrap(), want.into_dyn());
}

#[test]
fn values_are_those_of_plain_loops() -> Result<()> {
    let [rows, columns] = SHAPE;
    for device in ["cpu", "ndarray"] {
        let (a, host) = grid(Device::open(device)?)?;
        let moved = Array2::from_shape_fn(SHAPE, |(i, j)| host[[(i + 3) % rows, (j + columns - 1) % columns]]);
        assert_holds(a.roll(-3, 0).roll(1, -1), moved);
        let nearest = |(i, j): (usize, usize)| host[[i.clamp(2, rows + 1) - 2, j.min(columns - 1)]];
        assert_holds(a.pad([[2, 1], [0, 3]], Pad::Edge), Array2::from_shape_fn([rows + 3, columns + 3], nearest));
        assert_holds(concatenate(1, [&a + 1.0, a.flip(0)]), {
            ndarray::concatenate![Axis(1), &host + 1.0, host.slice(ndarray::s![..;-1, ..])]
        });
        assert_holds(einsum("ij,kj->ki", [&a, &a]), host.dot(&host.t()));
        assert_holds(a.clip(-2.0, 5.0), host.mapv(|x| x.clamp(-2.0, 5.0)));
        assert_holds(a.mapv(|x| x.less(0.0).select(-x, 2.0 * x + 1.0)), {
            host.mapv(|x| if x < 0.0 { -x } else { 2.0 * x + 1.0 })
        });
        assert!(a.transpose().iter()?.eq(host.t().iter().copied()));
        let sums = a.axis_iter(-1)?.rev().map(|column| column.sum(..).item().unwrap());
        assert!(sums.eq(host.columns().into_iter().map(|column| column.sum()).rev()));
    }
    Ok(())
}

#[test]
fn einsum_takes_empty_axes_and_float16() -> Result<()> {
    let device = Device::open("cpu")?;
    let (none, row) = (Array::<f32>::ones(device, [2, 0])?, Array::<f32>::ones(device, [1, 1])?);
    assert_eq!(einsum("ij,kj", [&none, &none]).to_vec()?, [0.0; 4]);
    assert_eq!(einsum("ij,ij->ji", [&none, &row]).into_array()?.shape(), [0, 2]);
    // In float16 itself, the sum would stop growing at 2048.
    let ones = Array::<f16>::ones(device, [3000])?;
    assert_eq!(einsum("i,i", [&ones, &ones]).item()?, f16::from_f32(3000.0));
    Ok(())
}

#[test]
fn mapv_gives_a_new_array_and_passes_errors_on() -> Result<()> {
    let a = Array::from_vec(Device::open("cpu")?, [2], vec![1, 2])?;
    a.mapv(|x| x).fill(0)?;
    assert_eq!(a.to_vec()?, [1, 2]);
    assert_eq!(a.mapv(|x| x.power(-1) + 1).to_vec().unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(a.reshape([3]).mapv(|x| x + 1).to_vec().unwrap_err().kind(), ErrorKind::Value);
    Ok(())
}

#[test]
fn an_error_names_its_cause_and_its_line() -> Result<()> {
    let (a, _) = grid(Device::open("cpu")?)?;
    let cases = [
        (line!(), concatenate(0, Vec::<Expr<f64>>::new()), "at least one array"),
        (line!(), stack(0, [a.copy(), a.transpose()]), "array 1 (130,150)"),
        (line!(), a.pad([[1, 1]], Pad::Wrap), "each of 2 axes"),
        (line!(), einsum("ij,jk->il", [&a, &a]), "must be an operand's"),
        (line!(), a.gradient(1.0, 0, 3), "1 or 2"),
        (line!(), a.tile([usize::MAX]), "too big"),
    ];
    for (line, failed, words) in cases {
        let text = failed.to_vec().unwrap_err().to_string();
        assert!(text.contains(words) && text.contains(&format!("api_composed.rs:{line}")), "{text}");
    }
    Ok(())
}
