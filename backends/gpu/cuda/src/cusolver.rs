//! Factorisations in cuSOLVER, where it is installed. The types are those in `cusolverDn.h`, where a function's four
//! forms differ only in what their pointers point to.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use ndfuse_codegen::Call;
use ndfuse_core::{DType, Result};
use ndfuse_os::library::Library;

use crate::context::Context;
use crate::cublas::letter_of;
use crate::driver::{Memory, address_of};
use crate::libraries::{CUSOLVER, candidates};
use crate::sys::CUdeviceptr;

const CUBLAS_FILL_MODE_LOWER: c_int = 0;
const CUBLAS_OP_N: c_int = 0;

type Handle = *mut c_void;
/// `getrf_bufferSize`, whose first integer is the number of rows, and `potrf_bufferSize`, where it names the triangle.
type BufferSize = unsafe extern "C" fn(Handle, c_int, c_int, CUdeviceptr, c_int, *mut c_int) -> c_int;
type Getrf =
    unsafe extern "C" fn(Handle, c_int, c_int, CUdeviceptr, c_int, CUdeviceptr, CUdeviceptr, CUdeviceptr) -> c_int;
type Getrs = unsafe extern "C" fn(
    Handle,
    c_int,
    c_int,
    c_int,
    CUdeviceptr,
    c_int,
    CUdeviceptr,
    CUdeviceptr,
    c_int,
    CUdeviceptr,
) -> c_int;
type Potrf = unsafe extern "C" fn(Handle, c_int, c_int, CUdeviceptr, c_int, CUdeviceptr, c_int, CUdeviceptr) -> c_int;

pub(crate) struct Cusolver {
    library: &'static Library,
    handle: Handle,
    context: Arc<Context>,
}

// SAFETY: a handle may be used from any thread on which its context is current.
unsafe impl Send for Cusolver {}
// SAFETY: the backend makes one call at a time, under its lock.
unsafe impl Sync for Cusolver {}

impl Cusolver {
    pub fn start(context: &Arc<Context>, newest_major: i32) -> Option<Cusolver> {
        candidates(CUSOLVER, newest_major).find_map(|library| {
            let (library, mut handle) = (&*Box::leak(Box::new(library)), std::ptr::null_mut());
            // SAFETY: that is the function's type, and the library stays.
            let create: unsafe extern "C" fn(*mut Handle) -> c_int = unsafe { library.symbol("cusolverDnCreate") }?;
            // SAFETY: it writes one handle, which is tied to the current context and its default stream.
            let status = context.enter(|| unsafe { create(&mut handle) }).ok()?;
            (status == 0).then(|| Cusolver { library, handle, context: context.clone() })
        })
    }

    /// # Safety
    /// `T` is the type of the function of this name.
    unsafe fn function<T: Copy>(&self, dtype: DType, name: &str) -> Option<T> {
        // SAFETY: the caller vouches for the type, and the library stays.
        unsafe { self.library.symbol(&format!("cusolverDn{}{name}", letter_of(dtype)?)) }
    }

    /// The type of a factorisation's workspace, and its elements. These functions count in 32 bits.
    pub fn workspace(&self, call: &Call<'_, Memory>) -> Option<(DType, c_int)> {
        let (dtype, side, matrix, columns) = match *call {
            Call::Solve { dtype, side, matrix, columns, .. } => (dtype, side, matrix, Some(columns)),
            Call::Cholesky { dtype, side, matrix, .. } => (dtype, side, matrix, None),
            Call::Transform { .. } => return None,
        };
        c_int::try_from(side * side.max(columns.unwrap_or(0))).ok()?;
        let (side, mut elements) = (side as c_int, -1);
        let (name, first) =
            columns.map_or(("potrf_bufferSize", CUBLAS_FILL_MODE_LOWER), |_| ("getrf_bufferSize", side));
        // SAFETY: both functions have this type.
        let ask: BufferSize = unsafe { self.function(dtype, name) }?;
        // SAFETY: it writes one integer, and does not touch the matrix.
        let status =
            self.context.enter(|| unsafe { ask(self.handle, first, side, address_of(matrix), side, &mut elements) });
        (status.ok()? == 0 && elements >= 0).then_some((dtype, elements))
    }

    /// Queues a factorisation in the default stream, and says whether cuSOLVER took it.
    ///
    /// # Safety
    /// As for [`ndfuse_codegen::Driver::call`].
    pub unsafe fn factor(&self, call: &Call<'_, Memory>, workspace: CUdeviceptr) -> Result<bool> {
        let Some((dtype, room)) = self.workspace(call) else { return Ok(false) };
        // SAFETY: each function has its type in the header, and the caller vouches for the memory.
        let run = || unsafe {
            Some(match *call {
                Call::Solve { side, columns, matrix, sides, pivots, failure, spare, .. } => {
                    let (getrf, getrs): (Getrf, Getrs) =
                        (self.function(dtype, "getrf")?, self.function(dtype, "getrs")?);
                    let [a, b, pivots, failure, spare] = [matrix, sides, pivots, failure, spare].map(address_of);
                    let (n, columns) = (side as c_int, columns as c_int);
                    getrf(self.handle, n, n, a, n, workspace, pivots, failure) == 0
                        && getrs(self.handle, CUBLAS_OP_N, n, columns, a, n, pivots, b, n, spare) == 0
                }
                Call::Cholesky { side, matrix, failure, .. } => {
                    let (potrf, n): (Potrf, _) = (self.function(dtype, "potrf")?, side as c_int);
                    potrf(
                        self.handle,
                        CUBLAS_FILL_MODE_LOWER,
                        n,
                        address_of(matrix),
                        n,
                        workspace,
                        room,
                        address_of(failure),
                    ) == 0
                }
                Call::Transform { .. } => false,
            })
        };
        Ok(self.context.enter(run)? == Some(true))
    }
}

impl Drop for Cusolver {
    fn drop(&mut self) {
        // SAFETY: that is the function's type, and the library stays.
        let destroy = unsafe { self.library.symbol::<unsafe extern "C" fn(Handle) -> c_int>("cusolverDnDestroy") };
        // SAFETY: the handle is ours, and is not used again.
        self.context.release(|| destroy.map(|destroy| unsafe { destroy(self.handle) }));
    }
}
