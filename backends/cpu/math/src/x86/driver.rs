//! The loops that run a kernel over arrays: interleaved blocks, then single registers, then a padded tail.

use super::vector::{Element, Mask, Registers, Vector};
use crate::{Binary, Unary, Width};
use std::arch::x86_64::{__m256i, __m512i};
use std::mem::transmute_copy;

/// Registers in a block. Fewer leave the latency of the polynomials exposed; more spill as much as they gain.
const INTERLEAVE: usize = 4;

/// A kernel's results, and the rare lanes that it leaves to libm. Those lanes must not have raised any flag.
pub type Evaluated<T, R> = (Vector<T, R>, Mask<T, R>);

/// A function of one argument. `evaluate` may branch on all lanes, but only between paths that agree on each lane.
pub trait UnaryKernel {
    const LIBM_F32: fn(f32) -> f32;
    const LIBM_F64: fn(f64) -> f64;
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R>;
}

/// A function of two arguments, under the same terms as [`UnaryKernel`].
pub trait BinaryKernel {
    const LIBM_F32: fn(f32, f32) -> f32;
    const LIBM_F64: fn(f64, f64) -> f64;
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R>;
}

/// Defines the loop for one kind of kernel and one width of register.
macro_rules! array_loop {
    ($features:literal, $register:ty, $name:ident, $kernel:ident, $($input:ident),+) => {
        /// # Safety
        ///
        /// The processor has the features, and the pointers meet the terms of [`crate::Unary`] or [`crate::Binary`].
        #[target_feature(enable = $features)]
        pub unsafe fn $name<K: $kernel, T: Element>(out: *mut T, $($input: *const T,)+ n: usize) {
            /// Replaces the `rare` lanes of `results`, whose inputs must be readable, by libm's.
            #[cold]
            #[inline(never)]
            #[target_feature(enable = $features)]
            unsafe fn patch<K: $kernel, T: Element>(results: *mut T, $($input: *const T,)+ mut rare: u64) {
                // libm may use SSE encodings, which are slow on some processors while upper halves are in use.
                std::arch::x86_64::_mm256_zeroupper();
                while rare != 0 {
                    let lane = rare.trailing_zeros() as usize;
                    rare &= rare - 1;
                    // SAFETY: the caller vouches for this lane, and `IS_DOUBLE` says which type `T` is.
                    unsafe {
                        *results.add(lane) = if T::IS_DOUBLE {
                            transmute_copy(&K::LIBM_F64($(*$input.add(lane).cast()),+))
                        } else {
                            transmute_copy(&K::LIBM_F32($(*$input.add(lane).cast()),+))
                        };
                    }
                }
            }

            /// Finishes the results in a buffer, because `out` may be an input that libm has yet to read. Only
            /// the `live` lanes have inputs.
            #[inline(always)]
            unsafe fn finish<K: $kernel, T: Element, R: Registers>(
                (results, rare): Evaluated<T, R>,
                $($input: *const T,)+
                live: u64,
            ) -> Vector<T, R> {
                if !rare.any() {
                    return results;
                }
                let mut buffer = results;
                // SAFETY: a vector is an array of its lanes, and the caller vouches for the inputs of live lanes.
                unsafe { patch::<K, T>((&raw mut buffer).cast(), $($input,)+ rare.bits() & live) };
                buffer
            }

            /// Runs the elements that do not fill an interleaved block.
            #[inline(never)]
            #[target_feature(enable = $features)]
            unsafe fn remainder<K: $kernel, T: Element>(out: *mut T, $($input: *const T,)+ mut done: usize, n: usize) {
                let lanes = Vector::<T, $register>::LANES;
                while done < n {
                    let count = n - done;
                    let full = count >= lanes;
                    // SAFETY: only elements from `done` and below `n` are touched.
                    unsafe {
                        $(let $input = $input.add(done);)+
                        let evaluated = K::evaluate($(
                            if full { Vector::load($input) } else { Vector::load_first($input, count) }
                        ),+);
                        let results = finish::<K, T, $register>(evaluated, $($input,)+ (1 << count.min(lanes)) - 1);
                        if full { results.store(out.add(done)) } else { results.store_first(out.add(done), count) }
                    }
                    done += lanes;
                }
            }

            let (mut done, block) = (0, Vector::<T, [$register; INTERLEAVE]>::LANES);
            while n - done >= block {
                // SAFETY: a whole block remains, and it is read before it is written.
                unsafe {
                    $(let $input = $input.add(done);)+
                    let evaluated = K::evaluate($(Vector::load($input)),+);
                    finish::<K, T, [$register; INTERLEAVE]>(evaluated, $($input,)+ u64::MAX).store(out.add(done));
                }
                done += block;
            }
            if done < n {
                // SAFETY: the pointers and the length are the caller's.
                unsafe { remainder::<K, T>(out, $($input,)+ done, n) };
            }
        }
    };
}

array_loop!("avx2,fma", __m256i, unary_avx2, UnaryKernel, x);
array_loop!("avx2,fma", __m256i, binary_avx2, BinaryKernel, x, y);
array_loop!("avx512f,avx512dq", __m512i, unary_avx512, UnaryKernel, x);
array_loop!("avx512f,avx512dq", __m512i, binary_avx512, BinaryKernel, x, y);

pub fn unary_loop<K: UnaryKernel, T: Element>(width: Width) -> Unary<T> {
    match width {
        Width::Avx2 => unary_avx2::<K, T>,
        Width::Avx512 => unary_avx512::<K, T>,
    }
}

pub fn binary_loop<K: BinaryKernel, T: Element>(width: Width) -> Binary<T> {
    match width {
        Width::Avx2 => binary_avx2::<K, T>,
        Width::Avx512 => binary_avx512::<K, T>,
    }
}
