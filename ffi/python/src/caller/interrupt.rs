//! Lets a long flush on the main thread hear signals: Ctrl-C, an alarm, a request to end.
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
    Stop((!IS_DEAF.get() && system::is_main_thread() && system::relay_signals()).then_some(&IS_SIGNALLED))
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

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{c_int, c_void};
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    const SIGNALS: usize = 65;
    /// These come from the running instruction, and no Python handler can wait for them.
    const FAULTS: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

    /// For each signal, the interpreter's handler that is relayed to, and the last one that was a library's.
    static PYTHONS: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(0) }; SIGNALS];
    static FOREIGN: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(0) }; SIGNALS];

    extern "C" fn relay(signal: c_int) {
        let handler = PYTHONS[signal as usize].load(SeqCst);
        // SAFETY: `relay` is installed only once this is the address of a handler that takes one argument.
        unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal) };
        super::IS_SIGNALLED.store(true, SeqCst);
    }

    pub fn is_main_thread() -> bool {
        // SAFETY: this call takes no arguments and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u32 == std::process::id() }
    }

    /// The start of the executable or library that holds an address.
    fn image_of(address: usize) -> *mut c_void {
        // SAFETY: the struct is plain data, which the call only fills, and the address is not read.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(std::ptr::without_provenance(address), &mut found);
            found.dli_fbase
        }
    }

    /// A library's handler is never relayed to, since it might itself relay to ours.
    fn is_pythons(signal: usize, handler: usize) -> bool {
        if ![&PYTHONS, &FOREIGN].iter().any(|known| known[signal].load(SeqCst) == handler) {
            let interpreter = image_of((pyo3::ffi::PyErr_CheckSignals as *const ()).addr());
            (if image_of(handler) == interpreter { &PYTHONS } else { &FOREIGN })[signal].store(handler, SeqCst);
        }
        PYTHONS[signal].load(SeqCst) == handler
    }

    /// Whether the relay is now in front of Python's handler. Each call of `signal.signal` removes it.
    fn relay_signal(signal: c_int) -> bool {
        // SAFETY: the struct is plain data, and the call only fills it.
        let mut action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action
        };
        let ours = (relay as *const ()).expose_provenance();
        let handler = std::mem::replace(&mut action.sa_sigaction, ours);
        let is_plain = ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler) && action.sa_flags & libc::SA_SIGINFO == 0;
        handler == ours
            || is_plain
                && is_pythons(signal as usize, handler)
                // SAFETY: the relay does only what Python's handler does, and stores to an atomic.
                && unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) } == 0
    }

    /// Relays each signal that Python handles, and says whether there is any.
    pub fn relay_signals() -> bool {
        let signals = (1..SIGNALS as c_int).filter(|signal| !FAULTS.contains(signal));
        signals.fold(false, |any, signal| relay_signal(signal) | any)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn is_main_thread() -> bool {
        false
    }

    pub fn relay_signals() -> bool {
        false
    }
}
