//! Sharing memory with other code.

use std::ffi::c_void;
use std::sync::Arc;

use ndfuse::sharing::raw::{self, Foreign};

use crate::boundary::call;
use crate::codes;
use crate::failure::Status;
use crate::handles::{ArrayHandle, RuntimeHandle};
use crate::pointers::{List, Out};
use crate::release::{self, Keeper};

#[unsafe(no_mangle)]
unsafe extern "C" fn ndf_wrap_device(
    runtime: RuntimeHandle,
    dtype: i32,
    ndim: i32,
    shape: List<i64>,
    byte_strides: List<i64>,
    pointer: *mut c_void,
    offset: usize,
    flags: u32,
    release: Option<release::Function>,
    context: *mut c_void,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_wrap_device", |call| {
        let keeper = Arc::new(Keeper::default());
        result.create(|| {
            let (runtime, [writable]) = (runtime.get()?, codes::flags(flags, [codes::WRITABLE])?);
            let strides = (!byte_strides.is_null()).then(|| byte_strides.items("byte_strides", ndim)).transpose()?;
            let layout = ndfuse_sharing::from_bytes(codes::dtype(dtype)?, shape.items("shape", ndim)?, strides)?;
            let foreign = Foreign { pointer: pointer.expose_provenance(), offset, layout, writable, queue: 0 };
            // SAFETY: the caller gives this memory, on these terms, until the release.
            Ok(unsafe { foreign.wrap(runtime, runtime.recorder(call), Box::new(keeper.clone())) }?)
        })?;
        release.inspect(|&release| keeper.arm(release, context));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_opencl_queue(runtime: RuntimeHandle, queue: Out<*mut c_void>) -> Status {
    call("ndf_opencl_queue", |_| {
        queue.store("queue", || Ok(std::ptr::with_exposed_provenance_mut(raw::opencl_queue(runtime.get()?)?)))
    })
}
