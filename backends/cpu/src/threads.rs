//! Shares numbered tasks between the calling thread and a private pool.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, TryLockError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// How often the caller looks whether the helpers are done before it sleeps.
const SPINS: usize = 20_000;

pub struct Threads {
    count: usize,
    /// The pool, with the process that made it: its threads do not survive a fork.
    pool: Mutex<Option<(u32, &'static ThreadPool)>>,
}

/// One thread's source of tasks. It has a contiguous share, which keeps its memory accesses in order and on its own
/// pages, and helps with the other shares when that is done.
pub struct Tasks<'a> {
    shares: &'a [Share],
    own: usize,
    next_own: usize,
    /// How many shares it has found empty.
    finished: usize,
}

#[repr(align(128))]
struct Share {
    taken: AtomicUsize,
    /// How many of those the other threads took, from the far end.
    stolen: AtomicUsize,
    tasks: Range<usize>,
}

impl Share {
    fn new(tasks: Range<usize>) -> Share {
        Share { taken: AtomicUsize::new(0), stolen: AtomicUsize::new(0), tasks }
    }
}

impl<'a> Tasks<'a> {
    fn new(shares: &'a [Share], own: usize) -> Tasks<'a> {
        Tasks { shares, own, next_own: shares[own].tasks.start, finished: 0 }
    }
}

impl Iterator for Tasks<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.finished < self.shares.len() {
            let share = &self.shares[(self.own + self.finished) % self.shares.len()];
            if share.taken.fetch_add(1, Relaxed) >= share.tasks.len() {
                self.finished += 1;
            } else if self.finished == 0 {
                self.next_own += 1;
                return Some(self.next_own - 1);
            } else {
                return Some(share.tasks.end - 1 - share.stolen.fetch_add(1, Relaxed));
            }
        }
        None
    }
}

impl Threads {
    pub fn new(count: usize) -> Threads {
        Threads { count, pool: Mutex::new(None) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `work` on this thread, and on others if `parallel`, until each of the tasks has been given out once.
    pub fn run(&self, tasks: usize, parallel: bool, work: &(dyn Fn(Tasks<'_>) + Sync)) {
        let workers = if parallel { self.count.min(tasks) } else { 1 };
        let Some(pool) = (workers > 1).then(|| self.pool()).flatten() else {
            return work(Tasks::new(&[Share::new(0..tasks)], 0));
        };
        let shares: Vec<_> = (0..workers).map(|k| Share::new(k * tasks / workers..(k + 1) * tasks / workers)).collect();
        let panic = Mutex::new(None);
        let work_share = |own: usize| {
            let tasks = Tasks::new(&shares, own);
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| work(tasks))) {
                *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        };
        type Job<'a> = &'a (dyn Fn(usize) + Sync);
        // A scope would make the caller wait for helpers that wake only after the work is done. These find the job
        // withdrawn instead.
        // SAFETY: helpers use the job only under the read lock, and it is withdrawn before `work_share` dies.
        let job = Arc::new(RwLock::new(Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&work_share) })));
        for own in 1..workers {
            let job = job.clone();
            pool.spawn(move || _ = job.read().unwrap_or_else(PoisonError::into_inner).inspect(|work| work(own)));
        }
        work_share(0);
        for _ in 0..SPINS {
            if !matches!(job.try_write(), Err(TryLockError::WouldBlock)) {
                break;
            }
            std::hint::spin_loop();
        }
        *job.write().unwrap_or_else(PoisonError::into_inner) = None;
        if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }

    /// `None` if the system refuses the threads, in which case the caller works alone.
    fn pool(&self) -> Option<&'static ThreadPool> {
        let (mut pool, process) = (self.pool.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        if pool.is_none_or(|(owner, _)| owner != process) {
            let builder = ThreadPoolBuilder::new().num_threads(self.count - 1).thread_name(|k| format!("ndfuse-{k}"));
            *pool = Some((process, Box::leak(Box::new(builder.build().ok()?))));
        }
        pool.map(|(_, pool)| pool)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_is_given_out_once() {
        let threads = Threads::new(3);
        for tasks in [0, 1, 2, 7, 10_000] {
            let counts: Vec<AtomicUsize> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
            threads.run(tasks, true, &|tasks| tasks.for_each(|task| _ = counts[task].fetch_add(1, Relaxed)));
            assert!(counts.iter().all(|count| count.load(Relaxed) == 1));
        }
    }

    #[test]
    #[should_panic(expected = "task 5")]
    fn a_panic_reaches_the_caller() {
        Threads::new(2).run(8, true, &|tasks| tasks.for_each(|task| assert_ne!(task, 5, "task 5")));
    }
}
