//! Shares numbered tasks between the calling thread and a private pool.

mod pool;
mod trial;

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use ndfuse_core::Stop;
use pool::Pool;
use smallvec::SmallVec;
use trial::Trial;

/// Work of this many nanoseconds may repay handing half to a thread that is awake, and this many waking one.
const WORTH_SHARING: usize = 4_000;
const WORTH_WAKING: usize = 60_000;
/// About how many additions of one byte a thread does in a nanosecond.
const WORK_IN_A_NANOSECOND: usize = 100;

/// Roughly how long one thread takes for so many elements of `size` bytes, each of which costs so many additions.
#[inline]
pub fn nanoseconds(elements: usize, cost: usize, size: usize) -> usize {
    elements.saturating_mul(cost * size) / WORK_IN_A_NANOSECOND
}

/// Notes work that only threads which are awake could shorten. Says whether such work comes often enough to keep them
/// so, and has been faster with them.
fn gains_from_sharing(work: usize) -> bool {
    thread_local! {
        static LATEST: Cell<Option<(Instant, usize)>> = const { Cell::new(None) };
        static TRIAL: RefCell<Trial> = const { RefCell::new(Trial::new()) };
    }
    let now = Instant::now();
    let Some((start, earlier_work)) = LATEST.replace(Some((now, work))) else { return false };
    let time = now - start;
    time < pool::PATIENCE
        && TRIAL.with_borrow_mut(|trial| {
            trial.note(earlier_work, time);
            trial.shares
        })
}

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// From now on no kernel of the process runs on more threads than this.
pub fn limit_threads(most: NonZeroUsize) {
    LIMIT.store(most.get(), Relaxed);
}

#[inline]
pub fn thread_limit() -> usize {
    LIMIT.load(Relaxed)
}

/// Calls `work` on this thread, and on up to `workers - 1` of the kernels' threads that are free to join in.
pub fn share_work(workers: usize, work: &(dyn Fn() + Sync)) {
    Threads::shared(workers, |count| count >= workers).run(workers, true, &|_| work());
}

pub struct Threads {
    count: usize,
    /// The pool, with the process that made it: its threads do not survive a fork.
    pool: Mutex<Option<(u32, &'static Pool)>>,
}

/// One thread's source of tasks. It has a contiguous share, which keeps its memory accesses in order and on its own
/// pages, and helps with the other shares when that is done.
pub struct Tasks<'a> {
    shares: &'a [Share],
    own: usize,
    /// How many of its own it has taken, and whether it takes them from the end.
    taken: usize,
    pub backwards: bool,
    /// How many shares it has found empty.
    finished: usize,
    /// Once this is asked, there are no more.
    pub stop: Stop,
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

    fn nth(&self, count: usize, from_end: bool) -> usize {
        if from_end { self.tasks.end - 1 - count } else { self.tasks.start + count }
    }
}

impl<'a> Tasks<'a> {
    fn new(shares: &'a [Share], own: usize, backwards: bool, stop: Stop) -> Tasks<'a> {
        Tasks { shares, own, taken: 0, backwards, finished: 0, stop }
    }
}

impl Iterator for Tasks<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.finished < self.shares.len() && !self.stop.is_asked() {
            let share = &self.shares[(self.own + self.finished) % self.shares.len()];
            if share.taken.fetch_add(1, Relaxed) >= share.tasks.len() {
                self.finished += 1;
            } else if self.finished == 0 {
                self.taken += 1;
                return Some(share.nth(self.taken - 1, self.backwards));
            } else {
                return Some(share.nth(share.stolen.fetch_add(1, Relaxed), !self.backwards));
            }
        }
        None
    }
}

/// Whether the pieces of this pass over memory go last to first. Each pass starts where the one before it ended, on
/// what is still in the caches.
#[inline]
pub fn turn_round() -> bool {
    thread_local!(static BACKWARDS: Cell<bool> = const { Cell::new(false) });
    BACKWARDS.replace(!BACKWARDS.get())
}

impl Threads {
    pub fn new(count: usize) -> Threads {
        Threads { count, pool: Mutex::new(None) }
    }

    /// The process's threads whose count suits, or else new ones with this count.
    pub fn shared(count: usize, suits: impl Fn(usize) -> bool) -> &'static Threads {
        static ALL: Mutex<Vec<&'static Threads>> = Mutex::new(Vec::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if !all.iter().any(|threads| suits(threads.count)) {
            all.push(Box::leak(Box::new(Threads::new(count))));
        }
        all.iter().rfind(|threads| suits(threads.count)).expect("new threads suit")
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count.min(thread_limit())
    }

    /// Whether other threads would shorten work that takes about this long.
    #[inline]
    pub fn would_help(&self, nanoseconds: usize) -> bool {
        self.count() > 1
            && nanoseconds >= WORTH_SHARING
            && (nanoseconds >= WORTH_WAKING || gains_from_sharing(nanoseconds))
    }

    /// Calls `work` on this thread, and on others if `parallel`, until each of the tasks has been given out once,
    /// or the launch is stopped.
    pub fn run(&self, tasks: usize, parallel: bool, work: &(dyn Fn(Tasks<'_>) + Sync)) {
        let workers = if parallel { self.count().min(tasks) } else { 1 };
        let (backwards, stop) = (tasks > 1 && turn_round(), Stop::current());
        if workers <= 1 {
            return work(Tasks::new(&[Share::new(0..tasks)], 0, backwards, stop));
        }
        let shares: SmallVec<[_; 4]> =
            (0..workers).map(|k| Share::new(k * tasks / workers..(k + 1) * tasks / workers)).collect();
        let panic = Mutex::new(None);
        self.pool().run(workers, &|own| {
            let tasks = Tasks::new(&shares, own, backwards, stop);
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| work(tasks))) {
                *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        });
        if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }

    fn pool(&self) -> &'static Pool {
        let mut pool = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let generation = ndfuse_os::process::forks();
        pool.take_if(|(made_in, _)| *made_in != generation);
        pool.get_or_insert_with(|| (generation, Pool::start(self.count - 1))).1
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
    fn jobs_in_quick_succession_and_from_two_callers_stay_apart() {
        let threads = Threads::new(4);
        let call = || {
            for round in 0..3000 {
                let total = AtomicUsize::new(0);
                threads.run(round % 7, true, &|tasks| _ = total.fetch_add(tasks.map(|task| task + 1).sum(), Relaxed));
                assert_eq!(total.into_inner(), (1..=round % 7).sum());
            }
        };
        std::thread::scope(|scope| drop([scope.spawn(call), scope.spawn(call)]));
    }

    #[test]
    fn sleeping_helpers_wake() {
        let (threads, meeting) = (Threads::new(3), std::sync::Barrier::new(3));
        for _ in 0..3 {
            threads.run(3, true, &|_| _ = meeting.wait());
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }

    #[test]
    #[should_panic(expected = "task 5")]
    fn a_panic_reaches_the_caller() {
        Threads::new(2).run(8, true, &|tasks| tasks.for_each(|task| assert_ne!(task, 5, "task 5")));
    }
}
