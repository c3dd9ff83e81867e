//! Float sums in NumPy's order: halves are summed apart, down to blocks that are summed in eight lanes.

use ndfuse_types::element::{Complex, Element, f16};

use crate::tile::keep_rolled;

/// The most floats in a block. A complex number counts as two, here and in the lanes.
pub const BLOCK: usize = 128;

pub trait Summand: Element {
    /// The type that a row is summed in.
    type Partial: Element;
    /// The type that sums of rows are kept in.
    type Total: Element;
    const LANES: usize;
}

macro_rules! summands {
    ($($summand:ty: $partial:ty, $total:ty, $lanes:literal;)*) => {$(
        impl Summand for $summand {
            type Partial = $partial;
            type Total = $total;
            const LANES: usize = $lanes;
        }
    )*};
}

summands! {
    f16: f32, f64, 8;
    f32: f32, f64, 8;
    f64: f64, f64, 8;
    Complex<f32>: Complex<f32>, Complex<f64>, 4;
    Complex<f64>: Complex<f64>, Complex<f64>, 4;
}

/// Where a row that is summed in this many lanes is cut in two. `None` if it is one block.
#[inline(always)]
pub fn first_half(length: usize, lanes: usize) -> Option<usize> {
    (length > BLOCK / 8 * lanes).then_some(length / 2 / lanes * lanes)
}

/// # Safety
/// With `VECTOR` on x86-64, the processor has AVX2.
#[inline(always)]
pub unsafe fn sum<T: Summand, const VECTOR: bool>(row: &[T]) -> T::Partial {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        if first_half(row.len(), T::LANES).is_none() {
            block::<T, VECTOR>(row)
        } else if const { VECTOR } {
            vector_halves(row)
        } else {
            scalar_halves(row)
        }
    }
}

#[inline(always)]
unsafe fn halves<T: Summand, const VECTOR: bool>(row: &[T]) -> T::Partial {
    let (left, right) = row.split_at(first_half(row.len(), T::LANES).unwrap_or(0));
    // SAFETY: the caller's promise is passed on.
    unsafe { half::<T, VECTOR>(left).plus(half::<T, VECTOR>(right)) }
}

/// As [`sum`], but a row of two blocks has them summed side by side.
#[inline(always)]
unsafe fn half<T: Summand, const VECTOR: bool>(row: &[T]) -> T::Partial {
    #[cfg(target_arch = "x86_64")]
    if VECTOR
        && let Some(middle) = first_half(row.len(), T::LANES)
        && first_half(row.len() - middle, T::LANES).is_none()
    {
        let (whole, rest) = row.split_at(row.len() / T::LANES * T::LANES);
        let (first, second) = whole.split_at(middle);
        // SAFETY: the caller vouches for AVX2, and halving leaves the odd group of lanes to the second half.
        let [left, right]: [T::Partial; 2] = unsafe { crate::x86::rows::two_sums_in_lanes(first, second) };
        return left.plus(in_turn(right, rest));
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { sum::<T, VECTOR>(row) }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
unsafe fn vector_halves<T: Summand>(row: &[T]) -> T::Partial {
    // SAFETY: the caller's promise is passed on.
    unsafe { halves::<T, true>(row) }
}

fn scalar_halves<T: Summand>(row: &[T]) -> T::Partial {
    // SAFETY: without `VECTOR` there is nothing to promise.
    unsafe { halves::<T, false>(row) }
}

#[inline(always)]
unsafe fn block<T: Summand, const VECTOR: bool>(row: &[T]) -> T::Partial {
    let (whole, rest) = row.split_at(row.len() / T::LANES * T::LANES);
    let total = match whole {
        [] => T::Partial::NEUTRAL,
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the caller vouches for AVX2, and `whole` is a whole number of lanes.
        _ if VECTOR => unsafe { crate::x86::rows::sum_in_lanes(whole) },
        _ => sum_in_lanes(whole),
    };
    in_turn(total, rest)
}

#[inline(always)]
fn in_turn<T: Summand>(mut total: T::Partial, rest: &[T]) -> T::Partial {
    for &value in rest {
        keep_rolled();
        total = total.plus(value.cast());
    }
    total
}

#[inline(always)]
fn sum_in_lanes<T: Summand>(whole: &[T]) -> T::Partial {
    let mut lanes = [T::Partial::NEUTRAL; 8];
    for values in whole.chunks_exact(T::LANES) {
        for (lane, &value) in lanes.iter_mut().zip(values) {
            *lane = lane.plus(value.cast());
        }
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    let first_four = a.plus(b).plus(c.plus(d));
    if T::LANES == 4 { first_four } else { first_four.plus(e.plus(f).plus(g.plus(h))) }
}
