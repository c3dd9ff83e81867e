//! A draw inside a kernel, which asks for a few runs of it for each tile.

use ndfuse_core::bytecode::sampling::whole;
use ndfuse_core::bytecode::{Distribution, Draw, Operand};
use ndfuse_core::{DType, Scalar};
use ndfuse_tiles::{Strided, copy_tile};

use super::tile::{SHARERS, TILE};
use super::{Buffers, Dense, Job};

/// The longest stretch of a draw that is made at once.
const STRETCH: usize = 4 * TILE;

pub struct Generator {
    job: Job,
    buffers: Buffers,
    stretch: [u64; STRETCH + SHARERS],
}

impl Generator {
    /// Inlined, its 100 KiB would lie in the frame of every tile, whose pages are touched at each call.
    #[inline(never)]
    pub fn new(distribution: Distribution, dtype: DType, [call, key, first, second]: [Scalar; 4]) -> Box<Generator> {
        let draw = Draw { key: whole(key.number()) as u64, call: whole(call.number()) as u64 };
        let (out, parameters) = (Dense { origin: std::ptr::null_mut(), dtype }, [first, second].map(Operand::Scalar));
        let job = Job::new(distribution, draw, 0..usize::MAX, out, parameters);
        Box::new(Generator { buffers: Buffers::new(&job), job, stretch: [0; STRETCH + SHARERS] })
    }

    /// Writes the numbers at `count` positions, which go from `first` in steps.
    ///
    /// # Safety
    /// There is room for them from `to` on, this many bytes apart.
    pub unsafe fn fill(&mut self, (to, to_step): (*mut u8, isize), first: isize, step: isize, count: usize) {
        let size = self.job.out.dtype.size() as isize;
        let together = if step.unsigned_abs() > SHARERS { 1 } else { STRETCH / step.unsigned_abs().max(1) };
        for done in (0..count).step_by(together) {
            let (to, first) = (to.wrapping_offset(done as isize * to_step), first + done as isize * step);
            let count = together.min(count - done);
            let last = first + (count as isize - 1) * step;
            let start = first.min(last) as usize / SHARERS * SHARERS;
            let is_direct = step == 1 && to_step == size && start == first as usize;
            let place = if is_direct { to } else { self.stretch.as_mut_ptr().cast() };
            self.job.out.origin = place.wrapping_offset(-(start as isize) * size);
            self.job.run(&mut self.buffers, start..first.max(last) as usize + 1);
            if !is_direct {
                let from =
                    Strided { ptr: self.job.out.origin.wrapping_offset(first * size), pitch: 0, step: step * size };
                // SAFETY: the stretch holds these positions, and the caller vouches for `to`.
                unsafe { copy_tile(size as usize, Strided { ptr: to, pitch: 0, step: to_step }, from, 1, count) };
            }
        }
    }
}
