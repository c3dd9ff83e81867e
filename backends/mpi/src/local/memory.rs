//! One rank's memory, on the host or on its device, and a pool of it.

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::backend::{Buffer, DeviceMemory};
use ndfuse_core::{DType, Error, Result};

use crate::room;

/// How far the buffers in use and the idle ones together may exceed the most that was ever in use.
const SLACK_BYTES: usize = 4 << 20;
const MOST_IDLE_BUFFERS: usize = 64;

#[derive(Default)]
struct Stock {
    /// Oldest first.
    idle: Vec<Buffer>,
    used: usize,
    peak: usize,
}

#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Stock>>);

/// A buffer that returns to its pool.
pub struct Memory {
    buffer: Option<Buffer>,
    pool: Pool,
}

impl Pool {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn peak_bytes(&self) -> usize {
        self.stock().peak
    }

    /// Memory with arbitrary contents, on the device or else on the host.
    pub fn take(&self, bytes: usize, device: Option<&dyn DeviceMemory>) -> Result<Arc<Memory>> {
        let (mut stock, bytes) = (self.stock(), bytes.max(1));
        let suits = |buffer: &Buffer| {
            (bytes..=bytes + bytes / 16).contains(&buffer.bytes()) && buffer.host_ptr().is_null() == device.is_some()
        };
        let allocate = || match device {
            Some(device) => device.alloc(bytes, DType::U8, &[bytes]),
            None => {
                Buffer::host(bytes).ok_or_else(|| Error::Memory(format!("Unable to allocate {}", room::show(bytes))))
            }
        };
        let buffer = match stock.idle.iter().rposition(suits) {
            Some(found) => stock.idle.remove(found),
            None => {
                let room = stock.peak.saturating_sub(stock.used + bytes) + SLACK_BYTES;
                while stock.idle.iter().map(Buffer::bytes).sum::<usize>() > room {
                    stock.idle.remove(0);
                }
                allocate().or_else(|_| {
                    stock.idle.clear();
                    allocate()
                })?
            }
        };
        stock.used += buffer.bytes();
        stock.peak = stock.peak.max(stock.used);
        Ok(Arc::new(Memory { buffer: Some(buffer), pool: self.clone() }))
    }
}

impl Deref for Memory {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        self.buffer.as_ref().expect("only dropping takes the buffer")
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut stock = self.pool.stock();
        stock.used -= self.bytes();
        if stock.idle.len() == MOST_IDLE_BUFFERS {
            stock.idle.remove(0);
        }
        stock.idle.extend(self.buffer.take());
    }
}

/// Some bytes of host memory. A rank has one thread and runs no kernel while it looks at them, and never looks at
/// bytes through one of these while it changes them through another.
#[derive(Clone)]
pub struct Bytes {
    memory: Arc<Memory>,
    range: Range<usize>,
}

impl Bytes {
    pub(super) fn new(memory: Arc<Memory>, range: Range<usize>) -> Bytes {
        assert!(!memory.host_ptr().is_null() && range.start <= range.end && range.end <= memory.bytes());
        Bytes { memory, range }
    }

    pub fn part(&self, range: &Range<usize>) -> Bytes {
        assert!(range.end <= self.len());
        Bytes::new(self.memory.clone(), self.range.start + range.start..self.range.start + range.end)
    }

    pub(super) fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `new` checked the range, and nothing changes these bytes meanwhile, as the type says.
        unsafe { std::slice::from_raw_parts(self.memory.host_ptr().add(self.range.start), self.range.len()) }
    }
}

impl std::ops::DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: `new` checked the range, and nothing else looks at these bytes meanwhile, as the type says.
        unsafe { std::slice::from_raw_parts_mut(self.memory.host_ptr().add(self.range.start), self.range.len()) }
    }
}
