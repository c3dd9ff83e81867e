//! Says whose loops NumPy's ufuncs run on this thread. `compat/ufunc_loops.rs` puts ours in.

use std::cell::Cell;

use crate::device;

thread_local!(static USES_OURS: Cell<bool> = const { Cell::new(false) });

/// Runs a call of NumPy's that stands in for one of ours.
#[inline]
pub fn with_our_loops<T>(call: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            USES_OURS.set(self.0);
        }
    }
    let _restore = Restore(USES_OURS.replace(!device::is_reference()));
    call()
}

#[inline]
pub fn uses_our_loops() -> bool {
    USES_OURS.get()
}
