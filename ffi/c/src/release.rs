//! The callbacks that give wrapped memory back. The runtime drops a base under its lock, so they wait for the end of
//! the call in which that happened.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

pub type Function = unsafe extern "C" fn(context: *mut c_void);

struct Callback {
    function: Function,
    context: *mut c_void,
}

// SAFETY: the header lets the callback run on any thread that calls the library, and nothing else uses the context.
unsafe impl Send for Callback {}
// SAFETY: as for `Send`.
unsafe impl Sync for Callback {}

struct Due {
    callback: Callback,
    next: Option<Box<Due>>,
}

thread_local! {
    // It is empty between calls. With no destructor, it still works while the thread or the process is ending.
    static DUE: ManuallyDrop<Cell<Option<Box<Due>>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Lives as long as the runtime uses some wrapped memory.
#[derive(Default)]
pub struct Keeper(OnceLock<Callback>);

impl Keeper {
    /// Takes on the callback, once nothing can fail any more.
    pub fn arm(&self, function: Function, context: *mut c_void) {
        _ = self.0.set(Callback { function, context });
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some(callback) = self.0.take() {
            DUE.with(|due| due.set(Some(Box::new(Due { callback, next: due.take() }))));
        }
    }
}

/// Calls what has become due on this thread. No lock may be held.
#[inline(always)]
pub fn run_due() {
    if let Some(first) = DUE.with(|due| due.take()) {
        run(first);
    }
}

#[cold]
fn run(first: Box<Due>) {
    let mut rest = Some(first);
    while let Some(due) = rest {
        // SAFETY: the caller of `ndf_wrap` gave this function to be called once with this context.
        unsafe { (due.callback.function)(due.callback.context) };
        rest = due.next;
    }
}
