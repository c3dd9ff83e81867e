//! What a profile's sampler needs to watch other threads. Outside Linux no memory can be read, so it never starts.

#[cfg(target_os = "linux")]
mod linux {
    use std::time::Duration;

    /// The bytes at an address, up to the first that is not mapped. The kernel copies them, so no address can fault.
    pub fn read(address: usize, length: usize) -> Vec<u8> {
        let mut bytes = vec![0u8; length];
        let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let from = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), iov_len: length };
        // SAFETY: the call writes at most `length` bytes, into `bytes`, and checks the other range itself.
        let copied = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
        bytes.truncate(copied.max(0) as usize);
        bytes
    }

    pub fn thread_id() -> usize {
        // SAFETY: this call takes no arguments and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as usize }
    }

    /// `None` if the thread has ended. `pthread_getcpuclockid` would then crash, so the kernel's name for the clock is
    /// made here: the complement of the id, above three bits that ask for a thread's time on a processor.
    pub fn processor_time(thread: usize) -> Option<Duration> {
        let (clock, mut time) = (!(thread as libc::clockid_t) << 3 | 0b110, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: the call only fills `time`.
        let status = unsafe { libc::clock_gettime(clock, &mut time) };
        (status == 0 && thread != 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// A thread that `start` makes has every signal blocked, so it takes none that is meant for the program.
    pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
        // SAFETY: the sets are plain data, which the calls only read or fill.
        let before = unsafe {
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            before
        };
        let started = start();
        // SAFETY: the set is the one that the thread had.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
        started
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    pub fn read(_: usize, _: usize) -> Vec<u8> {
        Vec::new()
    }

    pub fn thread_id() -> usize {
        0
    }

    pub fn processor_time(_: usize) -> Option<std::time::Duration> {
        None
    }

    pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
        start()
    }
}

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use linux::*;
