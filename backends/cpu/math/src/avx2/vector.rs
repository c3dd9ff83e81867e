//! `N` AVX2 registers of `f32` or `f64` as one value, so that a formula is written once and its `N` dependency chains
//! are interleaved instruction by instruction.

use std::arch::{asm, x86_64::*};
use std::marker::PhantomData;
use std::mem::transmute;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

/// `f32` or `f64`.
pub trait Element: Copy + 'static {
    const IS_DOUBLE: bool = size_of::<Self>() == 8;
    /// Elements in one register.
    const LANES: usize = 32 / size_of::<Self>();
}
impl Element for f32 {}
impl Element for f64 {}

/// A value that differs between the two element types.
#[derive(Clone, Copy)]
pub struct PerType<C> {
    pub single: C,
    pub double: C,
}

impl<C: Copy> PerType<C> {
    #[inline(always)]
    pub fn get<T: Element>(self) -> C {
        if T::IS_DOUBLE { self.double } else { self.single }
    }
}

/// A constant; `single` is rounded to `f32` where it is used.
pub type Constant = PerType<f64>;

pub const fn constant(single: f64, double: f64) -> Constant {
    PerType { single, double }
}

/// Adding this rounds a small number to an integer, which is left in the low bits of the sum.
pub const ROUNDER: Constant = constant((3u64 << 22) as f64, (3u64 << 51) as f64);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>([__m256i; N], PhantomData<T>);

/// A condition, held in each lane's sign bit. The other bits mean nothing, so a subtraction can serve as a comparison.
#[derive(Clone, Copy)]
pub struct Mask<T, const N: usize>(Vector<T, N>);

/// A vector, or a constant to broadcast.
pub trait Operand<T, const N: usize>: Copy {
    fn vector(self) -> Vector<T, N>;
}

impl<T: Element, const N: usize> Operand<T, N> for Vector<T, N> {
    #[inline(always)]
    fn vector(self) -> Self {
        self
    }
}

impl<T: Element, const N: usize> Operand<T, N> for f64 {
    #[inline(always)]
    fn vector(self) -> Vector<T, N> {
        Vector::from_bits(if T::IS_DOUBLE { self.to_bits() } else { (self as f32).to_bits().into() })
    }
}

impl<T: Element, const N: usize> Operand<T, N> for Constant {
    #[inline(always)]
    fn vector(self) -> Vector<T, N> {
        self.get::<T>().vector()
    }
}

/// Applies an intrinsic, chosen by element type, to each register of its arguments.
macro_rules! per_register {
    ($single:expr, $double:expr; $first:ident $(, $rest:ident)*) => {{
        let mut result = $first;
        $(let $rest: Vector<T, N> = $rest.vector();)*
        for i in 0..N {
            // SAFETY: this module runs only with AVX2 and FMA; the casts are between 256-bit register types.
            #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
            unsafe {
                result.0[i] = if T::IS_DOUBLE {
                    transmute($double(transmute($first.0[i]) $(, transmute($rest.0[i]))*))
                } else {
                    transmute($single(transmute($first.0[i]) $(, transmute($rest.0[i]))*))
                };
            }
        }
        result
    }};
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $single:expr, $double:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self $(, $argument: impl Operand<T, N>)*) -> Self {
            per_register!($single, $double; self $(, $argument)*)
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident::$name:ident = $single:expr, $double:expr;)*) => {$(
        impl<T: Element, const N: usize, O: Operand<T, N>> $trait<O> for Vector<T, N> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: O) -> Self {
                per_register!($single, $double; self, other)
            }
        }
    )*};
}

operators! {
    Add::add = _mm256_add_ps, _mm256_add_pd;
    Sub::sub = _mm256_sub_ps, _mm256_sub_pd;
    Mul::mul = _mm256_mul_ps, _mm256_mul_pd;
    Div::div = _mm256_div_ps, _mm256_div_pd;
    BitAnd::bitand = _mm256_and_ps, _mm256_and_pd;
    BitOr::bitor = _mm256_or_ps, _mm256_or_pd;
    BitXor::bitxor = _mm256_xor_ps, _mm256_xor_pd;
}

impl<T: Element, const N: usize> Neg for Vector<T, N> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self ^ -0.0
    }
}

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

impl<T: Element, const N: usize> Vector<T, N> {
    methods! {
        /// `self * a + b`, rounded once.
        mul_add(a, b) = _mm256_fmadd_ps, _mm256_fmadd_pd;
        /// `self * a - b`, rounded once.
        mul_sub(a, b) = _mm256_fmsub_ps, _mm256_fmsub_pd;
        /// `b - self * a`, rounded once.
        neg_mul_add(a, b) = _mm256_fnmadd_ps, _mm256_fnmadd_pd;
        /// Raises invalid for NaN.
        min(other) = _mm256_min_ps, _mm256_min_pd;
        /// Raises invalid for NaN.
        max(other) = _mm256_max_ps, _mm256_max_pd;
        sqrt() = _mm256_sqrt_ps, _mm256_sqrt_pd;
        round() = _mm256_round_ps::<NEAREST>, _mm256_round_pd::<NEAREST>;
        /// Adds the bit patterns as integers.
        add_bits(other) = _mm256_add_epi32, _mm256_add_epi64;
        /// Subtracts the bit patterns as integers.
        sub_bits(other) = _mm256_sub_epi32, _mm256_sub_epi64;
        /// Moves the low bits to the exponent field.
        shift_to_exponent() = _mm256_slli_epi32::<23>, _mm256_slli_epi64::<52>;
        /// Moves the exponent field to the low bits.
        shift_from_exponent() = _mm256_srli_epi32::<23>, _mm256_srli_epi64::<52>;
        /// Keeps only the lowest bit, as the sign.
        lowest_bit_as_sign() = _mm256_slli_epi32::<31>, _mm256_slli_epi64::<63>;
        /// Moves the second lowest bit to the sign.
        second_bit_to_sign() = _mm256_slli_epi32::<30>, _mm256_slli_epi64::<62>;
    }

    #[inline(always)]
    pub fn splat(value: impl Operand<T, N>) -> Self {
        value.vector()
    }

    /// Broadcasts a bit pattern, truncated to the element's width.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        // SAFETY: this module runs only with AVX2.
        let register =
            unsafe { if T::IS_DOUBLE { _mm256_set1_epi64x(bits as i64) } else { _mm256_set1_epi32(bits as i32) } };
        Self([register; N], PhantomData)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self & Self::from_bits(if T::IS_DOUBLE { i64::MAX as u64 } else { i32::MAX as u64 })
    }

    /// The sign bit alone.
    #[inline(always)]
    pub fn sign(self) -> Self {
        self & -0.0
    }

    #[inline(always)]
    pub fn is_sign_negative(self) -> Mask<T, N> {
        Mask(self)
    }

    /// `self > other` where both sign bits are clear. NaN is above infinity, and raises no flag.
    #[inline(always)]
    pub fn above(self, other: impl Operand<T, N>) -> Mask<T, N> {
        Mask(other.vector().sub_bits(self))
    }

    /// `self < other`, under the same terms as [`Self::above`].
    #[inline(always)]
    pub fn below(self, other: impl Operand<T, N>) -> Mask<T, N> {
        Mask(self.sub_bits(other))
    }

    /// `self == 0` where the sign bit is clear.
    #[inline(always)]
    pub fn is_zero(self) -> Mask<T, N> {
        self.below(Self::from_bits(1))
    }

    /// `self != other`; true for NaN, without a flag.
    #[inline(always)]
    pub fn differs_from(self, other: Self) -> Mask<T, N> {
        Mask(per_register!(_mm256_cmp_ps::<_CMP_NEQ_UQ>, _mm256_cmp_pd::<_CMP_NEQ_UQ>; self, other))
    }

    /// Horner's rule, which unlike Estrin's forms no powers that could underflow.
    #[inline(always)]
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let mut degree = coefficients.len() - 1;
        let mut sum = Self::splat(coefficients[degree]);
        while degree > 0 {
            degree -= 1;
            // Without the barrier the compiler emits one register's whole chain after another's, which is slower.
            sum = sum.mul_add(self, coefficients[degree]).opaque();
        }
        sum
    }

    /// Hides the value from the optimiser. It assumes that arithmetic sets no flags, and could otherwise move an
    /// operation ahead of the selection that makes its operand harmless.
    #[inline(always)]
    pub fn opaque(mut self) -> Self {
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        fn hide(mut register: __m256i) -> __m256i {
            // SAFETY: the assembly is empty.
            unsafe { asm!("/* {0} */", inout(ymm_reg) register, options(nomem, nostack, preserves_flags)) };
            register
        }
        for i in 0..N {
            // SAFETY: this module runs only with AVX2 and FMA.
            self.0[i] = unsafe { hide(self.0[i]) };
        }
        self
    }

    /// The same bits as another element type: how generic code reaches a formula written for one type.
    #[inline(always)]
    pub fn cast<U>(self) -> Vector<U, N> {
        Vector(self.0, PhantomData)
    }

    /// # Safety
    ///
    /// `source` is valid for reading `N * T::LANES` elements.
    #[inline(always)]
    pub unsafe fn load(source: *const T) -> Self {
        let mut result = Self::from_bits(0);
        for i in 0..N {
            // SAFETY: the caller vouches for `N` registers, and the load needs no alignment.
            result.0[i] = unsafe { _mm256_loadu_si256(source.cast::<__m256i>().add(i)) };
        }
        result
    }

    /// # Safety
    ///
    /// `target` is valid for writing `N * T::LANES` elements.
    #[inline(always)]
    pub unsafe fn store(self, target: *mut T) {
        for i in 0..N {
            // SAFETY: the caller vouches for `N` registers, and the store needs no alignment.
            unsafe { _mm256_storeu_si256(target.cast::<__m256i>().add(i), self.0[i]) };
        }
    }
}

impl<T: Element> Vector<T, 1> {
    /// All bits set in the first `count` lanes.
    #[inline(always)]
    fn first_lanes(count: usize) -> __m256i {
        let words = (count * size_of::<T>() / 4) as i32;
        // SAFETY: this module runs only with AVX2.
        unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(words), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)) }
    }

    /// Loads `count` elements and pads with 1, for which no function raises a flag.
    ///
    /// # Safety
    ///
    /// `source` is valid for reading `count <= T::LANES` elements.
    #[inline(always)]
    pub unsafe fn load_first(source: *const T, count: usize) -> Self {
        let lanes = Self::first_lanes(count);
        // SAFETY: a masked load touches only the selected lanes, for which the caller vouches.
        let loaded = unsafe { _mm256_maskload_epi32(source.cast(), lanes) };
        Mask(Self([lanes], PhantomData)).select(Self([loaded], PhantomData), 1.0).opaque()
    }

    /// # Safety
    ///
    /// `target` is valid for writing `count <= T::LANES` elements.
    #[inline(always)]
    pub unsafe fn store_first(self, target: *mut T, count: usize) {
        // SAFETY: a masked store touches only the selected lanes, for which the caller vouches.
        unsafe { _mm256_maskstore_epi32(target.cast(), Self::first_lanes(count), self.0[0]) }
    }
}

impl<const N: usize> Vector<f32, N> {
    /// The low and the high half of each register, as `f64`.
    #[inline(always)]
    pub fn widen(self) -> (Vector<f64, N>, Vector<f64, N>) {
        let (mut low, mut high) = (self.cast(), self.cast());
        for i in 0..N {
            // SAFETY: this module runs only with AVX2.
            unsafe {
                let register = _mm256_castsi256_ps(self.0[i]);
                low.0[i] = _mm256_castpd_si256(_mm256_cvtps_pd(_mm256_castps256_ps128(register)));
                high.0[i] = _mm256_castpd_si256(_mm256_cvtps_pd(_mm256_extractf128_ps::<1>(register)));
            }
        }
        (low, high)
    }

    /// The inverse of [`Self::widen`]. The rounding raises overflow and underflow.
    #[inline(always)]
    pub fn narrow(low: Vector<f64, N>, high: Vector<f64, N>) -> Self {
        let mut result: Self = low.cast();
        for i in 0..N {
            // SAFETY: this module runs only with AVX2.
            unsafe {
                let low = _mm256_cvtpd_ps(_mm256_castsi256_pd(low.0[i]));
                let high = _mm256_cvtpd_ps(_mm256_castsi256_pd(high.0[i]));
                result.0[i] = _mm256_castps_si256(_mm256_set_m128(high, low));
            }
        }
        result
    }
}

impl<T: Element, const N: usize> Mask<T, N> {
    #[inline(always)]
    pub fn none() -> Self {
        Self(Vector::from_bits(0))
    }

    /// One bit for each lane, the first lane lowest.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        let mut bits = 0;
        for i in 0..N {
            let register = self.0.0[i];
            // SAFETY: this module runs only with AVX2.
            let signs = unsafe {
                if T::IS_DOUBLE {
                    _mm256_movemask_pd(_mm256_castsi256_pd(register))
                } else {
                    _mm256_movemask_ps(_mm256_castsi256_ps(register))
                }
            };
            bits |= (signs as u64) << (i * T::LANES);
        }
        bits
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        let mut merged = Vector::<T, 1>::from_bits(0);
        for i in 0..N {
            merged = merged | Vector([self.0.0[i]], PhantomData);
        }
        Mask(merged).bits() != 0
    }

    #[inline(always)]
    pub fn select(self, if_set: impl Operand<T, N>, if_clear: impl Operand<T, N>) -> Vector<T, N> {
        let (if_clear, mask) = (if_clear.vector(), self.0);
        per_register!(_mm256_blendv_ps, _mm256_blendv_pd; if_clear, if_set, mask)
    }

    #[inline(always)]
    pub fn and_not(self, other: Self) -> Self {
        let (kept, removed) = (self.0, other.0);
        Self(per_register!(_mm256_andnot_ps, _mm256_andnot_pd; removed, kept))
    }

    /// -0 where set and +0 elsewhere.
    #[inline(always)]
    pub fn as_sign(self) -> Vector<T, N> {
        self.0.sign()
    }

    /// See [`Vector::cast`].
    #[inline(always)]
    pub fn cast<U>(self) -> Mask<U, N> {
        Mask(self.0.cast())
    }
}

impl<T: Element, const N: usize> BitOr for Mask<T, N> {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl<T: Element, const N: usize> BitAnd for Mask<T, N> {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
