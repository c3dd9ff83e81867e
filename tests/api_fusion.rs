//! What the Rust API costs in kernels and memory. The counts belong to the process, so this is its only test.

use ndfuse::{Array, Device, Result, s};

const LENGTH: usize = 100_000;

/// The kernels that `work` runs, and the buffers that it takes.
fn cost(device: Device, work: impl FnOnce() -> Result<()>) -> Result<(u64, u64)> {
    device.flush()?;
    let before = device.stats();
    work()?;
    device.flush()?;
    let after = device.stats();
    Ok((after.kernels - before.kernels, after.allocations - before.allocations))
}

#[test]
fn an_expression_is_one_kernel_with_no_arrays_in_between() -> Result<()> {
    let cpu = Device::open("cpu")?;
    let x = Array::from_vec(cpu, [LENGTH], vec![3.0f64; LENGTH])?;
    let mut y = Array::from_vec(cpu, [LENGTH], vec![4.0; LENGTH])?;

    let read = || (2.0 * (&x * &x + &y * &y).sqrt() - 1.0).to_vec().map(|found| assert_eq!(found, vec![9.0; LENGTH]));
    assert_eq!(cost(cpu, read)?, (1, 0));

    let count = || (x.sin().exp() * &y).greater(0.0).sum(..).item().map(|found| assert_eq!(found, LENGTH as i64));
    assert_eq!(cost(cpu, count)?, (1, 1));

    let traced = || x.mapv(|x| (x * x + 16.0).sqrt() * x).max(..).item().map(|found| assert_eq!(found, 15.0));
    assert_eq!(cost(cpu, traced)?, (1, 1));

    let around = || (x.roll(1, 0) + x.roll(-1, 0) - &y).max(..).item().map(|found| assert_eq!(found, 2.0));
    assert_eq!(cost(cpu, around)?, (1, 1));

    let shift = || x.slice(s![1..]).assign(y.slice(s![..-1]) / y.slice(s![1..]) + 1.0);
    assert_eq!(cost(cpu, shift)?, (1, 0));

    let update = || {
        y += 0.5 * &x;
        y *= &x - 4.0;
        Ok(())
    };
    assert_eq!(cost(cpu, update)?, (1, 0));
    assert_eq!(y.slice(s![..2]).to_vec()?, [-5.5, -10.0]);
    Ok(())
}
