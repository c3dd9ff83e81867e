//! Working memory that each thread reuses from launch to launch, so that it is in cache.

use std::cell::RefCell;

use ndfuse_core::backend::Buffer;
use ndfuse_core::{Error, Result};

const SMALLEST_BYTES: usize = 4096;
const LARGEST_KEPT_BYTES: usize = 4 << 20;
const MOST_KEPT: usize = 8;

thread_local!(static IDLE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) });

/// Memory with arbitrary contents that starts at a cache line.
pub struct Scratch(Option<Buffer>);

impl Scratch {
    pub fn new(bytes: usize) -> Result<Scratch> {
        let reuse = |idle: &RefCell<Vec<Buffer>>| {
            let mut idle = idle.borrow_mut();
            idle.iter().rposition(|buffer| buffer.bytes() >= bytes).map(|found| idle.remove(found))
        };
        match IDLE.try_with(reuse).ok().flatten().or_else(|| Buffer::host(bytes.max(SMALLEST_BYTES))) {
            None => Err(Error::Memory(format!("Unable to allocate {bytes} bytes of working memory"))),
            buffer => Ok(Scratch(buffer)),
        }
    }

    pub fn ptr(&self) -> *mut u8 {
        self.0.as_ref().map_or(std::ptr::null_mut(), Buffer::host_ptr)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Some(buffer) = self.0.take().filter(|buffer| buffer.bytes() <= LARGEST_KEPT_BYTES) else { return };
        // A thread that is exiting has no list any more, and frees the buffer.
        _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            if idle.len() == MOST_KEPT {
                idle.remove(0);
            }
            idle.push(buffer);
        });
    }
}
