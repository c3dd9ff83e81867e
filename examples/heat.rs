//! Heat spreads over a square plate from one hot edge: `cargo run --release --example heat`.

use ndfuse::{Array, Device, Result, s};

const SIDE: usize = 1000;
const STEPS: usize = 200;

fn main() -> Result<()> {
    let device = Device::from_env()?;
    let plate = Array::<f64>::zeros(device, [SIDE, SIDE])?;
    plate.slice(s![0]).fill(100.0)?;

    for _ in 0..STEPS {
        let neighbours = plate.slice(s![..-2, 1..-1])
            + plate.slice(s![2.., 1..-1])
            + plate.slice(s![1..-1, ..-2])
            + plate.slice(s![1..-1, 2..]);
        plate.slice(s![1..-1, 1..-1]).assign(0.25 * neighbours)?;
    }

    println!("mean temperature after {STEPS} steps: {:.4}", plate.mean(..).item()?);
    println!("down the middle: {:.2}", plate.slice(s![..30;5, SIDE / 2]).into_array()?);
    let stats = device.stats();
    println!("{device} ran {} kernels in {} MB", stats.kernels, stats.peak_bytes / 1_000_000);
    Ok(())
}
