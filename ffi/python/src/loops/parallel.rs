//! Runs independent turns of a loop on several threads, a batch at a time.
//!
//! Each thread runs the version itself, on a block of its own and with part of the range. It first copies the slabs
//! that it will write. If any thread takes a side exit, all are put back and the loop goes on in one thread, so an
//! error finds the arrays as Python would have left them.

use std::ops::Range;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::boxing::Boxer;
use super::interpret::Activation;
use super::machine::{self, Cause, Run, Version, word};
use super::policy::Thresholds;
use super::turns::{Iter, Turns};
use super::types::ArrayType;
use super::types::array_word::{DATA, SHAPE};
use crate::boundary::{Native, OrDecline};

/// In units of fuel: a thread's share of a batch, which is some milliseconds, and the least that repays waking one.
const USUAL_SHARE: u64 = 1 << 25;
const LEAST_SHARE: u64 = 1 << 22;
/// After a batch that has not gained, one thread burns this much.
const PAUSE: u64 = 8 * USUAL_SHARE;
/// A turn must do this much for each element that is copied for it.
const LEAST_FUEL_FOR_A_COPY: u64 = 16;
/// A thread gives up after about a second, so that a signal is heard.
const THREAD_FUEL: u64 = 1 << 33;

/// An array that the loop reads or writes.
pub struct Touched {
    pub variable: usize,
    pub array: ArrayType,
    /// Each turn writes the elements at its counter along this axis.
    pub written_along: Option<usize>,
}

/// Elements in memory: an address, the size of one, and the extent and the stride of each axis.
#[derive(Clone)]
struct Elements(usize, usize, Vec<(usize, isize)>);

impl Elements {
    fn of(touched: &Touched, block: &[u64]) -> Elements {
        let (words, ndim) = (&block[word::variable(touched.variable) + 1..], touched.array.ndim);
        let axes = (SHAPE..SHAPE + ndim).map(|at| (words[at] as usize, words[at + ndim] as isize));
        Elements(words[DATA] as usize, touched.array.dtype.size(), axes.collect())
    }

    fn addresses(&self) -> Range<usize> {
        let reaches = || self.2.iter().map(|&(extent, stride)| extent.saturating_sub(1) as isize * stride);
        let (low, high) = (reaches().map(|reach| reach.min(0)).sum(), reaches().map(|reach| reach.max(0)).sum());
        self.0.wrapping_add_signed(low)..self.0.wrapping_add_signed(high) + self.1
    }

    /// Calls `visit` with each run of bytes, in one order.
    fn each_run(&self, from: usize, address: usize, visit: &mut dyn FnMut(*mut u8, usize)) {
        match self.2[from..] {
            [] => visit(std::ptr::with_exposed_provenance_mut(address), self.1),
            [(extent, stride)] if stride == self.1 as isize => {
                visit(std::ptr::with_exposed_provenance_mut(address), extent * self.1)
            }
            [(extent, stride), ..] => (0..extent as isize)
                .for_each(|at| self.each_run(from + 1, address.wrapping_add_signed(at * stride), visit)),
        }
    }
}

/// One thread's part of a batch.
struct Share {
    block: Box<[u64]>,
    slabs: Vec<Elements>,
    copy: Vec<u8>,
    guard: usize,
    time: Duration,
}

impl Share {
    fn run(&mut self, code: &ndfuse_loops::Code) {
        let start = Instant::now();
        // SAFETY: the slabs are this thread's alone. The proof has shown that the code touches no other that is
        // written, and calls no helper but those of its entry, which do nothing without a `Run`.
        unsafe {
            for slab in &self.slabs {
                slab.each_run(0, slab.0, &mut |run, bytes| {
                    self.copy.extend_from_slice(std::slice::from_raw_parts(run, bytes))
                });
            }
            self.guard = code.run(self.block.as_mut_ptr()) as usize;
        }
        self.time = start.elapsed();
    }

    fn undo(&self) {
        let mut copy = &self.copy[..];
        for slab in &self.slabs {
            slab.each_run(0, slab.0, &mut |run, bytes| {
                // SAFETY: the run is inside a writable array, and no other thread is left.
                copy.split_off(..bytes)
                    .inspect(|old| unsafe { std::ptr::copy_nonoverlapping(old.as_ptr(), run, bytes) });
            });
        }
    }
}

/// Runs a batch of turns if that can be done and is worth it. Says whether it has.
pub fn run_batch(activation: &mut Activation, version: &Rc<Version>) -> Native<bool> {
    let Some(touched) = version.independent.as_ref().filter(|_| !version.has_failed_in_parallel.get()) else {
        return Ok(false);
    };
    let Some(iterator) = activation.stack.last().cloned() else { return Ok(false) };
    let Iter::Counter([first, stop, step]) = *Turns::of(&iterator).or_decline()?.iter.borrow() else {
        return Ok(false);
    };
    let left = (((stop - first) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs());
    let (turn_fuel, weighs_gain) =
        (version.turn_fuel.get(), Thresholds::current().is_none_or(|limits| limits.weighs_gain));
    if weighs_gain && (left.saturating_mul(turn_fuel) < 2 * LEAST_SHARE || version.pause.get() > 0) {
        return Ok(false);
    }
    let most_threads = if weighs_gain { left.saturating_mul(turn_fuel) / LEAST_SHARE } else { left };
    let threads = (ndfuse::runtime::settings::threads_in_use()? as u64).min(most_threads).min(left);
    if threads < 2 {
        return Ok(false);
    }
    let turns = (USUAL_SHARE / turn_fuel.max(1)).clamp(1, left / threads) as i64;

    // An entry with no turns leaves the words of the variables in the block.
    let (mut model, none) = (machine::take_block(), Turns::holding(Iter::Counter([first, first, step]))?);
    let mut entry = Run::new(activation, version, &mut model, Some(none));
    let is_entered = matches!(entry.enter().cause, Cause::Finished);
    let (kept, error) = (std::mem::take(&mut entry.kept), entry.error.take());
    let slabs = |share: i64| slabs_of(touched, &model, first + share * turns * step, turns, step);
    let planned: Option<Vec<_>> = is_entered.then(|| (0..threads as i64).map(slabs).collect()).flatten();
    let is_worth_copying = |slabs: &Vec<Vec<Elements>>| {
        let elements: usize = slabs[0].iter().map(|slab| slab.2.iter().map(|axis| axis.0).product::<usize>()).sum();
        !weighs_gain || elements as u64 * LEAST_FUEL_FOR_A_COPY <= turns as u64 * turn_fuel
    };
    let mut shares = Vec::new();
    for (at, slabs) in planned.filter(is_worth_copying).into_iter().flatten().enumerate() {
        let (mut block, start) = (machine::take_block(), first + at as i64 * turns * step);
        let (variables, arena) =
            (word::variable(0)..word::variable(version.variable_count), block[word::ARENA..].as_mut_ptr());
        block[variables.clone()].copy_from_slice(&model[variables]);
        let counter = [start, start + turns * step, step].map(|bound| bound as u64);
        block[..word::SCRATCH + 3]
            .copy_from_slice(&[&[0, arena.expose_provenance() as u64, 1, THREAD_FUEL], &counter[..]].concat());
        shares.push(Share { block, slabs, copy: Vec::new(), guard: 0, time: Duration::ZERO });
    }
    machine::give_back(model);
    if shares.is_empty() {
        return error.map_or(Ok(false), Err);
    }
    let (code, start, waiting) = (&version.code, Instant::now(), Mutex::new(shares.iter_mut()));
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    ndfuse_cpu::share_work(threads as usize, &|| std::iter::from_fn(&next).for_each(|share| share.run(code)));
    // On a busy machine, waiting for the others may take longer than doing their work.
    if Some(start.elapsed()) > shares.iter().map(|share| share.time * threads as u32).min() {
        version.pause.set(PAUSE);
    }
    let has_succeeded = shares.iter().all(|share| matches!(version.guards[share.guard].cause, Cause::Finished));
    version.has_failed_in_parallel.set(!has_succeeded);
    let mut written = Ok(has_succeeded);
    for mut share in shares {
        if has_succeeded {
            version.turn_fuel.set((THREAD_FUEL - share.block[word::FUEL]) / turns as u64);
            written = Run::new(activation, version, &mut share.block, None).write_back(Boxer::default()).and(written);
        } else {
            share.undo();
            version.assigned.iter().for_each(|&(number, _)| share.block[word::variable(number)] = 0);
        }
        machine::give_back(share.block);
    }
    if has_succeeded {
        Turns::of(&iterator).or_decline()?.iter.replace(Iter::Counter([
            first + threads as i64 * turns * step,
            stop,
            step,
        ]));
    }
    drop(kept);
    written
}

/// What these turns write. `None` if they would fail, or if a written array may share memory with another.
fn slabs_of(touched: &[Touched], block: &[u64], first: i64, turns: i64, step: i64) -> Option<Vec<Elements>> {
    let mut slabs = Vec::new();
    for (this, axis) in touched.iter().filter_map(|one| Some((one, one.written_along?))) {
        let mut slab = Elements::of(this, block);
        let (own, (extent, stride)) = (slab.addresses(), slab.2[axis]);
        let mut others = touched
            .iter()
            .filter(|other| other.variable != this.variable)
            .map(|other| Elements::of(other, block).addresses());
        let is_inside = [first, first + (turns - 1) * step].iter().all(|at| (0..extent as i64).contains(at));
        if !is_inside || others.any(|other| other.start < own.end && own.start < other.end) {
            return None;
        }
        (slab.0, slab.2[axis]) =
            (slab.0.wrapping_add_signed(first as isize * stride), (turns as usize, stride.wrapping_mul(step as isize)));
        slabs.push(slab);
    }
    Some(slabs)
}
