//! Launches of any size.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;

use ndfuse_codegen::custom::{CustomDriver, Language, LaunchSize};
use ndfuse_core::{Error, Result};

use super::{Cuda, Function, Memory};
use crate::api::check;
use crate::sys::{self, CUfunction_attribute, CUresult};

// These hold for every compute capability that NVRTC supports. The limits of the first axis are checked elsewhere.
const MOST_GROUPS_ACROSS: usize = 65535;
const MOST_THREADS_DEEP: usize = 64;

impl CustomDriver for Cuda {
    const LANGUAGE: Language = Language::Cuda;

    unsafe fn launch_sized(
        &self,
        function: &Function,
        size: LaunchSize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        self.allow(function, size)?;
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

impl Cuda {
    /// Readies a function for a launch of this size, or says which limit that passes: the driver would not.
    fn allow(&self, function: &Function, LaunchSize { groups, threads, shared_bytes }: LaunchSize) -> Result<()> {
        let refuse = |limit: String| Err(Error::Value(format!("on '{}', {limit}", self.device.name)));
        if groups[1].max(groups[2]) > MOST_GROUPS_ACROSS {
            return refuse(format!(
                "a grid's second and third axes have at most {MOST_GROUPS_ACROSS} blocks: {groups:?}"
            ));
        }
        if threads[2] > MOST_THREADS_DEEP {
            return refuse(format!("a block's third axis has at most {MOST_THREADS_DEEP} threads: {threads:?}"));
        }
        if shared_bytes == 0 {
            return Ok(());
        }
        // Unless it asks, a kernel gets no more than 48 KiB, its static arrays included.
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let bytes = c_int::try_from(shared_bytes).unwrap_or(c_int::MAX);
        // SAFETY: the function is loaded, and the driver checks the number.
        match self.context.enter(|| unsafe { sys::cuFuncSetAttribute(function.handle, attribute, bytes) })? {
            CUresult::CUDA_ERROR_INVALID_VALUE => {
                refuse(format!("a block cannot have {shared_bytes} bytes of shared memory"))
            }
            status => check(status, "reserve shared memory"),
        }
    }
}
