//! Keeps freed buffers for reuse: filling fresh pages costs four times as much as filling used ones.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Buffer;
use crate::error::{Error, Result};

/// How far the buffers in use and the idle ones together may exceed the most that was ever in use.
const SLACK_BYTES: usize = 64 << 20;
const MOST_IDLE_BUFFERS: usize = 256;

pub(crate) struct Pool {
    /// Smaller buffers go straight back to their allocator.
    keeps_from: usize,
    /// Oldest first.
    idle: Mutex<Vec<Buffer>>,
    pub used_bytes: AtomicUsize,
    pub peak_bytes: AtomicUsize,
    /// Buffers handed out, reused or not.
    pub allocations: AtomicU64,
}

impl Pool {
    pub fn new(keeps_from: usize) -> Pool {
        let (used_bytes, peak_bytes, allocations) = Default::default();
        Pool { keeps_from, idle: Mutex::default(), used_bytes, peak_bytes, allocations }
    }

    /// A buffer of at least `bytes`, from the idle ones or else from `allocate`.
    #[inline]
    pub fn take(&self, bytes: usize, allocate: impl Fn(usize) -> Result<Buffer>) -> Result<Buffer> {
        let buffer = if bytes < self.keeps_from { allocate(bytes)? } else { self.take_large(bytes, &allocate)? };
        self.allocations.fetch_add(1, Relaxed);
        let used = self.used_bytes.fetch_add(buffer.bytes(), Relaxed) + buffer.bytes();
        if used > self.peak_bytes.load(Relaxed) {
            self.peak_bytes.fetch_max(used, Relaxed);
        }
        Ok(buffer)
    }

    fn take_large(&self, bytes: usize, allocate: &dyn Fn(usize) -> Result<Buffer>) -> Result<Buffer> {
        let mut idle = self.idle();
        // The newest is the likeliest to be in cache.
        if let Some(found) = idle.iter().rposition(|buffer| (bytes..=bytes + bytes / 8).contains(&buffer.bytes())) {
            return Ok(idle.remove(found));
        }
        // A little spare room lets an array that is slightly larger, such as a grid with its border, reuse this one.
        let rounded = bytes.next_multiple_of((bytes.next_power_of_two() / 128).max(64));
        let room = self.peak_bytes.load(Relaxed).saturating_sub(self.used_bytes.load(Relaxed) + rounded) + SLACK_BYTES;
        let mut idle_bytes: usize = idle.iter().map(Buffer::bytes).sum();
        while idle_bytes > room {
            idle_bytes -= idle.remove(0).bytes();
        }
        match allocate(rounded) {
            Err(Error::Memory(_)) => {
                idle.clear();
                allocate(bytes)
            }
            outcome => outcome,
        }
    }

    #[inline]
    pub fn give_back(&self, buffer: Buffer) {
        self.used_bytes.fetch_sub(buffer.bytes(), Relaxed);
        if buffer.bytes() >= self.keeps_from {
            let mut idle = self.idle();
            if idle.len() == MOST_IDLE_BUFFERS {
                idle.remove(0);
            }
            idle.push(buffer);
        }
    }

    pub fn idle(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
