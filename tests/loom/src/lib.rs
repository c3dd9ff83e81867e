//! Runs the thread pool's own source under loom, which tries the orders of its threads and every stale value that a weak
//! memory could give a load. An emulator on x86-64 shows none of those. `tests/soak/threads.sh` runs this.
#![cfg(test)]

mod model;
#[path = "../../../backends/cpu/src/threads/pool.rs"]
mod pool;

use loom::cell::UnsafeCell;

/// What the workers of a job read and write with no synchronisation of their own, as kernels do their arrays.
struct Memory {
    input: UnsafeCell<usize>,
    outputs: [UnsafeCell<usize>; 3],
}

// SAFETY: loom fails the test if two accesses race.
unsafe impl Sync for Memory {}

/// Runs one job for each of `workers`, and checks that the caller sees what each helper that joined it wrote.
fn run_jobs(helpers: usize, workers: &'static [usize], preemptions: usize) {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    let joined = &*Box::leak(Box::new(AtomicUsize::new(0)));
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let pool = model::start(|| pool::Pool::start(helpers));
        let memory = &Memory { input: UnsafeCell::new(0), outputs: [0; 3].map(UnsafeCell::new) };
        for (number, &workers) in (1..).zip(workers) {
            let calls = [0; 3].map(AtomicUsize::new);
            // SAFETY: loom checks each access.
            unsafe {
                memory.input.with_mut(|input| *input = number);
                pool.run(workers, &|own| {
                    calls[own].fetch_add(1, Relaxed);
                    memory.outputs[own].with_mut(|output| *output = memory.input.with(|input| *input));
                });
                for (own, calls) in calls.iter().map(|calls| calls.load(Relaxed)).enumerate() {
                    assert!(calls <= usize::from(own < workers) && (own > 0 || calls == 1));
                    assert_eq!(memory.outputs[own].with(|output| *output) == number, calls == 1);
                    joined.fetch_add(calls * own, Relaxed);
                }
            }
        }
        model::stop();
    });
    assert!(joined.load(Relaxed) > 0, "no helper joined in any order");
}

#[test]
fn one_helper_and_two_jobs() {
    run_jobs(1, &[2, 2], 4);
}

#[test]
fn two_helpers_of_which_the_second_job_invites_one() {
    run_jobs(2, &[3, 2], 2);
}
