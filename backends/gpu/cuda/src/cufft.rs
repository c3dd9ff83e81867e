//! Fourier transforms in cuFFT, where it is installed. The types are those in `cufft.h`.

use std::ffi::{c_int, c_longlong};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

use ndfuse_core::{DType, Result};
use ndfuse_os::library::Library;

use crate::context::Context;
use crate::libraries::{CUFFT, candidates};
use crate::sys::CUdeviceptr;

/// A plan keeps tables in the device's memory.
const MOST_PLANS: usize = 16;
const CUFFT_C2C: c_int = 0x29;
const CUFFT_Z2Z: c_int = 0x69;
const CUFFT_FORWARD: c_int = -1;
const CUFFT_INVERSE: c_int = 1;

type Handle = c_int;
type Execute = unsafe extern "C" fn(Handle, CUdeviceptr, CUdeviceptr, c_int) -> c_int;

/// `cufftMakePlanMany64`. The input and the output each have an embedding, a stride and a distance.
#[rustfmt::skip]
type MakePlan = unsafe extern "C" fn(
    Handle, c_int, *mut c_longlong,
    *mut c_longlong, c_longlong, c_longlong, *mut c_longlong, c_longlong, c_longlong,
    c_int, c_longlong, *mut usize,
) -> c_int;

/// The type, length and number of some signals.
pub(crate) type Signals = (DType, usize, usize);

#[derive(Clone, Copy)]
struct Plan {
    signals: Signals,
    handle: Handle,
    workspace: usize,
}

pub(crate) struct Cufft {
    create: unsafe extern "C" fn(*mut Handle) -> c_int,
    set_auto_allocation: unsafe extern "C" fn(Handle, c_int) -> c_int,
    make_plan: MakePlan,
    set_work_area: unsafe extern "C" fn(Handle, CUdeviceptr) -> c_int,
    /// In single and in double precision.
    execute: [Execute; 2],
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    /// The latest first. A plan is used by one thread at a time, under this lock.
    plans: Mutex<Vec<Plan>>,
    context: Arc<Context>,
}

impl Cufft {
    pub fn start(context: &Arc<Context>, newest_major: i32) -> Option<Cufft> {
        candidates(CUFFT, newest_major).find_map(|library| {
            let library: &Library = Box::leak(Box::new(library));
            // SAFETY: the types are those in the header, and the library stays.
            unsafe {
                Some(Cufft {
                    create: library.symbol("cufftCreate")?,
                    set_auto_allocation: library.symbol("cufftSetAutoAllocation")?,
                    make_plan: library.symbol("cufftMakePlanMany64")?,
                    set_work_area: library.symbol("cufftSetWorkArea")?,
                    execute: [library.symbol("cufftExecC2C")?, library.symbol("cufftExecZ2Z")?],
                    destroy: library.symbol("cufftDestroy")?,
                    plans: Mutex::default(),
                    context: context.clone(),
                })
            }
        })
    }

    /// Runs `work` on the plan for these signals, unless cuFFT refuses to make one.
    fn with_plan<T>(&self, signals: Signals, work: impl FnOnce(Plan) -> T) -> Option<T> {
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = match plans.iter().position(|plan| plan.signals == signals) {
            Some(at) => plans.remove(at),
            None => self.context.enter(|| self.new_plan(signals)).ok()??,
        };
        plans.insert(0, plan);
        if plans.len() > MOST_PLANS {
            self.discard(plans.pop()?);
        }
        Some(work(plan))
    }

    /// The work area is left to the caller, so that it comes from the pool. The context is current.
    fn new_plan(&self, signals @ (dtype, length, count): Signals) -> Option<Plan> {
        let (mut handle, mut workspace) = (0, 0);
        let (mut extent, kind) = (length as c_longlong, if dtype == DType::C64 { CUFFT_C2C } else { CUFFT_Z2Z });
        let (apart, count) = (extent, count as c_longlong);
        // SAFETY: each call touches only the integers that it is given. Without embeddings the signals are dense.
        unsafe {
            if (self.create)(&mut handle) != 0 {
                return None;
            }
            let is_made = (self.set_auto_allocation)(handle, 0) == 0
                && (self.make_plan)(
                    handle,
                    1,
                    &mut extent,
                    null_mut(),
                    1,
                    apart,
                    null_mut(),
                    1,
                    apart,
                    kind,
                    count,
                    &mut workspace,
                ) == 0;
            if !is_made {
                (self.destroy)(handle);
            }
            is_made.then_some(Plan { signals, handle, workspace })
        }
    }

    fn discard(&self, plan: Plan) {
        // SAFETY: the plan is ours, and is not used again.
        self.context.release(|| unsafe { (self.destroy)(plan.handle) });
    }

    pub fn workspace(&self, signals: Signals) -> Option<usize> {
        self.with_plan(signals, |plan| plan.workspace)
    }

    /// Queues the transforms in the default stream, and says whether cuFFT took them.
    ///
    /// # Safety
    /// As for [`ndfuse_codegen::Driver::call`].
    pub unsafe fn transform(
        &self,
        signals: Signals,
        inverse: bool,
        [from, to, workspace]: [CUdeviceptr; 3],
    ) -> Result<bool> {
        let execute = self.execute[usize::from(signals.0 == DType::C128)];
        let direction = if inverse { CUFFT_INVERSE } else { CUFFT_FORWARD };
        // SAFETY: the caller vouches for the memory. A complex transform out of place leaves its input as it was.
        let run = |plan: Plan| unsafe {
            (self.set_work_area)(plan.handle, workspace) == 0 && execute(plan.handle, from, to, direction) == 0
        };
        self.with_plan(signals, |plan| self.context.enter(|| run(plan))).unwrap_or(Ok(false))
    }
}

impl Drop for Cufft {
    fn drop(&mut self) {
        let plans = std::mem::take(self.plans.get_mut().unwrap_or_else(PoisonError::into_inner));
        plans.into_iter().for_each(|plan| self.discard(plan));
    }
}
