//! What each reduction and scan keeps, and how it takes in an element.

use std::marker::PhantomData;

use ndfuse_types::element::{Element, Float, f16};

use super::extreme;
use super::pairwise::{self, Summand};

pub trait Reduction {
    type Value: Element;
    type Total: Copy;
    const EMPTY: Self::Total;

    fn absorb(total: Self::Total, value: Self::Value) -> Self::Total;
    fn merge(total: Self::Total, later: Self::Total) -> Self::Total;
    fn finish(total: Self::Total) -> Self::Value;

    /// Takes in a row, when the running totals are not wanted.
    ///
    /// # Safety
    /// With `VECTOR` on x86-64, the processor has AVX2.
    #[inline(always)]
    unsafe fn absorb_row<const VECTOR: bool>(mut total: Self::Total, row: &[Self::Value]) -> Self::Total {
        for &value in row {
            total = Self::absorb(total, value);
        }
        total
    }
}

/// The items of a reduction whose total is an element.
macro_rules! in_dtype {
    ($empty:expr, $combine:expr) => {
        type Value = T;
        type Total = T;
        const EMPTY: T = $empty;

        #[inline(always)]
        fn absorb(total: T, value: T) -> T {
            $combine(total, value)
        }

        #[inline(always)]
        fn merge(total: T, later: T) -> T {
            $combine(total, later)
        }

        #[inline(always)]
        fn finish(total: T) -> T {
            total
        }
    };
}

pub struct Sum<T>(PhantomData<T>);

impl<T: Element> Reduction for Sum<T> {
    in_dtype!(T::NEUTRAL, T::plus);
}

pub struct Product<T>(PhantomData<T>);

impl<T: Element> Reduction for Product<T> {
    in_dtype!(T::ONE, T::times);
}

pub struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Element, const GREATEST: bool> Reduction for Extreme<T, GREATEST> {
    in_dtype!(extreme::worst::<T, GREATEST>(), extreme::of_two::<T, GREATEST>);

    #[inline(always)]
    unsafe fn absorb_row<const VECTOR: bool>(mut total: T, row: &[T]) -> T {
        for piece in row.chunks(extreme::SEARCHED) {
            // SAFETY: the caller's promise is passed on.
            total = Self::absorb(total, unsafe { extreme::of_row::<T, GREATEST, VECTOR>(piece) });
        }
        total
    }
}

/// Rows are summed pairwise, and their sums are kept in double precision. As in NumPy, it starts from positive zero.
pub struct FloatSum<T>(PhantomData<T>);

impl<T: Summand> Reduction for FloatSum<T> {
    type Value = T;
    type Total = T::Total;
    const EMPTY: T::Total = T::Total::ZERO;

    #[inline(always)]
    fn absorb(total: T::Total, value: T) -> T::Total {
        total.plus(value.cast())
    }

    #[inline(always)]
    fn merge(total: T::Total, later: T::Total) -> T::Total {
        total.plus(later)
    }

    #[inline(always)]
    fn finish(total: T::Total) -> T {
        total.cast()
    }

    #[inline(always)]
    unsafe fn absorb_row<const VECTOR: bool>(total: T::Total, row: &[T]) -> T::Total {
        // SAFETY: the caller's promise is passed on.
        total.plus(unsafe { pairwise::sum::<T, VECTOR>(row) }.cast())
    }
}

/// NumPy multiplies a row of float16 in float32.
pub struct HalfProduct;

impl Reduction for HalfProduct {
    type Value = f16;
    type Total = f32;
    const EMPTY: f32 = 1.0;

    #[inline(always)]
    fn absorb(total: f32, value: f16) -> f32 {
        total * value.widen()
    }

    #[inline(always)]
    fn merge(total: f32, later: f32) -> f32 {
        total * later
    }

    #[inline(always)]
    fn finish(total: f32) -> f16 {
        f16::narrow(total)
    }
}

/// A scan starts with its first element as it is, but multiplying by one turns an infinite complex number into NaN.
pub struct ComplexRunningProduct<T>(PhantomData<T>);

impl<T: Element> Reduction for ComplexRunningProduct<T> {
    type Value = T;
    type Total = Option<T>;
    const EMPTY: Option<T> = None;

    #[inline(always)]
    fn absorb(total: Option<T>, value: T) -> Option<T> {
        Some(total.map_or(value, |total| total.times(value)))
    }

    #[inline(always)]
    fn merge(total: Option<T>, later: Option<T>) -> Option<T> {
        later.map_or(total, |later| Self::absorb(total, later))
    }

    #[inline(always)]
    fn finish(total: Option<T>) -> T {
        total.unwrap_or(T::ONE)
    }
}
