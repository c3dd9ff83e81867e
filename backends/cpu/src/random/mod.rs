//! Random arrays. `bits` makes a tile's worth of Philox blocks, and loops over the functions of
//! [`ndfuse_core::bytecode::sampling`], which the compiler vectorises, turn them into elements.

mod bits;
mod counts;
mod generator;
mod reals;
mod tile;

use std::ops::Range;

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::sampling::{Count, Interval, whole};
use ndfuse_core::bytecode::{Distribution, Draw, Instruction, Operand};
use ndfuse_core::{DType, Flags, Number, Scalar};

use crate::threads::Threads;
use counts::Prepared;
pub use generator::Generator;
use reals::Parameter;
use tile::{TILE, Tile};

const TASK_ELEMENTS: usize = 16 * TILE;
const _: () = assert!(ndfuse_core::backend::DRAW_GRAIN.is_multiple_of(TILE));

/// A C-contiguous array.
#[derive(Clone, Copy)]
struct Dense {
    origin: *mut u8,
    dtype: DType,
}

// SAFETY: it holds only an address; tasks write different elements.
unsafe impl Sync for Dense {}

impl Dense {
    /// # Safety
    /// The array has the tile's elements, which are of the size of `T`, and nothing else uses them meanwhile.
    #[inline(always)]
    unsafe fn part<'a, T>(self, tile: &Tile) -> &'a mut [T] {
        // SAFETY: the caller vouches for the elements.
        unsafe { std::slice::from_raw_parts_mut(self.origin.cast::<T>().wrapping_add(tile.first), tile.length) }
    }
}

/// Whoever makes one promises that its arrays have the elements from `start` to `end`, and that nothing else touches them.
struct Job {
    distribution: Distribution,
    draw: Draw,
    start: usize,
    end: usize,
    out: Dense,
    /// A distribution with one parameter has it twice.
    parameters: [Operand<Dense>; 2],
    prepared: Option<Prepared>,
}

/// One thread's room for a tile.
struct Buffers {
    tile: Tile,
    parameters: [Parameter; 2],
    spare: [[f64; TILE]; 2],
    wide: [f64; TILE],
}

impl Buffers {
    #[inline]
    fn new(job: &Job) -> Buffers {
        let parameters = [0, 1].map(|which| Parameter {
            values: [job.parameter(which, job.start).parts().0; TILE],
            is_scalar: matches!(job.parameters[which], Operand::Scalar(_)),
        });
        Buffers { tile: Tile::new(job.draw), parameters, spare: [[0.0; TILE]; 2], wide: [0.0; TILE] }
    }
}

/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with a `Random` instruction. Its arrays hold the draw from
/// position `start` on, which is a multiple of [`TILE`].
pub unsafe fn fill(
    threads: &Threads,
    distribution: Distribution,
    call: u64,
    start: usize,
    instruction: &Instruction<Arg<'_>>,
) -> Flags {
    let size = instruction.out.layout.size();
    let Instruction { out, inputs, .. } = instruction.map(|array| Dense {
        origin: array.host_origin().wrapping_sub(start * array.layout.dtype.size()),
        dtype: array.layout.dtype,
    });
    let Operand::Scalar(key) = inputs[0] else { unreachable!("the key is a scalar") };
    let (draw, parameters) = (Draw { key: whole(key.number()) as u64, call }, [inputs[1], inputs[inputs.len() - 1]]);
    let job = Job::new(distribution, draw, start..start + size, out, parameters);
    threads.run(size.div_ceil(TASK_ELEMENTS), size > 2 * TASK_ELEMENTS, &|tasks| {
        let mut buffers = Buffers::new(&job);
        for first in tasks.map(|task| start + task * TASK_ELEMENTS) {
            job.run(&mut buffers, first..job.end.min(first + TASK_ELEMENTS));
        }
    });
    Flags::NONE
}

impl Job {
    fn new(
        distribution: Distribution,
        draw: Draw,
        all: Range<usize>,
        out: Dense,
        parameters: [Operand<Dense>; 2],
    ) -> Job {
        let mut job = Job { distribution, draw, start: all.start, end: all.end, out, parameters, prepared: None };
        // A table is not worth making for a few elements.
        if matches!(distribution, Distribution::Binomial | Distribution::Poisson) && job.has_scalars() && all.len() > 32
        {
            job.prepared = Some(Prepared::new(job.count(all.start)));
        }
        job
    }

    /// Makes the elements at these positions, which nothing else touches meanwhile.
    fn run(&self, buffers: &mut Buffers, positions: Range<usize>) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.work_with_avx2(buffers, positions) };
        }
        self.work(buffers, positions);
    }

    fn has_scalars(&self) -> bool {
        self.parameters.iter().all(|parameter| matches!(parameter, Operand::Scalar(_)))
    }

    #[inline(always)]
    fn parameter(&self, which: usize, at: usize) -> Number {
        assert!((self.start..self.end).contains(&at));
        match self.parameters[which] {
            Operand::Scalar(scalar) => scalar.number(),
            Operand::Array(Dense { origin, dtype }) => {
                // SAFETY: the array has this element.
                unsafe { Scalar::read(dtype, origin.wrapping_add(at * dtype.size())) }.number()
            }
        }
    }

    #[inline(always)]
    fn interval(&self, at: usize) -> Interval {
        Interval::new(whole(self.parameter(0, at)), whole(self.parameter(1, at)))
    }

    #[inline(always)]
    fn count(&self, at: usize) -> Count {
        let last = self.parameter(1, at).parts().0;
        match self.distribution {
            Distribution::Binomial => Count::binomial(whole(self.parameter(0, at)) as i64, last),
            _ => Count::poisson(last),
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn work_with_avx2(&self, buffers: &mut Buffers, positions: Range<usize>) {
        self.work(buffers, positions);
    }

    #[inline(always)]
    fn work(&self, Buffers { tile, parameters, spare, wide }: &mut Buffers, positions: Range<usize>) {
        for first in positions.clone().step_by(TILE) {
            (tile.first, tile.length) = (first, TILE.min(positions.end - first));
            // SAFETY: the tile lies inside the arrays, no other task has it, and each `T` has the output's size.
            unsafe {
                match (self.distribution, self.out.dtype.size()) {
                    (Distribution::Integers, 1) if self.has_scalars() => self.bytes(tile),
                    (Distribution::Integers, 1) => self.integers(tile, DType::U8, |value| value as u8),
                    (Distribution::Integers, 2) => self.integers(tile, DType::U16, |value| value as u16),
                    (Distribution::Integers, 4) => self.integers(tile, DType::U32, |value| value as u32),
                    (Distribution::Integers, _) => self.integers(tile, DType::U64, |value| value),
                    (Distribution::Binomial | Distribution::Poisson, _) => self.counts(tile, wide),
                    _ => self.reals(tile, parameters, spare, wide),
                }
            }
        }
    }

    /// # Safety
    /// As for [`Dense::part`] on the output.
    #[inline(always)]
    unsafe fn integers<T>(&self, tile: &mut Tile, dtype: DType, narrow: impl Fn(u64) -> T) {
        // SAFETY: the caller's promise is passed on.
        let (out, first) = (unsafe { self.out.part::<T>(tile) }, tile.first);
        let (bits, draw, common) =
            (Interval::bits(dtype), self.draw, self.has_scalars().then(|| self.interval(self.start)));
        let (words, sharers) = (tile.shared_blocks(bits).as_flattened(), (u64::BITS / bits) as usize);
        let elements = out.iter_mut().zip(0..TILE);
        if let Some(interval) = common {
            for (out, at) in elements {
                *out = narrow(interval.element(words[at / sharers], bits, draw, first + at));
            }
        } else {
            for (out, at) in elements {
                *out = narrow(self.interval(first + at).element(words[at / sharers], bits, draw, first + at));
            }
        }
    }

    /// Integers of one byte between scalar bounds. A run in which one is rejected is made again, one at a time.
    ///
    /// # Safety
    /// As for [`Dense::part`] on the output.
    #[inline(always)]
    unsafe fn bytes(&self, tile: &mut Tile) {
        const RUN: usize = 64;
        // SAFETY: the caller's promise is passed on.
        let (out, first, interval) = (unsafe { self.out.part::<u8>(tile) }, tile.first, self.interval(self.start));
        let words = tile.shared_blocks(u16::BITS).as_flattened();
        // SAFETY: a word is four `u16`s, the lowest first.
        let bits = unsafe { std::slice::from_raw_parts(words.as_ptr().cast::<u16>(), 4 * words.len()) };
        for (out, start) in out.chunks_mut(RUN).zip((0..).step_by(RUN)) {
            if !interval.try_bytes(&bits[start..], out) {
                for (out, at) in out.iter_mut().zip(start..) {
                    *out = interval.element(words[at / 4], u16::BITS, self.draw, first + at) as u8;
                }
            }
        }
    }

    /// # Safety
    /// As for [`Dense::part`] on the output.
    #[inline(always)]
    unsafe fn counts(&self, tile: &mut Tile, spare: &mut [f64; TILE]) {
        // SAFETY: the caller's promise is passed on.
        let (out, first) = (unsafe { self.out.part::<i64>(tile) }, tile.first);
        if let Some(prepared) = &self.prepared {
            return prepared.fill(tile, spare, out);
        }
        for ((out, &word), at) in out.iter_mut().zip(tile.words()).zip(first..) {
            *out = self.count(at).element(word, self.draw, at);
        }
    }

    /// # Safety
    /// As for [`Dense::part`] on the output.
    #[inline(always)]
    unsafe fn reals(
        &self,
        tile: &mut Tile,
        parameters: &mut [Parameter; 2],
        spare: &mut [[f64; TILE]; 2],
        wide: &mut [f64; TILE],
    ) {
        let is_single = self.out.dtype == DType::F32;
        for (given, Parameter { values, .. }) in self.parameters.iter().zip(&mut *parameters) {
            let Operand::Array(Dense { origin, .. }) = *given else { continue };
            for (value, at) in values[..tile.length].iter_mut().zip(tile.first..) {
                // SAFETY: a parameter has the output's type and size.
                *value = unsafe {
                    if is_single {
                        (*origin.cast::<f32>().wrapping_add(at)).into()
                    } else {
                        *origin.cast::<f64>().wrapping_add(at)
                    }
                };
            }
        }
        // SAFETY: the caller's promise is passed on, and the type is the output's.
        let out = if is_single { &mut wide[..tile.length] } else { unsafe { self.out.part(tile) } };
        reals::fill(self.distribution, self.out.dtype, tile, parameters, spare, out);
        if is_single {
            // SAFETY: as above.
            unsafe { self.out.part::<f32>(tile) }.iter_mut().zip(wide).for_each(|(out, value)| *out = *value as f32);
        }
    }
}
