//! Telling which program crashed, and surviving a crash so as to shrink it.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub static SEED: AtomicU64 = AtomicU64::new(0);

/// From now on, a crash names the latest [`SEED`] first.
pub fn announce_crashes() {
    extern "C" fn announce(signal: libc::c_int) {
        let mut message = [b' '; 120];
        let seed = SEED.load(Relaxed);
        _ = writeln!(&mut message[..], "\nsignal {signal}: to shrink, set NDFUSE_TEST_SEED={seed} NDFUSE_TEST_FORK=1");
        // SAFETY: the message is readable, and a handler may make these calls.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: the handler neither allocates nor locks, and a `sigaction` may be all zeros.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            // The thread's own stack may be what has been ruined.
            (action.sa_sigaction, action.sa_flags) = (announce as extern "C" fn(_) as _, libc::SA_ONSTACK);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The result of a check, which runs here only if a copy of this process has survived it.
pub fn after_rehearsal(check: impl Fn() -> Result<(), String>) -> Result<(), String> {
    let mut status = 0;
    // SAFETY: this test runs alone when it forks, so no other thread holds a lock. The child never returns.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(check().is_err().into()),
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child.max(0)),
        }
    }
    match status {
        0 => Ok(()),
        _ if libc::WIFSIGNALED(status) => Err(format!("it crashes with signal {}", libc::WTERMSIG(status))),
        _ => check(),
    }
}
