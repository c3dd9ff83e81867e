//! Keeps freed buffers for reuse: filling fresh pages costs four times as much as filling used ones.

mod scratch;
mod sweeper;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use scratch::Scratch;
pub(super) use sweeper::free_all_idle;

use super::Buffer;
use crate::error::{Error, Result};

/// How far the buffers in use and the idle ones together may exceed the most that was ever in use.
const SLACK_BYTES: usize = 64 << 20;
const MOST_IDLE_BUFFERS: usize = 256;
/// Less idle memory than this is not worth a thread to give it back.
const SWEPT_FROM_BYTES: usize = 1 << 20;
const NO_LIMIT: usize = usize::MAX;

pub struct Pool {
    /// Smaller buffers go straight back to their allocator.
    keeps_from: usize,
    /// The most that the buffers in use and the idle ones may hold together.
    limit: AtomicUsize,
    idle: Arc<Mutex<Idle>>,
    pub(crate) used_bytes: AtomicUsize,
    pub(crate) peak_bytes: AtomicUsize,
    /// Buffers handed to arrays, reused or not.
    pub(crate) allocations: AtomicU64,
}

#[derive(Default)]
struct Idle {
    /// Oldest first, each with the number of sweeps that it has seen.
    buffers: Vec<(Buffer, u8)>,
    bytes: usize,
    /// The generation of the sweeper that knows of these.
    watched_by: Option<u32>,
}

impl Idle {
    fn remove(&mut self, position: usize) -> Buffer {
        let (buffer, _) = self.buffers.remove(position);
        self.bytes -= buffer.bytes();
        buffer
    }

    /// Takes out the newest buffer of these sizes, which is the likeliest to be in cache.
    fn find(&mut self, sizes: RangeInclusive<usize>) -> Option<Buffer> {
        let found = self.buffers.iter().rposition(|(buffer, _)| sizes.contains(&buffer.bytes()))?;
        Some(self.remove(found))
    }

    /// A new buffer of the `wanted` size, or else of the `least` size once nothing is idle.
    fn allocate(&mut self, wanted: usize, least: usize, allocate: &dyn Fn(usize) -> Result<Buffer>) -> Result<Buffer> {
        match allocate(wanted) {
            Err(Error::Memory(_)) => {
                self.shrink_to(0);
                allocate(least)
            }
            outcome => outcome,
        }
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes {
            self.remove(0);
        }
    }
}

/// A size with a little spare room, so that an array that is slightly larger, such as a grid with its border, fits too.
fn with_spare_room(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 128).max(64))
}

/// Runs `work`. If it finds no memory, it runs once more after every pool has freed its idle buffers.
pub fn making_room<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    match work() {
        Err(Error::Memory(_)) if free_all_idle() => work(),
        outcome => outcome,
    }
}

impl Pool {
    pub fn new(keeps_from: usize) -> Pool {
        let (idle, used_bytes, peak_bytes, allocations) = Default::default();
        Pool { keeps_from, limit: AtomicUsize::new(NO_LIMIT), idle, used_bytes, peak_bytes, allocations }
    }

    /// A buffer of at least `bytes`, from the idle ones or else from `allocate`.
    #[inline]
    pub(crate) fn take(&self, bytes: usize, allocate: impl Fn(usize) -> Result<Buffer>) -> Result<Buffer> {
        let is_direct = bytes < self.keeps_from && self.limit().is_none();
        let buffer = if is_direct { allocate(bytes)? } else { self.reuse_or_allocate(bytes, &allocate)? };
        self.allocations.fetch_add(1, Relaxed);
        let used = self.used_bytes.fetch_add(buffer.bytes(), Relaxed) + buffer.bytes();
        if used > self.peak_bytes.load(Relaxed) {
            self.peak_bytes.fetch_max(used, Relaxed);
        }
        Ok(buffer)
    }

    fn reuse_or_allocate(&self, bytes: usize, allocate: &dyn Fn(usize) -> Result<Buffer>) -> Result<Buffer> {
        let mut idle = self.idle();
        let (used, limit) = (self.used_bytes.load(Relaxed), self.limit.load(Relaxed));
        let Some(below_limit) = limit.checked_sub(used.saturating_add(bytes)) else {
            return Err(Error::Memory(format!(
                "Unable to allocate {bytes} bytes: arrays hold {used} already, and memory_limit is {limit}"
            )));
        };
        // Under a limit there is no spare room, so that arrays which add up to the limit fit.
        let (rounded, largest) = match limit {
            NO_LIMIT => (with_spare_room(bytes), with_spare_room(bytes).max(bytes + bytes / 8)),
            _ => (bytes, bytes),
        };
        if let Some(found) = idle.find(bytes..=largest) {
            return Ok(found);
        }
        idle.shrink_to(below_limit.min(self.peak_bytes.load(Relaxed).saturating_sub(used + rounded) + SLACK_BYTES));
        idle.allocate(rounded, bytes, allocate)
    }

    #[inline]
    pub(crate) fn give_back(&self, buffer: Buffer) {
        if buffer.bytes() < self.keeps_from {
            self.used_bytes.fetch_sub(buffer.bytes(), Relaxed);
        } else {
            self.keep(buffer.bytes(), buffer);
        }
    }

    /// Makes a buffer idle, of which `counted` bytes were counted as in use.
    fn keep(&self, counted: usize, buffer: Buffer) {
        let mut idle = self.idle();
        let used = self.used_bytes.fetch_sub(counted, Relaxed) - counted;
        if idle.buffers.len() == MOST_IDLE_BUFFERS {
            idle.remove(0);
        }
        idle.bytes += buffer.bytes();
        idle.buffers.push((buffer, 0));
        // The limit may have been lowered below what arrays held.
        idle.shrink_to(self.limit.load(Relaxed).saturating_sub(used));
        let generation = Some(ndfuse_os::process::forks());
        if idle.bytes >= SWEPT_FROM_BYTES && idle.watched_by != generation {
            idle.watched_by = generation;
            drop(idle);
            sweeper::watch(self.idle.clone());
        }
    }

    /// The bytes in use and the idle ones.
    pub(crate) fn total_bytes(&self) -> usize {
        let idle = self.idle();
        idle.bytes + self.used_bytes.load(Relaxed)
    }

    /// Frees the idle buffers, and says how many bytes they held.
    pub(crate) fn free_idle(&self) -> usize {
        let mut idle = self.idle();
        idle.buffers.clear();
        std::mem::take(&mut idle.bytes)
    }

    #[inline]
    pub(crate) fn limit(&self) -> Option<usize> {
        Some(self.limit.load(Relaxed)).filter(|&limit| limit != NO_LIMIT)
    }

    pub(crate) fn set_limit(&self, limit: Option<usize>) {
        let (mut idle, limit) = (self.idle(), limit.unwrap_or(NO_LIMIT));
        self.limit.store(limit, Relaxed);
        idle.shrink_to(limit.saturating_sub(self.used_bytes.load(Relaxed)));
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
