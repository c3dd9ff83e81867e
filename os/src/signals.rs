//! Hears the signals that an interpreter handles, by a relay in front of its handlers. Windows has no such relay.

use std::sync::atomic::AtomicBool;

pub use system::{is_main_thread, relay_signals};

/// The relay sets this once the interpreter's handler has returned.
pub static IS_SIGNALLED: AtomicBool = AtomicBool::new(false);

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod system {
    use std::ffi::{c_int, c_void};
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    const SIGNALS: usize = 65;
    /// These come from the running instruction, and no interpreter's handler can wait for them.
    const FAULTS: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

    /// For each signal, the interpreter's handler that is relayed to, and the last one that was a library's.
    static RELAYED: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(0) }; SIGNALS];
    static FOREIGN: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(0) }; SIGNALS];

    extern "C" fn relay(signal: c_int) {
        let handler = RELAYED[signal as usize].load(SeqCst);
        // SAFETY: `relay` is installed only once this is the address of a handler that takes one argument.
        unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal) };
        super::IS_SIGNALLED.store(true, SeqCst);
    }

    pub fn is_main_thread() -> bool {
        #[cfg(target_os = "linux")]
        return crate::sampling::thread_id() == std::process::id() as usize;
        #[cfg(target_os = "macos")]
        // SAFETY: this call takes no arguments and cannot fail.
        return unsafe { libc::pthread_main_np() == 1 };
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
    fn is_interpreters(signal: usize, handler: usize, interpreter: usize) -> bool {
        if ![&RELAYED, &FOREIGN].iter().any(|known| known[signal].load(SeqCst) == handler) {
            (if image_of(handler) == image_of(interpreter) { &RELAYED } else { &FOREIGN })[signal]
                .store(handler, SeqCst);
        }
        RELAYED[signal].load(SeqCst) == handler
    }

    /// Whether the relay is now in front of the interpreter's handler. Setting a new handler removes it.
    fn relay_signal(signal: c_int, interpreter: usize) -> bool {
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
                && is_interpreters(signal as usize, handler, interpreter)
                // SAFETY: the relay does only what that handler does, and stores to an atomic.
                && unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) } == 0
    }

    /// Relays each signal whose handler is in the same program or library as the address `interpreter`, and says
    /// whether there is any.
    pub fn relay_signals(interpreter: usize) -> bool {
        let signals = (1..SIGNALS as c_int).filter(|signal| !FAULTS.contains(signal));
        signals.fold(false, |any, signal| relay_signal(signal, interpreter) | any)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod system {
    pub fn is_main_thread() -> bool {
        false
    }

    pub fn relay_signals(_: usize) -> bool {
        false
    }
}
