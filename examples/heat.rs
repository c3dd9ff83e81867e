//! Heat spreads over a square plate from one hot edge: `cargo run --release --example heat [SIDE [STEPS]]`.

use ndfuse::{Array, Device, Result, s};

fn main() -> Result<()> {
    let argument = |at, default| std::env::args().nth(at).map_or(default, |text| text.parse().expect("a number"));
    let (side, steps): (usize, usize) = (argument(1, 1000), argument(2, 200));
    let device = Device::from_env()?;
    let plate = Array::<f64>::zeros(device, [side, side])?;
    plate.slice(s![0]).fill(100.0)?;

    for _ in 0..steps {
        let neighbours = plate.slice(s![..-2, 1..-1])
            + plate.slice(s![2.., 1..-1])
            + plate.slice(s![1..-1, ..-2])
            + plate.slice(s![1..-1, 2..]);
        plate.slice(s![1..-1, 1..-1]).assign(0.25 * neighbours)?;
    }

    println!("mean temperature after {steps} steps: {:.4}", plate.mean(..).item()?);
    println!("down the middle: {:.2}", plate.slice(s![..30;5, side / 2]).into_array()?);
    let stats = device.stats();
    println!("{device} ran {} kernels in {} MB", stats.kernels, stats.peak_bytes / 1_000_000);
    Ok(())
}
