//! Matrix products in cuBLAS, where it is installed. Its default math mode keeps float32's full precision.

use std::ffi::{c_int, c_longlong, c_void};
use std::sync::Arc;

use ndfuse_codegen::{Gemm, Matrices};
use ndfuse_core::{DType, Number, Result, Scalar};
use ndfuse_os::library::Library;

use crate::context::Context;
use crate::driver::Memory;
use crate::libraries::{CUBLAS, candidates};
use crate::sys::CUdeviceptr;

type Handle = *mut c_void;

/// `cublas?gemmStridedBatched`. Each matrix is an address, a pitch and a stride.
#[rustfmt::skip]
type StridedBatched = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const Factor, CUdeviceptr, c_int, c_longlong, CUdeviceptr, c_int, c_longlong,
    *const Factor, CUdeviceptr, c_int, c_longlong,
    c_int,
) -> c_int;

/// A scalar of any of the four types, aligned as the widest needs.
#[repr(C, align(16))]
struct Factor([u8; 16]);

/// The letter that stands for a type in the names of functions.
pub(crate) fn letter_of(dtype: DType) -> Option<char> {
    match dtype {
        DType::F32 => Some('S'),
        DType::F64 => Some('D'),
        DType::C64 => Some('C'),
        DType::C128 => Some('Z'),
        _ => None,
    }
}

pub(crate) struct Cublas {
    library: &'static Library,
    handle: Handle,
    context: Arc<Context>,
}

// SAFETY: a handle may be used from any thread on which its context is current.
unsafe impl Send for Cublas {}
// SAFETY: cuBLAS is thread safe while a handle's settings do not change, and nothing here changes them.
unsafe impl Sync for Cublas {}

impl Cublas {
    pub fn start(context: &Arc<Context>, newest_major: i32) -> Option<Cublas> {
        candidates(CUBLAS, newest_major).find_map(|library| {
            let (library, mut handle) = (&*Box::leak(Box::new(library)), std::ptr::null_mut());
            // SAFETY: that is the function's type in `cublas_api.h`, and the library stays.
            let create: unsafe extern "C" fn(*mut Handle) -> c_int = unsafe { library.symbol("cublasCreate_v2") }?;
            // SAFETY: it writes one handle, which is tied to the current context and its default stream.
            let status = context.enter(|| unsafe { create(&mut handle) }).ok()?;
            (status == 0).then(|| Cublas { library, handle, context: context.clone() })
        })
    }

    /// Queues the product. It is false if cuBLAS refuses, and our own kernel then does all of it.
    ///
    /// # Safety
    /// As for [`ndfuse_codegen::Driver::gemm`].
    pub unsafe fn gemm(&self, product: &Gemm<'_, Memory>) -> Result<bool> {
        // cuBLAS is column-major, so it sees every matrix transposed: it is asked for right times left.
        let Gemm { dtype, count, rows, cols, depth, left: b, right: a, out: c } = product;
        let Some(letter) = letter_of(*dtype) else { return Ok(false) };
        // SAFETY: the four functions differ only in what their pointers point to, and the library stays.
        let routine: Option<StridedBatched> =
            unsafe { self.library.symbol(&format!("cublas{letter}gemmStridedBatched")) };
        let sizes = [*cols, *rows, *depth, a.pitch, b.pitch, c.pitch, *count];
        let Some(routine) = routine.filter(|_| sizes.iter().all(|&size| c_int::try_from(size).is_ok())) else {
            return Ok(false);
        };
        let [m, n, k, a_pitch, b_pitch, c_pitch, count] = sizes.map(|size| size as c_int);
        let [zero, one] = [0, 1].map(|value| {
            let mut factor = Factor([0; 16]);
            factor.0[..dtype.size()].copy_from_slice(Scalar::new(*dtype, Number::Int(value)).bytes());
            factor
        });
        let start = |matrices: &Matrices<'_, Memory>| matrices.memory.at(matrices.offset * dtype.size());
        #[rustfmt::skip]
        // SAFETY: the caller vouches for the matrices. The factors are read before the call returns.
        let call = || unsafe {
            routine(
                self.handle, a.transposed.into(), b.transposed.into(), m, n, k,
                &one, start(a), a_pitch, a.stride as c_longlong, start(b), b_pitch, b.stride as c_longlong,
                &zero, start(c), c_pitch, c.stride as c_longlong,
                count,
            )
        };
        Ok(self.context.enter(call)? == 0)
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: that is the function's type in `cublas_api.h`, and the library stays.
        let destroy = unsafe { self.library.symbol::<unsafe extern "C" fn(Handle) -> c_int>("cublasDestroy_v2") };
        // SAFETY: the handle is ours, and is not used again.
        self.context.release(|| destroy.map(|destroy| unsafe { destroy(self.handle) }));
    }
}
