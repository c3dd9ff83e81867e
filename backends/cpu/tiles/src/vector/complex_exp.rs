//! The complex exponential, from the real vector functions.

use ndfuse_math::Loop;
use ndfuse_math::simd::{Baseline, Register};
use ndfuse_types::element::{Complex, Real};
use ndfuse_types::{DType, Op};

use super::math::{DOUBLE_MATH, SINGLE_MATH};
use crate::{MapLoop, Source, Target};

const BLOCK: usize = 64;

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    // SAFETY: each loop passes its caller's promises on, with the functions of its dtype.
    unsafe {
        match (op, dtype) {
            (Op::Exp, DType::C64) => Some(|out, inputs, rows, cols| {
                Baseline::enable(
                    #[inline(always)]
                    || run(&*SINGLE_MATH, 87.0, out, inputs[0], rows, cols),
                )
            }),
            (Op::Exp, DType::C128) => Some(|out, inputs, rows, cols| {
                Baseline::enable(
                    #[inline(always)]
                    || run(&*DOUBLE_MATH, 708.0, out, inputs[0], rows, cols),
                )
            }),
            _ => None,
        }
    }
}

/// The bits of `|x|`, which compare as it does, with NaN greatest, and raise nothing.
#[inline(always)]
fn magnitude<R: Real>(x: R) -> i64 {
    if size_of::<R>() == 4 { x.abs().to_f32().to_bits().into() } else { x.abs().to_f64().to_bits() as i64 }
}

/// Whether a factor could leave the normal range though the product does not, or C's special cases apply.
#[inline(always)]
fn is_rare<R: Real>(z: Complex<R>, limit: R) -> bool {
    let (angle, infinity) = (magnitude(z.im), magnitude(R::HIGHEST));
    (magnitude(z.re) > magnitude(limit)) | (angle >= infinity) | (angle != 0) & (angle & infinity == 0)
}

/// `limit` is the largest real part whose `exp` is normal with either sign.
///
/// # Safety
/// As for a [`MapLoop`] with one input, of `Complex<R>`.
#[inline(always)]
unsafe fn run<R: Real>(functions: &[Option<Loop<R>>], limit: R, out: Target, input: Source, rows: usize, cols: usize) {
    let [Some(Loop::Unary(exp)), Some(Loop::Unary(cos)), Some(Loop::Unary(sin))] =
        [Op::Exp, Op::Cos, Op::Sin].map(|op| functions[op as usize])
    else {
        unreachable!("the register has been detected")
    };
    let mut zs = [Complex::new(R::ZERO, R::ZERO); BLOCK];
    let [mut lengths, mut cosines, mut sines] = [[R::ZERO; BLOCK]; 3];
    for (row, first) in (0..rows).flat_map(|row| (0..cols).step_by(BLOCK).map(move |first| (row, first))) {
        let count = BLOCK.min(cols - first);
        let (zs, from) = (&mut zs[..count], input.row::<Complex<R>>(row));
        // SAFETY: the block lies in the caller's tile and is copied out before it is written. The buffers hold it.
        unsafe {
            if input.repeated {
                zs.fill(*from)
            } else {
                zs.as_mut_ptr().copy_from_nonoverlapping(from.add(first), count)
            }
            let has_rare = zs.iter().fold(false, |any, &z| any | is_rare(z, limit));
            for (at, &z) in zs.iter().enumerate() {
                (lengths[at], sines[at]) = (z.re, z.im);
            }
            let rare = || zs.iter().enumerate().filter(|&(_, &z)| is_rare(z, limit));
            if has_rare {
                rare().for_each(|(at, _)| (lengths[at], sines[at]) = (R::ZERO, R::ZERO));
            }
            let (radii, angles) = (lengths.as_mut_ptr(), sines.as_mut_ptr());
            exp(radii, radii, count);
            cos(cosines.as_mut_ptr(), angles, count);
            sin(angles, angles, count);
            let results = std::slice::from_raw_parts_mut(out.row::<Complex<R>>(row).add(first), count);
            for (at, result) in results.iter_mut().enumerate() {
                *result = Complex::new(lengths[at] * cosines[at], lengths[at] * sines[at]);
            }
            if has_rare {
                rare().for_each(|(at, &z)| results[at] = R::cexp(z));
            }
        }
    }
}
