//! Shares the picks of an instruction between threads, a block at a time and in order.
//!
//! Work that must keep its order takes turns. In `bincount(f(x), w)` each thread computes `f` for its block at the same
//! time as the others, and then waits until the blocks before its own have been added.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::{Result, Stop};

use crate::threads::Threads;

/// A block has at most this many picks, and about this many bytes of rows.
const BLOCK_PICKS: usize = 1 << 14;
const BLOCK_BYTES: usize = 1 << 18;
/// A thread that has waited this long for its turn lets others have its processor.
const SPINS: u32 = 200;

/// The address of each input's element at index zero, and then the output's.
#[derive(Clone, Copy)]
pub struct Origins(pub [*mut u8; 4]);

// SAFETY: they are only addresses. Threads write different elements, or take turns.
unsafe impl Sync for Origins {}

/// Computes these picks of the produced inputs, and sets those inputs' origins so that the picks lie where their
/// layouts say. They stay there until the next call.
pub type Produce<'a> = dyn FnMut(Range<usize>, &mut Origins) -> Result<()> + 'a;

/// A kernel that computes some of an instruction's inputs.
pub trait Producer: Sync {
    /// The picks in a block. Each block but the last has exactly as many.
    fn block(&self) -> usize;

    /// Calls `work` on one thread, or on several if that helps.
    fn share(&self, work: &(dyn Fn(&mut Produce<'_>) + Sync));
}

pub struct Work<'a> {
    pub threads: &'a Threads,
    pub picks: usize,
    pub row_bytes: usize,
    /// How long one thread would take for the part that needs no turns.
    pub nanoseconds: usize,
    pub origins: Origins,
    pub producer: Option<&'a dyn Producer>,
}

#[derive(Default)]
struct Progress {
    /// How many blocks have been given out, and how many have had their turn.
    given: AtomicUsize,
    turns: AtomicUsize,
    /// A thread has left with an error or a panic, so its block's turn will never come.
    is_abandoned: AtomicBool,
}

/// One thread's source of blocks.
pub struct Blocks<'a, 'p> {
    work: &'a Work<'a>,
    length: usize,
    progress: &'a Progress,
    stop: Stop,
    produce: &'a mut Produce<'p>,
}

pub struct Block {
    number: usize,
    pub picks: Range<usize>,
    pub origins: Origins,
}

impl Work<'_> {
    /// Whether it is one block at most.
    #[inline]
    pub fn is_short(&self) -> bool {
        self.picks <= BLOCK_PICKS && self.picks.saturating_mul(self.row_bytes) <= BLOCK_BYTES
    }

    /// Calls `work` on one or more threads, until all blocks have been given out or one call has failed.
    pub fn share(&self, work: impl Fn(&mut Blocks<'_, '_>) -> Result<()> + Sync) -> Result<()> {
        let (progress, stop) = (Progress::default(), Stop::current());
        let length = self.producer.map_or((BLOCK_BYTES / self.row_bytes).clamp(1, BLOCK_PICKS), Producer::block);
        if self.producer.is_none() && !(self.picks > length && self.threads.would_help(self.nanoseconds)) {
            return work(&mut Blocks { work: self, length, progress: &progress, stop, produce: &mut |_, _| Ok(()) });
        }
        let failure = Mutex::new(None);
        let run = |produce: &mut Produce<'_>| {
            let mut leaving = Leaving { progress: &progress, has_finished: false };
            match work(&mut Blocks { work: self, length, progress: &progress, stop, produce }) {
                Ok(()) => leaving.has_finished = true,
                Err(error) => _ = failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error),
            }
        };
        match self.producer {
            Some(producer) => producer.share(&run),
            None => self.threads.run(self.picks.div_ceil(length), true, &|_| run(&mut |_, _| Ok(()))),
        }
        failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }
}

struct Leaving<'a> {
    progress: &'a Progress,
    has_finished: bool,
}

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.progress.is_abandoned.fetch_or(!self.has_finished, Relaxed);
    }
}

impl Blocks<'_, '_> {
    pub fn next(&mut self) -> Result<Option<Block>> {
        if self.stop.is_asked() || self.progress.is_abandoned.load(Relaxed) {
            return Ok(None);
        }
        let number = self.progress.given.fetch_add(1, Relaxed);
        let picks = number * self.length..self.work.picks.min((number + 1) * self.length);
        if picks.is_empty() {
            return Ok(None);
        }
        let mut origins = self.work.origins;
        (self.produce)(picks.clone(), &mut origins)?;
        Ok(Some(Block { number, picks, origins }))
    }

    /// Runs `work` after that of all earlier blocks, each of which must take a turn too. `None` if one of them failed.
    pub fn in_turn<T>(&self, block: &Block, work: impl FnOnce() -> T) -> Option<T> {
        let mut spins = 0;
        while self.progress.turns.load(Acquire) != block.number {
            if self.progress.is_abandoned.load(Relaxed) {
                return None;
            }
            if spins < SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
        let result = work();
        self.progress.turns.store(block.number + 1, Release);
        Some(result)
    }
}
