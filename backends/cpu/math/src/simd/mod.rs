//! The SIMD type that formulas are written over, and what it asks of a processor's registers.
//!
//! Every register gives the same bits and raises the same flags. Another instruction set needs one file beside `x86`,
//! which implements [`Lanewise`], [`Registers`] and [`Register`]. Its `Baseline` is the register of the tile loops.

#[cfg(target_arch = "aarch64")]
mod arm;
mod guard;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
pub use arm::{Neon, Neon as Baseline};
pub use guard::{HUGE, MAX_FINITE, MIN_NORMAL, TINY, power_of_two};
pub use vector::{Constant, Mask, Operand, PerType, ROUNDER, Vector, constant};
#[cfg(target_arch = "x86_64")]
pub use x86::{Avx2, Avx2 as Baseline, Avx512};

/// `f32` or `f64`.
pub trait Element: Copy + 'static {
    const IS_DOUBLE: bool = size_of::<Self>() == 8;
}
impl Element for f32 {}
impl Element for f64 {}

macro_rules! lanewise {
    ($($name:ident($($other:ident),*)),*) => {
        /// Operations in which each lane of the result depends on that lane of the operands alone. [`Vector`] and
        /// [`Mask`] say what they mean.
        pub trait Lanewise: Copy {
            $(fn $name<T: Element>(self $(, $other: Self)*) -> Self;)*
        }

        impl<R: Lanewise, const N: usize> Lanewise for [R; N] {$(
            #[inline(always)]
            fn $name<T: Element>(mut self $(, $other: Self)*) -> Self {
                for i in 0..N {
                    self[i] = self[i].$name::<T>($($other[i]),*);
                }
                self
            }
        )*}
    };
}

lanewise! {
    add(b), sub(b), mul(b), div(b), mul_add(b, c), mul_sub(b, c), neg_mul_add(b, c), min(b), max(b), sqrt(), round(),
    floor(), bitand(b), bitor(b), bitxor(b), not_and(b), add_bits(b), sub_bits(b), shift_to_exponent(),
    shift_from_exponent(), lowest_bit_as_sign(), second_bit_to_sign(), differs_from(b), replace_where(b, signs),
    even_lanes(b), odd_lanes(b), interleave_low(b), interleave_high(b), opaque()
}

/// One register, or an array of them whose dependency chains are interleaved instruction by instruction.
pub trait Registers: Lanewise {
    /// Broadcasts a bit pattern, truncated to the element's width.
    fn from_bits<T: Element>(bits: u64) -> Self;
    /// The sign bit of each lane, the first lane lowest.
    fn signs<T: Element>(self) -> u64;
    #[inline(always)]
    fn any_sign<T: Element>(self) -> bool {
        self.signs::<T>() != 0
    }
    /// The low and the high half of each register of `f32`, as `f64`.
    fn widen(self) -> (Self, Self);
    /// The inverse of [`Self::widen`]. The rounding raises overflow and underflow.
    fn narrow(low: Self, high: Self) -> Self;
}

/// One register. It is made only inside [`Register::enable`], so holding one shows that its instructions exist.
pub trait Register: Registers {
    fn is_detected() -> bool;
    /// Calls a closure, which is compiled with the register's instructions if it is `#[inline(always)]`.
    ///
    /// # Safety
    ///
    /// [`Self::is_detected`] holds.
    unsafe fn enable<Output>(work: impl FnOnce() -> Output) -> Output;
    /// Reads the first `words` 32-bit words, and takes the others from `padding`.
    ///
    /// # Safety
    ///
    /// `source` is valid for reading that many, and they are fewer than a register holds.
    unsafe fn load_first(source: *const i32, words: usize, padding: Self) -> Self;
    /// # Safety
    ///
    /// `target` is valid for writing `words` 32-bit words, and they are fewer than a register holds.
    unsafe fn store_first(self, target: *mut i32, words: usize);
}

// Closures would be compiled without the loops' features, so these index.
#[allow(clippy::needless_range_loop)]
impl<R: Register, const N: usize> Registers for [R; N] {
    #[inline(always)]
    fn from_bits<T: Element>(bits: u64) -> Self {
        [R::from_bits::<T>(bits); N]
    }

    #[inline(always)]
    fn signs<T: Element>(self) -> u64 {
        const { assert!(size_of::<Self>() / size_of::<T>() <= 64) };
        let mut signs = 0;
        for i in 0..N {
            signs |= self[i].signs::<T>() << (i * size_of::<R>() / size_of::<T>());
        }
        signs
    }

    #[inline(always)]
    fn any_sign<T: Element>(self) -> bool {
        let mut merged = self[0];
        for i in 1..N {
            merged = merged.bitor::<T>(self[i]);
        }
        merged.any_sign::<T>()
    }

    #[inline(always)]
    fn widen(self) -> (Self, Self) {
        let (mut low, mut high) = (self, self);
        for i in 0..N {
            (low[i], high[i]) = self[i].widen();
        }
        (low, high)
    }

    #[inline(always)]
    fn narrow(mut low: Self, high: Self) -> Self {
        for i in 0..N {
            low[i] = R::narrow(low[i], high[i]);
        }
        low
    }
}
