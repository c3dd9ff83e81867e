//! The thread that frees buffers which have lain idle for a while. It lives only while there are some.
//!
//! It works under one lock, which a fork and the process's exit also take. So a child never inherits a lock that the
//! thread held, and no buffer is freed while its driver shuts down.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ndfuse_os::process::{around_fork, at_exit};

use super::Idle;

const PERIOD: Duration = Duration::from_millis(500);
/// An idle buffer outlasts this many sweeps, and the next frees it.
const SWEEPS_SURVIVED: u8 = 4;

struct Sweeper {
    watched: Vec<Arc<Mutex<Idle>>>,
    /// The addresses of all that it has ever watched.
    known: Vec<usize>,
    thread: Option<JoinHandle<()>>,
    is_exiting: bool,
}

static SWEEPER: Mutex<Sweeper> =
    Mutex::new(Sweeper { watched: Vec::new(), known: Vec::new(), thread: None, is_exiting: false });

thread_local! {
    static HELD_OVER_FORK: ManuallyDrop<Cell<Option<MutexGuard<'static, Sweeper>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

fn lock() -> MutexGuard<'static, Sweeper> {
    SWEEPER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sweeps these buffers until none is left. If the system refuses a thread, they stay.
#[cold]
pub(super) fn watch(idle: Arc<Mutex<Idle>>) {
    static FORKS_ARE_HANDLED: Once = Once::new();
    // SAFETY: the handlers only take and release the lock, on the thread that forks.
    FORKS_ARE_HANDLED.call_once(|| unsafe { around_fork(Some(before_fork), Some(in_parent), Some(in_child)) });
    let mut sweeper = lock();
    if sweeper.is_exiting {
        return;
    }
    // Windows kills the other threads before it calls a DLL's handlers or unloads a driver, so there it is too late to wait.
    if !cfg!(windows) && !sweeper.known.contains(&Arc::as_ptr(&idle).addr()) {
        sweeper.known.push(Arc::as_ptr(&idle).addr());
        // Handlers run latest first, so registering for each pool puts this one before that of the pool's driver.
        at_exit(stop);
    }
    sweeper.watched.push(idle);
    if sweeper.thread.is_none() {
        sweeper.thread = thread::Builder::new().name("ndfuse-pool".into()).spawn(run).ok();
    }
}

fn run() {
    loop {
        thread::park_timeout(PERIOD);
        let mut sweeper = lock();
        let mut freed = 0;
        sweeper.watched.retain(|idle| sweep(idle, &mut freed));
        if freed > 0 {
            crate::log!(DEBUG, "gave back {freed} bytes that had lain idle");
        }
        if sweeper.watched.is_empty() {
            sweeper.thread = None;
            return;
        }
    }
}

/// Frees now all that is waiting to be swept, in every pool that is not in use. Says whether there was any.
#[cold]
pub(in crate::backend) fn free_all_idle() -> bool {
    let (sweeper, mut freed) = (lock(), 0);
    for mut idle in sweeper.watched.iter().filter_map(|idle| try_lock(idle)) {
        freed += idle.bytes;
        idle.shrink_to(0);
    }
    freed > 0
}

/// Whoever holds a pool's lock may be waiting for the sweeper's, as a driver that forks does. So this never waits.
fn try_lock(idle: &Mutex<Idle>) -> Option<MutexGuard<'_, Idle>> {
    match idle.try_lock() {
        Ok(idle) => Some(idle),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Whether any buffer may be left.
fn sweep(idle: &Mutex<Idle>, freed: &mut usize) -> bool {
    let Some(mut idle) = try_lock(idle) else { return true };
    while idle.buffers.first().is_some_and(|&(_, sweeps)| sweeps >= SWEEPS_SURVIVED) {
        *freed += idle.remove(0).bytes();
    }
    idle.buffers.iter_mut().for_each(|(_, sweeps)| *sweeps += 1);
    if idle.buffers.is_empty() {
        idle.watched_by = None;
    }
    !idle.buffers.is_empty()
}

extern "C" fn stop() {
    let mut sweeper = lock();
    sweeper.is_exiting = true;
    sweeper.watched.clear();
    if let Some(thread) = sweeper.thread.take() {
        drop(sweeper);
        thread.thread().unpark();
        _ = thread.join();
    }
}

extern "C" fn before_fork() {
    HELD_OVER_FORK.with(|held| held.set(Some(lock())));
}

extern "C" fn in_parent() {
    HELD_OVER_FORK.with(|held| drop(held.take()));
}

extern "C" fn in_child() {
    if let Some(mut sweeper) = HELD_OVER_FORK.with(|held| held.take()) {
        sweeper.watched.clear();
        // The handle names a thread that this process does not have.
        std::mem::forget(sweeper.thread.take());
    }
}
