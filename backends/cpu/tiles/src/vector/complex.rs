//! Complex products and quotients, on vectors of real parts and of imaginary parts.

use std::marker::PhantomData;

use ndfuse_math::simd;
use ndfuse_types::element::{Complex, Element, Real, divide_complex};
use ndfuse_types::{DType, Op};

use super::Vector;
use crate::map::kernel::{Kernel, singly, vector_loop};
use crate::{MapLoop, Source, Target};

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    Some(match (op, dtype) {
        (Op::Multiply, DType::C64) => vector_loop::<InParts<f32, false>>,
        (Op::Multiply, DType::C128) => vector_loop::<InParts<f64, false>>,
        (Op::Divide, DType::C64) => vector_loop::<InParts<f32, true>>,
        (Op::Divide, DType::C128) => vector_loop::<InParts<f64, true>>,
        (Op::Square, DType::C64) => square::<f32>,
        (Op::Square, DType::C128) => square::<f64>,
        _ => return None,
    })
}

unsafe fn square<R: Real + simd::Element>(out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
    // SAFETY: the caller vouches for the one input, which is used twice.
    unsafe { vector_loop::<InParts<R, false>>(out, &[inputs[0]; 3], rows, cols) }
}

struct InParts<R, const DIVIDES: bool>(PhantomData<R>);

impl<R: Real + simd::Element, const DIVIDES: bool> Kernel for InParts<R, DIVIDES> {
    type X = Complex<R>;
    type Y = Complex<R>;
    type Z = ();
    type Out = Complex<R>;

    #[inline(always)]
    fn element(x: Complex<R>, y: Complex<R>, (): ()) -> Complex<R> {
        if DIVIDES { divide_complex(x, y) } else { x.times(y) }
    }

    #[inline(always)]
    unsafe fn chunk<const N: usize>(out: *mut Complex<R>, x: *const Complex<R>, y: *const Complex<R>, _: *const ()) {
        let numbers = Vector::<R>::LANES / 2;
        // Two vectors of numbers make one of each part. A short chunk has one vector, which is taken twice.
        let second = if N > numbers { numbers } else { 0 };
        for first in (0..N).step_by(numbers + second) {
            // SAFETY: these lanes lie in the chunk, and are loaded before any is stored.
            unsafe {
                let (out, x, y) = (out.add(first), x.add(first), y.add(first));
                let ([a, b], [c, d]) = (parts(x, second), parts(y, second));
                let result = if DIVIDES { quotient([a, b], [c, d]) } else { Some([a * c - b * d, a * d + b * c]) };
                let Some([re, im]) = result else {
                    singly::<Self>(out, x, y, numbers + second);
                    continue;
                };
                // The compiler would put other numbers in a short chunk's unused lanes, and raise false exceptions.
                let (re, im) = (re.opaque(), im.opaque());
                re.interleave_high(im).store(out.add(second).cast());
                re.interleave_low(im).store(out.cast());
            }
        }
    }
}

#[inline(always)]
unsafe fn parts<R: simd::Element>(numbers: *const Complex<R>, second: usize) -> [Vector<R>; 2] {
    // SAFETY: the caller vouches for both vectors.
    let (first, second) = unsafe { (Vector::load(numbers.cast()), Vector::load(numbers.add(second).cast())) };
    [first.even_lanes(second), first.odd_lanes(second)]
}

/// Each lane does the operations of [`divide_complex`] and no others, so that it has its bits and its exceptions.
/// `None` if a divisor is zero or has a NaN.
#[inline(always)]
fn quotient<R: simd::Element>([x_re, x_im]: [Vector<R>; 2], [y_re, y_im]: [Vector<R>; 2]) -> Option<[Vector<R>; 2]> {
    let is_steep = y_re.abs().below(y_im.abs());
    let (large, small) = (is_steep.select(y_im, y_re), is_steep.select(y_re, y_im));
    if (large.abs().is_zero() | large.abs().above(f64::INFINITY)).any() {
        return None;
    }
    let ratio = small / large.opaque();
    let scale = Vector::splat(1.0) / (large + small * ratio);
    let (along, across) = (is_steep.select(x_im, x_re), is_steep.select(x_re, x_im));
    let turned = along * ratio;
    let im = is_steep.select(turned, across) - is_steep.select(across, turned);
    Some([(along + across * ratio) * scale, im * scale])
}
