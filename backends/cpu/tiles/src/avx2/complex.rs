//! Complex products, whose alternating signs need `addsub`, and quotients, whose two cases need blends.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use ndfuse_types::element::{Complex, Element, Real, divide_complex};
use ndfuse_types::{DType, Op};

use crate::map::kernel::{Kernel, vector_loop};
use crate::{MapLoop, Source, Target};

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    Some(match (op, dtype) {
        (Op::Multiply, DType::C64) => vector_loop::<Product<f32>>,
        (Op::Multiply, DType::C128) => vector_loop::<Product<f64>>,
        (Op::Divide, DType::C64) => vector_loop::<Quotient<f32>>,
        (Op::Divide, DType::C128) => vector_loop::<Quotient<f64>>,
        (Op::Square, DType::C64) => square::<f32>,
        (Op::Square, DType::C128) => square::<f64>,
        _ => return None,
    })
}

unsafe fn square<R: Real>(out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
    // SAFETY: the caller vouches for the one input, which is used twice.
    unsafe { vector_loop::<Product<R>>(out, &[inputs[0]; 3], rows, cols) }
}

struct Product<R>(PhantomData<R>);

impl<R: Real> Kernel for Product<R> {
    type X = Complex<R>;
    type Y = Complex<R>;
    type Z = ();
    type Out = Complex<R>;

    #[inline(always)]
    fn element(x: Complex<R>, y: Complex<R>, (): ()) -> Complex<R> {
        x.times(y)
    }

    #[inline(always)]
    unsafe fn chunk<const N: usize>(out: *mut Complex<R>, x: *const Complex<R>, y: *const Complex<R>, _: *const ()) {
        let lanes = size_of::<__m256>() / size_of::<Complex<R>>();
        for vector in 0..N / lanes {
            // SAFETY: these lanes lie in the chunk, and the caller has AVX2.
            unsafe {
                let (out, x, y) = (out.add(vector * lanes), x.add(vector * lanes), y.add(vector * lanes));
                if size_of::<R>() == 4 {
                    let (x, y) = (_mm256_loadu_ps(x.cast()), _mm256_loadu_ps(y.cast()));
                    let straight = _mm256_mul_ps(_mm256_moveldup_ps(x), y);
                    let crossed = _mm256_mul_ps(_mm256_movehdup_ps(x), _mm256_permute_ps::<0b1011_0001>(y));
                    _mm256_storeu_ps(out.cast(), _mm256_addsub_ps(straight, crossed));
                } else {
                    let (x, y) = (_mm256_loadu_pd(x.cast()), _mm256_loadu_pd(y.cast()));
                    let straight = _mm256_mul_pd(_mm256_movedup_pd(x), y);
                    let crossed = _mm256_mul_pd(_mm256_permute_pd::<0b1111>(x), _mm256_permute_pd::<0b0101>(y));
                    _mm256_storeu_pd(out.cast(), _mm256_addsub_pd(straight, crossed));
                }
            }
        }
    }
}

struct Quotient<R>(PhantomData<R>);

/// Each lane does the operations of [`divide_complex`] and no others, so that it has its bits and its exceptions.
macro_rules! quotient {
    ($real:ty, $split:expr, $low:ident, $high:ident, $load:ident, $store:ident, $splat:ident, $andnot:ident,
     $compare:ident, $blend:ident, $mask:ident, $add:ident, $sub:ident, $mul:ident, $div:ident) => {
        impl Kernel for Quotient<$real> {
            type X = Complex<$real>;
            type Y = Complex<$real>;
            type Z = ();
            type Out = Complex<$real>;

            #[inline(never)]
            fn element(x: Self::X, y: Self::Y, (): ()) -> Self::Out {
                divide_complex(x, y)
            }

            #[inline(always)]
            unsafe fn chunk<const N: usize>(out: *mut Self::Out, x: *const Self::X, y: *const Self::Y, _: *const ()) {
                let lanes = size_of::<__m256>() / size_of::<Self::X>();
                // Two vectors of numbers make one of each part. A short chunk has one vector, which is taken twice.
                let second = if N > lanes { lanes } else { 0 };
                for first in (0..N).step_by(lanes + second) {
                    // SAFETY: these lanes lie in the chunk and are loaded before any is stored. The caller has AVX2.
                    unsafe {
                        let (out, x, y) = (out.add(first), x.add(first), y.add(first));
                        let (x_re, x_im) = $split($load(x.cast()), $load(x.add(second).cast()));
                        let (y_re, y_im) = $split($load(y.cast()), $load(y.add(second).cast()));
                        let sign = $splat(-0.0);
                        let mostly_real = $compare::<_CMP_GE_OQ>($andnot(sign, y_re), $andnot(sign, y_im));
                        let (large, small) = ($blend(y_im, y_re, mostly_real), $blend(y_re, y_im, mostly_real));
                        let is_zero = $mask($compare::<_CMP_EQ_OQ>(large, $splat(0.0)));
                        if is_zero | $mask($compare::<_CMP_UNORD_Q>(y_re, y_im)) != 0 {
                            for at in 0..lanes + second {
                                *out.add(at) = Self::element(*x.add(at), *y.add(at), ());
                            }
                            continue;
                        }
                        let ratio = $div(small, large);
                        let scale = $div($splat(1.0), $add(large, $mul(small, ratio)));
                        let (along, across) = ($blend(x_im, x_re, mostly_real), $blend(x_re, x_im, mostly_real));
                        let re = $mul($add(along, $mul(across, ratio)), scale);
                        let turned = $mul(along, ratio);
                        let im = $sub($blend(turned, across, mostly_real), $blend(across, turned, mostly_real));
                        let im = $mul(im, scale);
                        $store(out.add(second).cast(), $high(re, im));
                        $store(out.cast(), $low(re, im));
                    }
                }
            }
        }
    };
}

#[inline(always)]
unsafe fn split_singles(a: __m256, b: __m256) -> (__m256, __m256) {
    // SAFETY: the caller has AVX2.
    unsafe { (_mm256_shuffle_ps::<0b1000_1000>(a, b), _mm256_shuffle_ps::<0b1101_1101>(a, b)) }
}

#[inline(always)]
unsafe fn split_doubles(a: __m256d, b: __m256d) -> (__m256d, __m256d) {
    // SAFETY: the caller has AVX2.
    unsafe { (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)) }
}

quotient! {
    f32, split_singles, _mm256_unpacklo_ps, _mm256_unpackhi_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_set1_ps,
    _mm256_andnot_ps, _mm256_cmp_ps, _mm256_blendv_ps, _mm256_movemask_ps, _mm256_add_ps, _mm256_sub_ps, _mm256_mul_ps,
    _mm256_div_ps
}
quotient! {
    f64, split_doubles, _mm256_unpacklo_pd, _mm256_unpackhi_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_set1_pd,
    _mm256_andnot_pd, _mm256_cmp_pd, _mm256_blendv_pd, _mm256_movemask_pd, _mm256_add_pd, _mm256_sub_pd, _mm256_mul_pd,
    _mm256_div_pd
}
