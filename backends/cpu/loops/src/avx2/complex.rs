//! Complex products, whose alternating signs need `addsub`.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use ndfuse_types::element::{Complex, Element, Real};
use ndfuse_types::{DType, Op};

use crate::map::kernel::{Kernel, vector_loop};
use crate::{MapLoop, Source, Target};

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    Some(match (op, dtype) {
        (Op::Multiply, DType::C64) => vector_loop::<Product<f32>>,
        (Op::Multiply, DType::C128) => vector_loop::<Product<f64>>,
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
