//! Lets a long flush on the main thread hear Ctrl-C.
//!
//! Python's own handler only notes a signal, where nothing can look without the GIL. So a long flush puts a handler in
//! front of that one, which passes the signal on and sets a flag. The flush stops and releases the lock, and Python
//! runs the program's handler. If that returns, the flush goes on.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ndfuse_core::Stop;
use pyo3::prelude::*;

static IS_SIGNALLED: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_DEAF: Cell<bool> = const { Cell::new(false) });

/// The flag for this thread's flush. It is called under the runtime's lock.
pub fn listen() -> Stop {
    Stop((!IS_DEAF.get() && system::is_main_thread() && system::relay_signal()).then_some(&IS_SIGNALLED))
}

/// Runs the program's handlers of the signals that have come.
#[cold]
pub fn answer() -> PyResult<()> {
    IS_SIGNALLED.store(false, SeqCst);
    Python::attach(|py| py.check_signals())
}

/// Runs work that could not report an interruption. Python still sees the signal afterwards.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_DEAF.replace(true);
    let result = work();
    IS_DEAF.set(outer);
    result
}

/// Learns which handler is Python's, before a library puts its own in its place.
pub fn prepare() {
    system::pythons_action();
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    /// The first handler that was seen. No other is ever relayed to, since another might itself relay to ours.
    static PYTHONS: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn relay(signal: c_int) {
        // SAFETY: `relay` is installed only once this is the address of a handler that takes one argument.
        unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(PYTHONS.load(SeqCst))(signal) };
        super::IS_SIGNALLED.store(true, SeqCst);
    }

    pub fn is_main_thread() -> bool {
        // SAFETY: this call takes no arguments and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u32 == std::process::id() }
    }

    /// The action for `SIGINT`, if its handler is Python's or the relay to that.
    pub fn pythons_action() -> Option<libc::sigaction> {
        // SAFETY: the struct is plain data, and the call only fills it.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
            action
        };
        let handler = action.sa_sigaction;
        if [libc::SIG_DFL, libc::SIG_IGN].contains(&handler) || action.sa_flags & libc::SA_SIGINFO != 0 {
            return None;
        }
        _ = PYTHONS.compare_exchange(0, handler, SeqCst, SeqCst);
        [PYTHONS.load(SeqCst), (relay as *const ()).addr()].contains(&handler).then_some(action)
    }

    /// Whether the relay is now in place. Each call of `signal.signal` removes it.
    pub fn relay_signal() -> bool {
        let Some(mut action) = pythons_action() else { return false };
        let ours = (relay as *const ()).expose_provenance();
        std::mem::replace(&mut action.sa_sigaction, ours) == ours
            // SAFETY: the relay does only what Python's handler does, and stores to an atomic.
            || unsafe { libc::sigaction(libc::SIGINT, &action, std::ptr::null_mut()) } == 0
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn is_main_thread() -> bool {
        false
    }

    pub fn pythons_action() {}

    pub fn relay_signal() -> bool {
        false
    }
}
