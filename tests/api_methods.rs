//! Positions, masks, sorting, transforms, linear systems and random numbers in the Rust API.

use ndfuse::{Array, Complex, Device, ErrorKind, Random, Result, s};

fn on_each_device(test: impl Fn(Device, &Random) -> Result<()>) -> Result<()> {
    let run = |device| test(device, &Random::new(device, 1));
    ["cpu", "ndarray"].into_iter().try_for_each(|name| run(Device::open(name)?))
}

#[test]
fn a_mask_picks_in_row_major_order() -> Result<()> {
    on_each_device(|device, random| {
        let a = random.integers([90, 70], -50, 50).transpose().into_array()?;
        let positive: Vec<i32> = a.to_vec()?.into_iter().filter(|&value| value > 0).collect();
        assert_eq!(a.extract(a.greater(0)).to_vec()?, positive);
        assert_eq!(a.extract(a.greater(50)).into_array()?.shape(), [0]);
        assert_eq!(a.slice(s![..0]).extract(Array::ones(device, [90])?).into_array()?.shape(), [0]);
        let last_column = Array::arange(device, 0, 90, 1)?.equal(89);
        assert_eq!(a.extract(last_column).to_vec()?, a.slice(s![.., -1]).to_vec()?);
        assert_eq!(a.extract(Array::ones(device, [3])?).to_vec().unwrap_err().kind(), ErrorKind::Value);
        Ok(())
    })
}

#[test]
fn scatters_check_every_position_before_they_write() -> Result<()> {
    on_each_device(|device, random| {
        let (bins, counts) = (random.integers([5000], 0u8, 9).into_array()?, Array::<u64>::zeros(device, [10])?);
        counts.add_at(&bins, 1)?;
        let mut expected = [0; 10];
        bins.to_vec()?.into_iter().for_each(|bin| expected[usize::from(bin)] += 1);
        assert_eq!(counts.to_vec()?, expected);

        let error = counts.put(&bins + 1, 0).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Index, line!() - 1));
        assert_eq!(counts.to_vec()?, expected);
        counts.put(Array::arange(device, -1, -11, -1)?, &counts)?;
        expected.reverse();
        assert_eq!(counts.to_vec()?, expected);
        Ok(())
    })
}

#[test]
fn sorting_and_transforms_follow_any_axis() -> Result<()> {
    on_each_device(|_, random| {
        let a = random.normal([5, 31, 40], 0.0f64, 1.0).into_array()?;
        let mut lane = a.slice(s![3, .., 7]).to_vec()?;
        let order = a.argsort(1).slice(s![3, .., 7]).to_vec()?;
        let by_order: Vec<f64> = order.iter().map(|&at| lane[at as usize]).collect();
        lane.sort_by(f64::total_cmp);
        assert_eq!((a.sort(-2).slice(s![3, .., 7]).to_vec()?, by_order), (lane.clone(), lane));

        assert!((a.fft(1).real().slice(s![.., 0]) - a.sum(1)).abs().max(..).item()? < 1e-12);
        assert!((a.fft(0).ifft(0) - a.cast::<Complex<f64>>()).abs().max(..).item()? < 1e-12);
        assert_eq!(a.sort(3).to_vec().unwrap_err().kind(), ErrorKind::Index);
        assert_eq!(a.sum(..).fft(-1).to_vec().unwrap_err().kind(), ErrorKind::Index);
        Ok(())
    })
}

#[test]
fn stacks_of_linear_systems() -> Result<()> {
    on_each_device(|device, random| {
        let a = random.normal([4, 6, 9], 0.0f64, 1.0).into_array()?;
        let square = a.matmul(a.permute([0, 2, 1])).into_array()?;
        let (vector, lower) = (Array::arange(device, 0.0, 6.0, 1.0)?, square.cholesky().into_array()?);
        let differences = [
            lower.matmul(lower.permute([0, 2, 1])) - &square,
            square.matmul(square.solve(&a)) - &a,
            square.inv().matmul(&vector) - square.solve(&vector),
        ];
        for difference in differences {
            assert!(difference.abs().max(..).item()? < 1e-9);
        }
        assert!(Array::<f32>::zeros(device, [2, 2])?.inv().isnan().all(..).item()?);
        assert!(a.inv().to_vec().unwrap_err().to_string().contains("square matrices"));
        Ok(())
    })
}

#[test]
fn threads_share_a_generator_and_never_a_draw() -> Result<()> {
    on_each_device(|device, random| {
        let draw = |random: &Random| random.integers([5000], 0, u64::MAX);
        let drawn =
            std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(|| draw(random))).map(|t| t.join().unwrap()));
        let again = Random::new(device, 1);
        let [mut drawn, mut expected] =
            [drawn, [(); 3].map(|()| draw(&again))].map(|all| all.map(|one| one.to_vec().unwrap()));
        drawn.sort();
        expected.sort();
        assert!(drawn == expected && drawn[0] != drawn[1]);

        let lows = Array::from_vec(device, [2], vec![0.0, 10.0])?;
        assert_eq!(random.uniform([500, 2], &lows, &lows + 1.0).min(0).floor().to_vec()?, [0.0, 10.0]);
        let error = random.normal([2], 0.0f32, -1.0).to_vec().unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Value, line!() - 1));
        Ok(())
    })
}
