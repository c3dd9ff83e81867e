//! The inner loops of thin products. Each is inlined into a function that has fused multiply-adds.

use std::array::from_fn;
use std::ops::Add;

/// Whether the processor multiplies and adds in one step.
#[inline]
pub fn processor_fuses() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    return cfg!(target_arch = "aarch64");
}

pub trait Element: Copy + Default + Send + Sync + Add<Output = Self> {
    /// `self * factor + sum`, with no product rounded.
    fn fused(self, factor: Self, sum: Self) -> Self;

    /// Each row times the vector, with this many sums in flight for each.
    ///
    /// # Safety
    /// Each row must be as long as the vector.
    #[inline(always)]
    unsafe fn dots<const N: usize, const LANES: usize>(rows: [*const Self; N], vector: &[Self]) -> [Self; N] {
        // SAFETY: the caller's promise is passed on.
        unsafe { dots::<Self, N, LANES>(rows, vector) }
    }

    /// Adds each row times its factor.
    ///
    /// # Safety
    /// Each row must be as long as `out`.
    #[inline(always)]
    unsafe fn add_rows<const N: usize>(out: &mut [Self], rows: [(*const Self, Self); N]) {
        // SAFETY: the caller's promise is passed on.
        unsafe { add_rows(out, rows) }
    }
}

macro_rules! elements {
    ($real:ty, $complex:ty) => {
        impl Element for $real {
            #[inline(always)]
            fn fused(self, factor: Self, sum: Self) -> Self {
                self.mul_add(factor, sum)
            }
        }

        impl Element for $complex {
            #[inline(always)]
            fn fused(self, factor: Self, sum: Self) -> Self {
                let re = self.im.mul_add(-factor.im, self.re.mul_add(factor.re, sum.re));
                Self::new(re, self.re.mul_add(factor.im, self.im.mul_add(factor.re, sum.im)))
            }

            #[inline(always)]
            unsafe fn dots<const N: usize, const LANES: usize>(rows: [*const Self; N], vector: &[Self]) -> [Self; N] {
                const PARTS: usize = 128 / size_of::<$real>();
                let (chunks, tail) = vector.as_chunks::<{ PARTS / 2 }>();
                let mut totals = [Self::default(); N];
                for (result, row) in totals.iter_mut().zip(rows) {
                    // Parts times like parts, and times the others: both take whole registers of them at once.
                    let mut sums: [[$real; PARTS]; 2] = [[0.0; PARTS]; 2];
                    for (at, factors) in chunks.iter().enumerate() {
                        let [values, factors]: [[$real; PARTS]; 2] =
                            // SAFETY: the row has these elements, as the vector does, and each is two parts.
                            unsafe { [*row.add(at * PARTS / 2).cast(), *factors.as_ptr().cast()] };
                        for lane in 0..PARTS {
                            sums[0][lane] = values[lane].mul_add(factors[lane], sums[0][lane]);
                        }
                        for lane in 0..PARTS {
                            sums[1][lane] = values[lane].mul_add(factors[lane ^ 1], sums[1][lane]);
                        }
                    }
                    let [like, unlike] = std::hint::black_box(sums);
                    let re: [$real; PARTS / 2] = from_fn(|at| like[2 * at] - like[2 * at + 1]);
                    *result = Self::new(total(re), total(unlike));
                    for (at, &factor) in (vector.len() - tail.len()..).zip(tail) {
                        // SAFETY: as above.
                        *result = unsafe { *row.add(at) }.fused(factor, *result);
                    }
                }
                totals
            }

            /// The steps of `fused`, on whole registers of parts.
            #[inline(always)]
            unsafe fn add_rows<const N: usize>(out: &mut [Self], mut rows: [(*const Self, Self); N]) {
                const PARTS: usize = 32 / size_of::<$real>();
                type Parts = [$real; PARTS];
                let spread = |(_, z): (_, Self)| [[z.re; PARTS], from_fn(|lane| [-z.im, z.im][lane % 2])];
                let factors: [[Parts; 2]; N] = std::hint::black_box(rows.map(spread));
                let (chunks, tail) = out.as_chunks_mut::<{ PARTS / 2 }>();
                // SAFETY: each row has these elements, as `out` does, and each is two parts.
                unsafe {
                    for (at, chunk) in chunks.iter_mut().enumerate() {
                        // Without this the compiler vectorises across chunks, with a shuffle for every part.
                        std::hint::black_box(());
                        let mut sums: Parts = *chunk.as_ptr().cast();
                        for (&(row, _), [like, unlike]) in rows.iter().zip(&factors) {
                            let values: Parts = *row.add(at * PARTS / 2).cast();
                            for lane in 0..PARTS {
                                let sum = values[lane].mul_add(like[lane], sums[lane]);
                                sums[lane] = values[lane ^ 1].mul_add(unlike[lane], sum);
                            }
                        }
                        *chunk.as_mut_ptr().cast() = sums;
                    }
                    rows.iter_mut().for_each(|(row, _)| *row = row.add(chunks.len() * PARTS / 2));
                    add_rows(tail, rows);
                }
            }
        }
    };
}

elements!(f32, gemm::c32);
elements!(f64, gemm::c64);

/// `N` sums side by side, of `count` products each. `factors` gives those of one sum and one term.
#[inline(always)]
pub fn sums_of<T: Element, const N: usize>(count: usize, factors: impl Fn(usize, usize) -> (T, T)) -> [T; N] {
    let mut sums = [T::default(); N];
    for term in 0..count {
        for (which, sum) in sums.iter_mut().enumerate() {
            let (value, factor) = factors(which, term);
            *sum = value.fused(factor, *sum);
        }
    }
    sums
}

/// Each row, which must be as long as the vector, times the vector.
#[inline(always)]
unsafe fn dots<T: Element, const N: usize, const LANES: usize>(rows: [*const T; N], vector: &[T]) -> [T; N] {
    let (mut sums, (chunks, tail)) = ([[T::default(); LANES]; N], vector.as_chunks::<LANES>());
    for (at, factors) in chunks.iter().enumerate() {
        for (sums, row) in sums.iter_mut().zip(rows) {
            // SAFETY: the row has these elements, as the vector does.
            let values = unsafe { row.add(at * LANES).cast::<[T; LANES]>().read() };
            for lane in 0..LANES {
                sums[lane] = values[lane].fused(factors[lane], sums[lane]);
            }
        }
    }
    // Hiding the sums keeps the compiler from shuffling lanes in the loop above for the sake of this one.
    let mut totals = std::hint::black_box(sums).map(total);
    for (at, &factor) in (chunks.len() * LANES..).zip(tail) {
        for (total, row) in totals.iter_mut().zip(rows) {
            // SAFETY: as above.
            *total = unsafe { *row.add(at) }.fused(factor, *total);
        }
    }
    totals
}

/// Adds a power of two of values in halves, so that few additions wait for one another.
#[inline(always)]
pub fn total<T: Element, const LANES: usize>(mut values: [T; LANES]) -> T {
    for half in (0..LANES.ilog2()).rev().map(|level| 1 << level) {
        for lane in 0..half {
            values[lane] = values[lane] + values[lane + half];
        }
    }
    values[0]
}

/// Adds each row, which must be as long as `out`, times its factor.
#[inline(always)]
unsafe fn add_rows<T: Element, const N: usize>(out: &mut [T], rows: [(*const T, T); N]) {
    for (at, sum) in out.iter_mut().enumerate() {
        for (row, factor) in rows {
            // SAFETY: the row has this element, as `out` does.
            *sum = unsafe { *row.add(at) }.fused(factor, *sum);
        }
    }
}
