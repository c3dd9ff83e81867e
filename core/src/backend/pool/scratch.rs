//! Memory that a backend borrows from a pool for one piece of work.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Pool, SLACK_BYTES, with_spare_room};
use crate::backend::Buffer;
use crate::error::Result;

/// Up to this size, scratch memory comes in powers of two, so that a few buffers serve all small launches.
const COARSE_BYTES: usize = 1 << 20;

/// A buffer that is idle again once this is dropped. It is no array's, so the pool's limit does not refuse it.
pub struct Scratch {
    buffer: Option<Buffer>,
    pool: Arc<Pool>,
}

impl Scratch {
    /// At least `bytes` with arbitrary contents, from the pool's idle buffers or else from `allocate`.
    pub fn take(pool: &Arc<Pool>, bytes: usize, allocate: &dyn Fn(usize) -> Result<Buffer>) -> Result<Scratch> {
        let rounded = with_spare_room(if bytes <= COARSE_BYTES { bytes.next_power_of_two() } else { bytes });
        let mut idle = pool.idle();
        // The loan is brief, so a loose fit wastes nothing. A far larger buffer would be kept from being swept.
        let buffer = match idle.find(bytes..=rounded.saturating_mul(2)) {
            Some(found) => found,
            None => {
                let below_peak = pool.peak_bytes.load(Relaxed).saturating_sub(pool.used_bytes.load(Relaxed));
                idle.shrink_to(below_peak + SLACK_BYTES);
                idle.allocate(rounded, bytes, allocate)?
            }
        };
        Ok(Scratch { buffer: Some(buffer), pool: pool.clone() })
    }
}

impl Deref for Scratch {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        self.buffer.as_ref().expect("only dropping takes the buffer")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take() {
            self.pool.keep(0, buffer);
        }
    }
}
