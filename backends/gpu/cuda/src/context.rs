//! A device's primary context, which is shared with any other CUDA library in the process.
//!
//! All work goes to the context's legacy default stream, which orders launches, NVIDIA's libraries and the synchronous
//! copies. Each call enters the context, which first starts any launches that are held back.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::Result;

use crate::api::{Started, check};
use crate::batches::Batches;
use crate::sys::{self, CUcontext, CUdevice, CUresult};

pub(crate) struct Context {
    handle: CUcontext,
    device: CUdevice,
    /// What holds this belongs to other code, and is not freed.
    is_guest: bool,
    batches: Arc<Mutex<Batches>>,
}

// SAFETY: a context may be current on any number of threads, and the driver locks it itself.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub fn retain(_: Started, device: CUdevice) -> Result<Context> {
        let mut handle = null_mut();
        // SAFETY: the driver has started, and it checks the device.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, device) }, "start the device")?;
        Ok(Context { handle, device, is_guest: false, batches: Arc::default() })
    }

    /// The same context, for memory that someone else frees.
    pub fn as_guest(&self, started: Started) -> Result<Context> {
        let mut guest = Context::retain(started, self.device)?;
        (guest.is_guest, guest.batches) = (true, self.batches.clone());
        Ok(guest)
    }

    pub fn batches(&self) -> MutexGuard<'_, Batches> {
        self.batches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` with this context current, and leaves the thread's own as it was.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        // SAFETY: the context is retained.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.handle) }, "enter the device's context")?;
        let submitted = self.batches().submit();
        let outcome = check(submitted, "launch an earlier kernel").map(|()| work());
        // SAFETY: this undoes the push above, and writes one handle.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        outcome
    }

    /// Makes one driver call in this context.
    pub fn call(&self, action: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        check(self.enter(call)?, action)
    }

    pub fn sync(&self) -> Result<()> {
        // SAFETY: the null stream is the current context's default one.
        self.call("finish its launches", || unsafe { sys::cuStreamSynchronize(null_mut()) })
    }

    /// Waits for every stream, those that do not synchronise with ours included.
    pub fn sync_all(&self) -> Result<()> {
        // SAFETY: the context is current.
        self.call("finish other libraries' work", || unsafe { sys::cuCtxSynchronize() })
    }

    /// Frees something once no pending launch can be using it. A failure here shows again in the next call.
    pub fn release<T>(&self, free: impl FnOnce() -> T) {
        _ = self.enter(|| {
            // SAFETY: as in `sync`.
            unsafe { sys::cuStreamSynchronize(null_mut()) };
            (!self.is_guest).then(free)
        });
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the one retain, and everything made in the context holds it until dropped.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}
