//! What whole programs cost on `opencl0:0`, and how its failures reach them.

use ndfuse::{Array, Device, ErrorKind, Result, s};

use crate::support::{Rerun, apart, assert_refused, role};

fn opencl() -> Device {
    Device::open("opencl0:0").unwrap()
}

#[test]
fn misspelt_devices_show_the_right_form() {
    for text in ["opencl", "opencl0", "opencl0:", "opencl:0", "opencl0:0:0", "opencl-1:0", "opencl0:+0"] {
        assert_refused(text, "opencl<P>:<D>");
    }
    for text in ["cuda:0", "cuda-1", "cuda0:0", "cuda 0", "cuda99999999999999999999", "CUDA0", "gpu"] {
        assert_refused(text, "cuda<N>");
    }
}

#[test]
fn a_device_has_one_runtime_and_is_listed() {
    assert_eq!(Device::open("opencl00:000").unwrap(), opencl());
    assert!(ndfuse::devices().contains(&opencl().name().to_owned()));
    assert_refused("opencl99:0", "platform 99 is out of range");
    assert_refused("opencl0:99", "device 99 of OpenCL platform 0");
}

#[test]
fn the_log_names_each_device_once() {
    if role().is_some() {
        return ["cpu", "opencl0:0", "cpu"].into_iter().for_each(|name| _ = Device::open(name).unwrap());
    }
    let product = ndfuse_codegen::Driver::device(&ndfuse_opencl::OpenCl::open(0, 0).unwrap()).product.clone();
    let expected = format!("ndfuse: using cpu: the host's processor\nndfuse: using opencl0:0: {product}\n");
    assert_eq!(Rerun::new().with("NDFUSE_LOG", "info").run("logged"), expected);
    assert_eq!(Rerun::new().with("NDFUSE_LOG", "").run("silent"), "");
}

#[test]
fn the_cpu_loads_no_driver() {
    apart(
        |rerun| rerun,
        || {
            assert_eq!(
                Array::<f64>::ones(Device::open("cpu").unwrap(), [5000]).unwrap().sum(..).item().unwrap(),
                5000.0
            );
            let mapped = std::fs::read_to_string("/proc/self/maps").unwrap();
            assert!(!mapped.contains("libOpenCL") && !mapped.contains("libcuda"));
        },
    );
}

#[test]
fn a_long_float32_sum_is_exact() -> Result<()> {
    let ones = Array::<f32>::ones(opencl(), [20_000_000])?;
    assert_eq!(ones.sum(..).item()?, 2e7);
    assert_eq!(ones.cumsum(0).get([19_999_999])?, 2e7);
    Ok(())
}

#[test]
fn a_loop_compiles_once_and_moves_no_data() {
    let program = || -> Result<()> {
        let (device, mut counts) = (opencl(), Vec::new());
        let x = Array::from_vec(device, [20_000], vec![0.0f64; 20_000])?;
        for step in 1..12 {
            let window = || x.slice(s![step..19_000 - 100 * step]);
            window().assign(window() + step as f64)?;
            device.flush()?;
            counts.push((device.stats().compilations, device.stats().transfers));
        }
        assert!(counts.iter().all(|&count| count == (counts[0].0, 1)), "{counts:?}");
        assert_eq!(x.to_vec()?[..4], [0.0, 1.0, 3.0, 6.0]);
        assert_eq!((device.stats().transfers, device.stats().fallbacks), (2, 0));
        Ok(())
    };
    apart(|rerun| rerun, || program().unwrap());
}

#[test]
fn running_out_of_memory_is_an_error_that_passes() {
    let program = || -> Result<()> {
        let device = opencl();
        let filled = |megabytes: usize| {
            let array = Array::<u8>::ones(device, [megabytes << 20])?;
            array.set([0], 2).and_then(|()| device.flush()).and_then(|()| array.get([1])).map(|_| array)
        };
        let assert_exhausted = |megabytes, cause: &str| {
            let error = filled(megabytes).unwrap_err();
            assert!(error.kind() == ErrorKind::Memory && error.to_string().contains(cause), "{error}");
        };
        assert_exhausted(2000, "'opencl0:0' is out of memory (its largest buffer is");
        let held = [(); 5].map(|()| filled(190).unwrap());
        assert_exhausted(150, "bytes are in use");
        // The freed buffers are of no use for this size, so the pool has to let them go.
        drop(held);
        assert_eq!(filled(150)?.slice(s![..2]).to_vec()?, [2, 1]);
        Ok(())
    };
    apart(|rerun| rerun.with("POCL_MEMORY_LIMIT", "1"), || program().unwrap());
}

#[test]
fn a_forked_child_gets_an_error_and_the_parent_goes_on() {
    apart(
        |rerun| rerun,
        || {
            let x = Array::<f32>::ones(opencl(), [1 << 20]).unwrap();
            opencl().flush().unwrap();
            let (total, mut status) = (|| x.sum(..).item(), -1);
            // SAFETY: no other thread holds a lock of ours, and the child leaves by `_exit`.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    let refused = total().is_err_and(|error| error.to_string().contains("forked"));
                    libc::_exit(i32::from(!refused));
                }
                libc::waitpid(child, &mut status, 0);
            }
            assert_eq!((status, total().unwrap()), (0, 1048576.0));
        },
    );
}
