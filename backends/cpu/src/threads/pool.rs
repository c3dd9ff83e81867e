//! Threads that stay awake briefly after a job. Waking one takes tens of microseconds, as long as a whole kernel on a
//! mid-sized array; one that is still awake joins in well under one.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

// `tests/loom` compiles this file on its model of threads and memory.
#[cfg(loom)]
use crate::model as std;

/// How long a thread polls before it sleeps.
pub const PATIENCE: Duration = Duration::from_micros(150);

/// The fields of [`Pool::gate`]: the helpers inside, those that are invited, whether they may enter, and the job's number.
const INSIDE: u64 = 0xffff;
const INVITED_SHIFT: u32 = 16;
const OPEN: u64 = 1 << 32;
const NUMBER_SHIFT: u32 = 33;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

#[repr(align(128))]
pub struct Pool {
    gate: AtomicU64,
    job: UnsafeCell<Option<Job<'static>>>,
    /// Held by the one caller whose job is in the pool.
    turn: Mutex<()>,
    helpers: OnceLock<Vec<Thread>>,
    /// Where a caller sleeps until the last helper has left.
    exit: (Mutex<()>, Condvar),
    caller_sleeps: AtomicU32,
}

// SAFETY: `job` is written only by the holder of `turn` while the gate is shut and empty, and read only inside it.
unsafe impl Sync for Pool {}

impl Pool {
    /// Starts as many of the helpers as the system allows.
    pub fn start(helpers: usize) -> &'static Pool {
        let (gate, job, turn, exit, caller_sleeps) = Default::default();
        let pool = &*Box::leak(Box::new(Pool { gate, job, turn, helpers: OnceLock::new(), exit, caller_sleeps }));
        let spawn = |k| std::thread::Builder::new().name(format!("ndfuse-{k}")).spawn(move || pool.help(k + 1)).ok();
        _ = pool.helpers.set((0..helpers).map_while(spawn).map(|handle| handle.thread().clone()).collect());
        pool
    }

    /// Calls `job(0)` here, and `job(k)` for each `k` below `workers` whose helper arrives before that has returned.
    /// The job must not unwind.
    pub fn run(&self, workers: usize, job: Job<'_>) {
        let Ok(_turn) = self.turn.try_lock() else { return job(0) };
        // SAFETY: the gate is shut and empty, and this waits until it is so again before the job's borrows end.
        unsafe { *self.job.get() = Some(std::mem::transmute::<Job<'_>, Job<'static>>(job)) };
        let number = (self.gate.load(Relaxed) >> NUMBER_SHIFT) + 1;
        self.gate.store(number << NUMBER_SHIFT | OPEN | (workers as u64) << INVITED_SHIFT, Release);
        self.helpers.get().into_iter().flatten().take(workers - 1).for_each(Thread::unpark);
        job(0);
        self.gate.fetch_and(!OPEN, Relaxed);
        let is_empty = || self.gate.load(SeqCst) & INSIDE == 0;
        if !poll(is_empty, || {}) {
            let guard = self.exit.0.lock().unwrap_or_else(PoisonError::into_inner);
            self.caller_sleeps.store(1, SeqCst);
            drop(self.exit.1.wait_while(guard, |()| !is_empty()));
            self.caller_sleeps.store(0, Relaxed);
        }
    }

    fn help(&self, own: usize) {
        let mut done = 0;
        let invites = |gate: u64, done: u64| {
            gate & OPEN != 0 && gate >> NUMBER_SHIFT != done && (own as u64) < gate >> INVITED_SHIFT & INSIDE
        };
        loop {
            // An idle helper makes way for other threads. The caller does not, since it could lose a whole time slice.
            if !poll(|| invites(self.gate.load(Relaxed), done), std::thread::yield_now) {
                std::thread::park();
                continue;
            }
            let enter = |gate| invites(gate, done).then_some(gate + 1);
            let Ok(gate) = self.gate.fetch_update(Acquire, Relaxed, enter) else { continue };
            done = gate >> NUMBER_SHIFT;
            // SAFETY: this thread is inside the gate.
            unsafe { *self.job.get() }.inspect(|job| job(own));
            if self.gate.fetch_sub(1, SeqCst) & INSIDE == 1 && self.caller_sleeps.load(SeqCst) != 0 {
                drop(self.exit.0.lock());
                self.exit.1.notify_one();
            }
        }
    }
}

/// Whether the condition comes to hold before patience runs out.
fn poll(holds: impl Fn() -> bool, between_rounds: fn()) -> bool {
    let mut start = None;
    loop {
        for _ in 0..if cfg!(loom) { 1 } else { 128 } {
            if holds() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
        between_rounds();
    }
}
