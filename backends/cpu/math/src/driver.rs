//! The loop that runs a formula over arrays: interleaved blocks, then single registers, then a padded tail.
//!
//! A formula leaves its rare lanes to libm. Those are noted as they come and computed together, outside the vector loop.

use std::mem::MaybeUninit;

use crate::simd::{Element, Mask, Register, Registers, Vector};

/// Registers in a block. Fewer leave the latency of the polynomials exposed; more spill as much as they gain.
const INTERLEAVE: usize = 4;
/// The vector loop pauses for libm once this many lanes wait. A block may have added up to 64 by then.
const ENOUGH_RARE: usize = 32;

/// A formula's results, and the rare lanes that it leaves to libm. Those lanes must not have raised any flag.
pub type Evaluated<T, R> = (Vector<T, R>, Mask<T, R>);

/// A function of `N` arguments. `evaluate` may branch on all lanes, but only between paths that agree on each lane.
pub trait Formula<const N: usize> {
    fn libm<T: Element>(arguments: [T; N]) -> T;
    fn evaluate<T: Element, R: Registers>(arguments: [Vector<T, R>; N]) -> Evaluated<T, R>;
}

/// The positions of rare lanes, and their arguments, which the results may since have overwritten.
struct Rare<T, const N: usize> {
    lanes: MaybeUninit<[(usize, [T; N]); ENOUGH_RARE + 64]>,
    count: usize,
}

/// # Safety
///
/// The processor has the register, and the pointers meet the terms of [`crate::Unary`] or [`crate::Binary`].
#[inline(always)]
pub unsafe fn run<F: Formula<N>, T: Element, R: Register, const N: usize>(
    out: *mut T,
    inputs: [*const T; N],
    n: usize,
) {
    let (mut done, block) = (0, Vector::<T, [R; INTERLEAVE]>::LANES);
    let mut rare = Rare { lanes: MaybeUninit::uninit(), count: 0 };
    while done < n {
        // SAFETY: only the caller's elements are touched, and the first `count` rare lanes have been written.
        unsafe {
            let waiting = &mut rare;
            done = if n - done >= block {
                R::enable(
                    #[inline(always)]
                    move || blocks::<F, T, R, N>(out, inputs, done, n, waiting),
                )
            } else {
                R::enable(
                    #[inline(always)]
                    move || rest::<F, T, R, N>(out, inputs, done, n, waiting),
                )
            };
            for lane in 0..std::mem::take(&mut rare.count) {
                let (at, arguments) = rare.lane(lane).read();
                *out.add(at) = F::libm(arguments);
            }
        }
    }
}

/// Runs whole blocks from `done` on, until enough rare lanes wait. Returns where it stopped.
#[inline(always)]
unsafe fn blocks<F: Formula<N>, T: Element, R: Register, const N: usize>(
    out: *mut T,
    inputs: [*const T; N],
    mut done: usize,
    n: usize,
    rare: &mut Rare<T, N>,
) -> usize {
    let mut arguments = [Vector::<T, [R; INTERLEAVE]>::splat(1.0); N];
    while n - done >= Vector::<T, [R; INTERLEAVE]>::LANES && rare.count < ENOUGH_RARE {
        // SAFETY: a whole block remains, and it is read before it is written.
        unsafe {
            for (argument, input) in arguments.iter_mut().zip(inputs) {
                *argument = Vector::load(input.add(done));
            }
            let (results, left) = F::evaluate(arguments);
            if left.any() {
                rare.note(inputs, done, left.bits());
            }
            results.store(out.add(done));
        }
        done += Vector::<T, [R; INTERLEAVE]>::LANES;
    }
    done
}

/// Runs the elements that do not fill a block.
#[inline(always)]
unsafe fn rest<F: Formula<N>, T: Element, R: Register, const N: usize>(
    out: *mut T,
    inputs: [*const T; N],
    mut done: usize,
    n: usize,
    rare: &mut Rare<T, N>,
) -> usize {
    let (lanes, mut arguments) = (Vector::<T, R>::LANES, [Vector::<T, R>::splat(1.0); N]);
    while done < n {
        let count = lanes.min(n - done);
        // SAFETY: only `count` elements from `done` on are touched.
        unsafe {
            for (argument, input) in arguments.iter_mut().zip(inputs) {
                *argument = if count == lanes {
                    Vector::load(input.add(done))
                } else {
                    Vector::load_first(input.add(done), count)
                };
            }
            let (results, left) = F::evaluate(arguments);
            rare.note(inputs, done, left.bits() & ((1 << count) - 1));
            if count == lanes { results.store(out.add(done)) } else { results.store_first(out.add(done), count) }
        }
        done += count;
    }
    n
}

impl<T: Element, const N: usize> Rare<T, N> {
    #[inline(always)]
    fn lane(&mut self, number: usize) -> *mut (usize, [T; N]) {
        self.lanes.as_mut_ptr().cast::<(usize, [T; N])>().wrapping_add(number)
    }

    /// # Safety
    ///
    /// The inputs have an element for each of the `bits`, counted from `first`, and there is room for those.
    #[inline(always)]
    unsafe fn note(&mut self, inputs: [*const T; N], first: usize, mut bits: u64) {
        while bits != 0 {
            let at = first + bits.trailing_zeros() as usize;
            // SAFETY: the caller vouches for this element and for the room.
            unsafe { self.lane(self.count).write((at, inputs.map(|input| *input.add(at)))) };
            (self.count, bits) = (self.count + 1, bits & (bits - 1));
        }
    }
}
