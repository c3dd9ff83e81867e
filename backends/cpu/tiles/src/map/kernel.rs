//! The two shapes of an elementwise loop.

use std::mem::MaybeUninit;

use crate::tile::keep_rolled;
use crate::{Source, Target};

/// Accesses go through this, and offsets wrap, because the standard library's checks on pointers, repeated in every
/// lane of hundreds of loops, make debug builds slow to compile.
#[repr(C, packed)]
struct Unaligned<T>(T);

#[inline(always)]
unsafe fn load<T: Copy>(from: *const T) -> T {
    // SAFETY: the caller vouches for the value, unless it has no bytes.
    unsafe { (*from.cast::<Unaligned<T>>()).0 }
}

/// What a loop computes. An input that does not exist has the type `()`.
///
/// Elements are accessed unaligned, because complex64 may be moved as a `u64`.
pub trait Kernel {
    type X: Copy;
    type Y: Copy;
    type Z: Copy;
    type Out: Copy;

    fn element(x: Self::X, y: Self::Y, z: Self::Z) -> Self::Out;

    /// Computes `N` elements. All loads come before the stores, so the compiler vectorises this without checking for
    /// overlap, a check that loops in place would fail.
    ///
    /// # Safety
    /// The pointers are valid for `N` elements, and on x86-64 the processor has AVX2.
    #[inline(always)]
    unsafe fn chunk<const N: usize>(out: *mut Self::Out, x: *const Self::X, y: *const Self::Y, z: *const Self::Z) {
        // SAFETY: `N` elements are accessed through each pointer.
        unsafe {
            let x = load(x.cast::<[Self::X; N]>());
            let y = load(y.cast::<[Self::Y; N]>());
            let z = load(z.cast::<[Self::Z; N]>());
            let mut lane = 0;
            while lane < N {
                (*out.cast::<Unaligned<[Self::Out; N]>>()).0[lane] = Self::element(x[lane], y[lane], z[lane]);
                lane += 1;
            }
        }
    }
}

/// A [`MapLoop`](super::MapLoop) that takes one element at a time.
pub unsafe fn scalar_loop<K: Kernel>(out: Target, [xs, ys, zs]: &[Source; 3], rows: usize, cols: usize) {
    let steps = [usize::from(!xs.repeated), usize::from(!ys.repeated), usize::from(!zs.repeated)];
    for row in 0..rows {
        let (out, x, y, z) = (out.row::<K::Out>(row), xs.row::<K::X>(row), ys.row::<K::Y>(row), zs.row::<K::Z>(row));
        for col in 0..cols {
            // SAFETY: the caller vouches for the tile.
            unsafe {
                one_element::<K>(
                    out.wrapping_add(col),
                    x.wrapping_add(col * steps[0]),
                    y.wrapping_add(col * steps[1]),
                    z.wrapping_add(col * steps[2]),
                )
            };
        }
    }
}

#[inline(always)]
unsafe fn one_element<K: Kernel>(out: *mut K::Out, x: *const K::X, y: *const K::Y, z: *const K::Z) {
    keep_rolled();
    // SAFETY: the caller passes the addresses of elements.
    unsafe { (*out.cast::<Unaligned<K::Out>>()).0 = K::element(load(x), load(y), load(z)) }
}

/// Computes this many elements without vectors, out of the way of a loop that seldom must.
#[inline(never)]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]
pub unsafe fn singly<K: Kernel<Z = ()>>(out: *mut K::Out, x: *const K::X, y: *const K::Y, count: usize) {
    for lane in 0..count {
        // SAFETY: the caller vouches for `count` elements of each.
        unsafe { one_element::<K>(out.add(lane), x.add(lane), y.add(lane), &()) };
    }
}

/// A [`MapLoop`](super::MapLoop) that takes several vectors at a time, then one vector, then one element.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,popcnt"))]
pub unsafe fn vector_loop<K: Kernel>(out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        if const { widest::<K>() == 1 } {
            chunked::<K, 64, 16>(out, inputs, rows, cols)
        } else if const { widest::<K>() <= 4 } {
            chunked::<K, 32, 8>(out, inputs, rows, cols)
        } else if const { widest::<K>() == 8 } {
            chunked::<K, 16, 4>(out, inputs, rows, cols)
        } else {
            chunked::<K, 8, 2>(out, inputs, rows, cols)
        }
    }
}

const fn widest<K: Kernel>() -> usize {
    let inputs = size_of::<K::X>() | size_of::<K::Y>() | size_of::<K::Out>();
    1 << inputs.ilog2()
}

/// A chunk's worth of one element. Reading it again and again lets one loop serve repeated inputs too.
#[repr(align(32))]
struct Copies<T, const N: usize>(MaybeUninit<[T; N]>);

/// A place in a row of an input.
struct Cursor<T> {
    ptr: *const T,
    step: usize,
}

impl<T: Copy> Cursor<T> {
    #[inline(always)]
    unsafe fn new<const N: usize>(source: &Source, row: usize, copies: &mut Copies<T, N>) -> Cursor<T> {
        if size_of::<T>() == 0 || !source.repeated {
            return Cursor { ptr: source.row(row), step: 1 };
        }
        // SAFETY: the caller vouches for the row's one element.
        let value = unsafe { load(source.row::<T>(row)) };
        Cursor { ptr: copies.0.write([value; N]).as_ptr(), step: 0 }
    }

    #[inline(always)]
    fn take(&mut self, count: usize) -> *const T {
        let taken = self.ptr;
        self.ptr = taken.wrapping_add(count * self.step);
        taken
    }
}

#[inline(always)]
unsafe fn chunked<K: Kernel, const LONG: usize, const SHORT: usize>(
    out: Target,
    inputs: &[Source; 3],
    rows: usize,
    cols: usize,
) {
    if cols == 0 {
        return;
    }
    let mut x_copies = Copies::<K::X, LONG>(MaybeUninit::uninit());
    let mut y_copies = Copies::<K::Y, LONG>(MaybeUninit::uninit());
    let mut z_copies = Copies::<K::Z, LONG>(MaybeUninit::uninit());
    for row in 0..rows {
        // SAFETY: the three loops together take `cols` elements of a row that the caller vouches for.
        unsafe {
            let mut x = Cursor::new(&inputs[0], row, &mut x_copies);
            let mut y = Cursor::new(&inputs[1], row, &mut y_copies);
            let mut z = Cursor::new(&inputs[2], row, &mut z_copies);
            let (mut out, mut left) = (out.row::<K::Out>(row), cols);
            while left >= LONG {
                keep_rolled();
                K::chunk::<LONG>(out, x.take(LONG), y.take(LONG), z.take(LONG));
                (out, left) = (out.wrapping_add(LONG), left - LONG);
            }
            while left >= SHORT {
                keep_rolled();
                K::chunk::<SHORT>(out, x.take(SHORT), y.take(SHORT), z.take(SHORT));
                (out, left) = (out.wrapping_add(SHORT), left - SHORT);
            }
            while left > 0 {
                one_element::<K>(out, x.take(1), y.take(1), z.take(1));
                (out, left) = (out.wrapping_add(1), left - 1);
            }
        }
    }
}
