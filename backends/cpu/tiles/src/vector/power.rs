//! Integer powers, by squaring and multiplying in all lanes until the longest exponent is used up.

use ndfuse_types::element::Integer;
use ndfuse_types::{DType, Op};

use crate::MapLoop;
use crate::map::kernel::{Kernel, vector_loop};

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    Some(match (op, dtype.size()) {
        (Op::Power, 1) => vector_loop::<Power<u8>>,
        (Op::Power, 2) => vector_loop::<Power<u16>>,
        (Op::Power, 4) => vector_loop::<Power<u32>>,
        (Op::Power, 8) => vector_loop::<Power<u64>>,
        _ => return None,
    })
}

/// `T` is unsigned, and serves its signed twin too.
struct Power<T>(std::marker::PhantomData<T>);

impl<T: Integer> Kernel for Power<T> {
    type X = T;
    type Y = T;
    type Z = ();
    type Out = T;

    #[inline(always)]
    fn element(x: T, y: T, (): ()) -> T {
        x.power(y)
    }

    #[inline(always)]
    unsafe fn chunk<const N: usize>(out: *mut T, x: *const T, y: *const T, _: *const ()) {
        // SAFETY: the caller vouches for `N` elements.
        let (mut squares, exponents) = unsafe { (*x.cast::<[T; N]>(), *y.cast::<[T; N]>()) };
        let mut results = [T::ONE; N];
        let (mut bits_left, mut bit) = (exponents.iter().fold(T::ZERO, |any, &bits| any | bits), T::ONE);
        while bits_left != T::ZERO {
            for lane in 0..N {
                results[lane] =
                    results[lane].times(if exponents[lane] & bit != T::ZERO { squares[lane] } else { T::ONE });
                squares[lane] = squares[lane].times(squares[lane]);
            }
            (bits_left, bit) = (bits_left >> T::ONE, bit << T::ONE);
        }
        // SAFETY: as above.
        unsafe { *out.cast::<[T; N]>() = results };
    }
}
