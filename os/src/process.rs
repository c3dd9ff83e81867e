//! Forks and the end of the process.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many forks lie between the first call and this process. A child has none of its parent's threads or drivers, and
/// a number that has changed is how it knows. Asking for the process's own number would cost a system call.
#[inline]
pub fn forks() -> u32 {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    static COUNTING: Once = Once::new();
    extern "C" fn count() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only changes an atomic.
    COUNTING.call_once(|| unsafe { around_fork(None, None, Some(count)) });
    FORKS.load(Relaxed)
}

pub type Handler = Option<unsafe extern "C" fn()>;

/// Has the thread that forks call these before it does, and afterwards in the parent and in the child. Windows has no
/// fork.
///
/// # Safety
/// The child's handler must not wait for anything that another thread may have held at the fork.
#[cfg_attr(not(unix), expect(unused_variables))]
pub unsafe fn around_fork(before: Handler, in_parent: Handler, in_child: Handler) {
    #[cfg(unix)]
    // SAFETY: the caller vouches for the handlers.
    unsafe {
        libc::pthread_atfork(before, in_parent, in_child);
    }
}

/// Has `exit` call the handler, before all that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, which may be called at any time.
    unsafe { libc::atexit(handler) };
}

/// Ends the process without calling the handlers of [`at_exit`].
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` is always allowed.
    unsafe { libc::_exit(status) }
}
