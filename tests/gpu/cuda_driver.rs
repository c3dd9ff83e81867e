//! The CUDA backend's own calls, on a fake driver with the real NVRTC.

use ndfuse::{Array, Device, ErrorKind};

use crate::support::{Rerun, apart, assert_refused, assert_strided_products, role};

fn with_driver(rerun: Rerun, flags: &[&str]) -> Rerun {
    rerun.with_cuda("libcuda.so.1", flags)
}

fn assert_no_cuda(cause: &str) {
    ["cuda", "cuda0"].into_iter().for_each(|device| assert_refused(device, cause));
    assert!(!ndfuse::devices().iter().any(|device| device.starts_with("cuda")));
}

#[test]
fn no_driver() {
    apart(|rerun| rerun.without(&["libcuda.so.1"]), || assert_no_cuda("no NVIDIA driver is installed"));
}

#[test]
fn an_old_driver() {
    apart(|rerun| with_driver(rerun, &["-DVERSION=11080"]), || assert_no_cuda("too old: it offers CUDA 11.8"));
}

#[test]
fn a_driver_that_lacks_a_function() {
    apart(|rerun| with_driver(rerun, &["-DWITHOUT_LAUNCH"]), || assert_no_cuda("it lacks cuLaunchKernel"));
}

#[test]
fn a_driver_with_no_gpu() {
    apart(|rerun| with_driver(rerun, &["-DINIT_STATUS=100"]), || assert_no_cuda("finds no GPU"));
}

#[test]
fn a_toolkits_stub_does_not_hide_the_driver() {
    let with_stub = |rerun: Rerun| with_driver(rerun.with_cuda("libcuda.so", &["-DINIT_STATUS=34"]), &[]);
    apart(with_stub, || assert!(ndfuse::devices().contains(&"cuda1".into())));
}

#[test]
fn a_gpu_too_old_for_the_compiler() {
    apart(
        |rerun| with_driver(rerun, &["-DMAJOR=3"]),
        || assert_refused("cuda1", "capability 3.1, is too old for NVRTC"),
    );
}

#[test]
fn no_compiler() {
    let prepare = |rerun| with_driver(rerun, &[]).without(&["libnvrtc.so.12"]).with("NDFUSE_NVIDIA_WHEELS", "");
    // A toolkit in its usual place is found whatever the environment says.
    apart(prepare, || match std::fs::exists("/usr/local/cuda/lib64/libnvrtc.so.12").unwrap() {
        true => assert!(Device::open("cuda1").is_ok()),
        false => assert_refused("cuda1", "pip install 'ndfuse[cuda]'"),
    });
}

#[test]
fn a_driver_for_cuda_13_gets_its_own_compiler() {
    apart(
        |rerun| with_driver(rerun, &["-DVERSION=13000"]),
        || {
            assert_eq!(saxpy_from_another_thread(), 11.5);
            assert!(std::fs::read_to_string("/proc/self/maps").unwrap().contains("libnvrtc.so.13"));
        },
    );
}

#[test]
fn cuda_is_the_first_device_that_starts() {
    apart(
        |rerun| with_driver(rerun, &[]),
        || {
            assert_refused("cuda0", "CUDA_ERROR_DEVICE_UNAVAILABLE");
            assert_refused("cuda2", "device 2 is out of range: found 2");
            let first = Device::open("cuda").unwrap();
            assert_eq!((first.name(), first), ("cuda1", Device::open("cuda1").unwrap()));
            assert_eq!(ndfuse::runtime::opened().len(), 1);
        },
    );
}

/// Returns the last result, which is 11.5 if the kernel has run.
fn saxpy_from_another_thread() -> f32 {
    let device = Device::open("cuda").unwrap();
    let [x, y] = [7.0f32, 1.0].map(|value| Array::from_vec(device, [5000], vec![value; 5000]).unwrap());
    std::thread::spawn(move || y.assign(&x * 1.5 + &y).and_then(|()| y.get([4999]))).join().unwrap().unwrap()
}

#[test]
fn a_known_gpu_gets_machine_code_from_the_compiler_or_the_cache() {
    if role().is_some() {
        saxpy_from_another_thread();
        return;
    }
    let rerun = with_driver(Rerun::new(), &["-DMINOR=0", "-DLOGS"]);
    for role in ["compiled", "cached"] {
        assert_eq!(rerun.run(role), "load cubin\nlaunch 3x1x1 of 256x1x1 with 0\n");
        assert_eq!(std::fs::read_dir(rerun.path("cache")).unwrap().count(), 1);
    }
}

#[test]
fn a_newer_gpu_gets_ptx_with_vector_moves_and_no_contraction() {
    if role().is_some() {
        return assert_eq!(saxpy_from_another_thread(), 11.5);
    }
    let log = with_driver(Rerun::new(), &["-DMAJOR=99", "-DLOGS"]).run("compiled");
    assert!(log.starts_with("load ptx\n") && log.ends_with("of 256x1x1 with 0\n"), "{log}");
    let has = |start: &str, part: &str| log.lines().any(|line| line.trim().starts_with(start) && line.contains(part));
    assert!(
        has("ld.global", ".v4.") && has("st.global", ".v4.") && has("mul.rn.f32", "") && has("add.rn.f32", ""),
        "{log}"
    );
    assert!(!log.contains("fma.") && !log.contains(".ftz") && !log.contains(".local"), "{log}");
}

#[test]
fn a_full_device_is_a_memory_error_until_the_pool_has_room() {
    apart(
        |rerun| with_driver(rerun, &[]),
        || {
            let device = Device::open("cuda").unwrap();
            let resident = |megabytes: usize| {
                let array = Array::from_vec(device, [megabytes << 18], vec![1f32; megabytes << 18])?;
                array.assign(&array * 2.0).and_then(|()| device.flush()).map(|()| array)
            };
            let held = resident(6).unwrap();
            let error = resident(3).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Memory && error.to_string().contains("the GPU is out of memory"),
                "{error}"
            );
            drop(held);
            assert!(resident(3).is_ok());
        },
    );
}

#[test]
fn idle_buffers_make_way_for_scratch_memory_and_that_for_arrays() {
    let program = || -> ndfuse::Result<()> {
        let device = Device::open("cuda")?;
        let resident = |kibibytes: usize| {
            let array = Array::from_vec(device, [kibibytes << 8], vec![1f32; kibibytes << 8])?;
            array.assign(&array * 2.0).and_then(|()| device.flush()).map(|()| array)
        };
        // The device has 8 MiB. The idle buffers leave room for the sorted array, but not for the sort's scratch.
        let values = resident(1024)?;
        drop((0..14).map(|_| resident(400)).collect::<ndfuse::Result<Vec<_>>>()?);
        let sorted = values.sort(0).into_array()?;
        device.flush()?;
        sorted.get([0])?;
        drop((values, sorted));
        resident(8192).map(drop)
    };
    // Only the allocations matter, and such a sort would be slow to interpret.
    apart(|rerun| with_driver(rerun, &["-DMINOR=0"]), || program().unwrap());
}

#[test]
fn products_go_to_the_cublas_in_an_added_folder() {
    let Some(packages) = role() else {
        // It has no run path by which to find the library beside it that it needs.
        let [cublas, companion] = ["", "Lt"].map(|name| format!("site/nvidia/cublas/lib/libcublas{name}.so.12"));
        let rerun =
            with_driver(Rerun::new(), &[]).with_fake("cublas.c", &companion, &["-Wl,-soname,libcublasLt.so.12"]);
        let needed = rerun.path(&companion);
        let rerun = rerun.with_fake("cublas.c", &cublas, &["-Wl,--no-as-needed", needed.to_str().unwrap()]);
        // The real cuBLAS, if its wheel lies beside NVRTC's, would be found first.
        let named = std::env::var_os("NDFUSE_NVIDIA_WHEELS").unwrap_or_default();
        let folders =
            std::env::join_paths([rerun.path("site")].into_iter().chain(std::env::split_paths(&named))).unwrap();
        let rerun = rerun.with("NDFUSE_NVIDIA_WHEELS", "");
        return assert_eq!(rerun.run(folders.to_str().unwrap()), "");
    };
    std::env::split_paths(&packages).for_each(ndfuse::runtime::add_package_folder);
    assert_strided_products(ndfuse::runtime::open("cuda").unwrap());
}
