//! OpenCL installations that cannot be used.

use crate::support::{Rerun, apart, assert_refused};

fn assert_none_listed() {
    assert!(!ndfuse::devices().iter().any(|device| device.starts_with("opencl")));
}

#[test]
fn no_library() {
    apart(
        |rerun| rerun.without(&["libOpenCL.so.1"]),
        || {
            assert_refused("opencl0:0", "no OpenCL driver is installed: the OpenCL library could not be loaded");
            assert_none_listed();
        },
    );
}

#[test]
fn no_platform() {
    let prepare = |rerun: Rerun| {
        let empty = rerun.path("");
        rerun.with("OCL_ICD_VENDORS", empty)
    };
    apart(prepare, || {
        assert_refused("opencl0:0", "no OpenCL driver is installed: the OpenCL library finds no platform");
        assert_none_listed();
    });
}

#[test]
fn devices_that_fall_short() {
    apart(
        |rerun| rerun.with_fake("opencl.c", "libOpenCL.so.1", &[]),
        || {
            assert_refused("opencl0:0", "too old: it offers OpenCL 1.1");
            assert_refused("opencl0:1", "has no float64");
            assert_refused("opencl0:2", "failed to start the device: DLOPEN_FUNCTION_NOT_AVAILABLE");
            assert_refused("opencl0:3", "is out of range: found 3");
            assert!(!ndfuse::devices().iter().any(|device| device == "opencl0:0" || device == "opencl0:1"));
        },
    );
}
