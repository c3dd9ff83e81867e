//! Keeps a daemon thread from aborting the process as the interpreter shuts down.
//!
//! Before 3.14, CPython ends such a thread with `pthread_exit` when it next asks for the GIL. In glibc that unwinds the
//! stack, which is fatal at a Rust frame. So the thread is made to sleep for ever instead, as it does from 3.14 on.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::cell::Cell;
    use std::ffi::c_void;

    /// Room for a `struct _pthread_cleanup_buffer`.
    type CleanupBuffer = [usize; 4];

    unsafe extern "C" {
        fn _pthread_cleanup_push(
            buffer: *mut CleanupBuffer,
            routine: extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
    }

    thread_local! {
        static GUARDED: Cell<bool> = const { Cell::new(false) };
    }

    extern "C" fn sleep_if_shutting_down(_: *mut c_void) {
        // SAFETY: this may be asked at any time, without the GIL.
        while unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }

    #[cold]
    fn guard() {
        GUARDED.set(true);
        // A handler whose buffer is not on the stack runs before any frame is unwound.
        let buffer = Box::into_raw(Box::default());
        // SAFETY: the buffer has the size that glibc expects, and is never freed.
        unsafe { _pthread_cleanup_push(buffer, sleep_if_shutting_down, std::ptr::null_mut()) };
    }

    #[inline(always)]
    pub fn guard_this_thread() {
        if !GUARDED.get() {
            guard();
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::guard_this_thread;

/// Other C libraries end a thread without unwinding it.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn guard_this_thread() {}
