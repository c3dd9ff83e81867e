//! Floor division and remainders, computed in floats wherever that is exact and raises nothing.

use std::marker::PhantomData;

use ndfuse_math::simd::{self, ROUNDER, power_of_two};
use ndfuse_types::element::{Element, Integer, Real, floor_divide, remainder};
use ndfuse_types::{DType, Op};

use super::Vector;
use crate::MapLoop;
use crate::map::kernel::{Kernel, singly, vector_loop};
use crate::tile::keep_rolled;

const FLOOR_DIVIDE: u8 = 0;
const REMAINDER: u8 = 1;
const FMOD: u8 = 2;

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    match op {
        Op::FloorDivide => for_dtype::<FLOOR_DIVIDE>(dtype),
        Op::Remainder => for_dtype::<REMAINDER>(dtype),
        Op::Fmod => for_dtype::<FMOD>(dtype),
        _ => None,
    }
}

fn for_dtype<const OP: u8>(dtype: DType) -> Option<MapLoop> {
    Some(match dtype {
        DType::U8 => vector_loop::<Integers<u8, f32, i32, OP>>,
        DType::U16 => vector_loop::<Integers<u16, f32, i32, OP>>,
        DType::U32 => vector_loop::<Integers<u32, f64, i64, OP>>,
        DType::U64 => vector_loop::<Integers<u64, f64, i64, OP>>,
        DType::I8 => vector_loop::<Integers<i8, f32, i32, OP>>,
        DType::I16 => vector_loop::<Integers<i16, f32, i32, OP>>,
        DType::I32 => vector_loop::<Integers<i32, f64, i64, OP>>,
        DType::I64 => vector_loop::<Integers<i64, f64, i64, OP>>,
        DType::F32 => vector_loop::<Floats<f32, OP>>,
        DType::F64 => vector_loop::<Floats<f64, OP>>,
        _ => return None,
    })
}

/// A chunk that casts its elements to the `$lane`s of vectors of `$float`. If `$divide` declines, they go singly.
macro_rules! in_vectors {
    ($float:ty, $lane:ty, $divide:expr) => {
        type X = T;
        type Y = T;
        type Z = ();
        type Out = T;

        #[inline(always)]
        unsafe fn chunk<const N: usize>(out: *mut T, x: *const T, y: *const T, _: *const ()) {
            let lanes = Vector::<$float>::LANES;
            for vector in 0..N / lanes {
                keep_rolled();
                // SAFETY: these elements lie in the chunk, and a vector is an array of its lanes.
                unsafe {
                    let (out, x, y) = (out.add(vector * lanes), x.add(vector * lanes), y.add(vector * lanes));
                    let mut inputs = [Vector::<$float>::from_bits(0); 2];
                    cast_lanes((&raw mut inputs[0]).cast::<$lane>(), x, lanes);
                    cast_lanes((&raw mut inputs[1]).cast::<$lane>(), y, lanes);
                    match $divide(inputs[0], inputs[1]) {
                        Some(result) => cast_lanes(out, (&raw const result).cast::<$lane>(), lanes),
                        None => singly::<Self>(out, x, y, lanes),
                    }
                }
            }
        }
    };
}

#[inline(always)]
unsafe fn cast_lanes<From: Element, To: Element>(to: *mut To, from: *const From, lanes: usize) {
    for lane in 0..lanes {
        // SAFETY: the caller vouches for this many of each.
        unsafe { *to.add(lane) = (*from.add(lane)).cast() };
    }
}

/// `T` is divided as `Float`, and `Lane` is the integer of that size.
struct Integers<T, Float, Lane, const OP: u8>(PhantomData<(T, Float, Lane)>);

impl<T: Integer, Float: simd::Element, Lane: Integer, const OP: u8> Kernel for Integers<T, Float, Lane, OP> {
    in_vectors!(Float, Lane, integers::<T, Float, OP>);

    #[inline(always)]
    fn element(x: T, y: T, (): ()) -> T {
        match OP {
            FLOOR_DIVIDE => x.floor_divide(y),
            REMAINDER => x.remainder(y),
            _ => x.fmod(y),
        }
    }
}

/// The lanes' bits are integers. A quotient of integers below 2⁵⁰ that is not whole is too far from a whole number to be
/// rounded to one, and so is one of 16-bit integers in float32.
#[inline(always)]
fn integers<T: Integer, F: simd::Element, const OP: u8>(x: Vector<F>, y: Vector<F>) -> Option<Vector<F>> {
    if size_of::<T>() == 8 {
        let bias = Vector::from_bits(if T::SIGNED { 1 << 49 } else { 0 });
        let either = x.add_bits(bias) | y.add_bits(bias);
        if (either.is_sign_negative() | either.above(Vector::from_bits((1 << 50) - 1))).any() {
            return None;
        }
    }
    let (x, y) = (x.opaque().add_bits(ROUNDER) - ROUNDER, y.opaque().add_bits(ROUNDER) - ROUNDER);
    let mut awkward = y.abs().is_zero();
    if T::SIGNED && size_of::<T>() < 8 && OP == FLOOR_DIVIDE {
        awkward = awkward | x.abs().above(T::HIGHEST.cast::<f64>());
    }
    if awkward.any() {
        return None;
    }
    let ratio = x / y.opaque();
    let quotient = if OP == FMOD { ratio.abs().floor() | ratio.sign() } else { ratio.floor() };
    let result = if OP == FLOOR_DIVIDE { quotient } else { quotient.neg_mul_add(y, x) };
    Some((result + ROUNDER).sub_bits(ROUNDER))
}

struct Floats<T, const OP: u8>(PhantomData<T>);

impl<T: Real, const OP: u8> Kernel for Floats<T, OP> {
    in_vectors!(f64, f64, floats::<T, OP>);

    #[inline(always)]
    fn element(x: T, y: T, (): ()) -> T {
        match OP {
            FLOOR_DIVIDE => floor_divide(x, y),
            REMAINDER => remainder(x, y),
            _ => T::fmod(x, y),
        }
    }
}

/// The fused multiply-add gives the remainder with one rounding, which is all that the scalar functions have.
#[inline(always)]
fn floats<T: Real, const OP: u8>(x: Vector<f64>, y: Vector<f64>) -> Option<Vector<f64>> {
    // Powers of two: within `reach` of one nothing underflows, and up to `gap` the quotient is exact in `T`.
    let (reach, gap) = if size_of::<T>() == 4 { (50, 19) } else { (400, 48) };
    let (x_size, y_size, least) = (x.abs(), y.abs(), power_of_two(-reach));
    let x_is_extreme =
        x_size.below(least).and_not(x_size.is_zero()) | x_size.above(y_size.add_bits(Vector::from_bits(gap << 52)));
    if (x_is_extreme | y_size.below(least) | y_size.above(power_of_two(reach))).any() {
        return None;
    }
    // Turned round so that the divisor is positive. The result gets its sign back at the end.
    let sign = if OP == FMOD { x.sign() } else { y.sign() };
    let quotient = ((x ^ sign) / y_size.opaque()).floor();
    let rest = quotient.neg_mul_add(y_size, x ^ sign);
    let rounded_up = rest.is_sign_negative();
    Some(if OP == FLOOR_DIVIDE {
        quotient - rounded_up.select(1.0, 0.0)
    } else {
        (rest + rounded_up.select(y_size, 0.0)) | sign
    })
}
