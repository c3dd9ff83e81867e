//! Launches of any size.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys;
use ndfuse_codegen::custom::{CustomDriver, Language, LaunchSize};
use ndfuse_core::Result;

use super::{Cuda, Function, Memory};

impl CustomDriver for Cuda {
    const LANGUAGE: Language = Language::Cuda;

    unsafe fn launch_sized(
        &self,
        function: &Function,
        size: LaunchSize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        let addresses = arrays.iter().map(|memory| (&raw const memory.address).cast::<c_void>());
        let words = (!words.is_empty()).then_some(words.as_ptr().cast());
        let mut parameters: Vec<*mut c_void> = addresses.chain(words).map(<*const c_void>::cast_mut).collect();
        // The driver refuses a number that has saturated.
        let narrow = |count: usize| c_uint::try_from(count).unwrap_or(c_uint::MAX);
        let ([x, y, z], [width, height, depth]) = (size.groups.map(narrow), size.threads.map(narrow));
        let (handle, shared, stream) = (function.handle, narrow(size.shared_bytes), null_mut());
        // SAFETY: the caller vouches for the parameters, which the driver only reads, and copies before it returns.
        self.context.call("launch a kernel", || unsafe {
            sys::cuLaunchKernel(
                handle,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared,
                stream,
                parameters.as_mut_ptr(),
                null_mut(),
            )
        })
    }
}
