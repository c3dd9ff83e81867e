//! Registers of `f32` or `f64` as one value with operators, so that a formula is written once for every width.

use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

use super::{Element, Register, Registers};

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
pub struct Vector<T, R>(R, PhantomData<T>);

/// A condition, held in each lane's sign bit. The other bits mean nothing, so a subtraction can serve as a comparison.
#[derive(Clone, Copy)]
pub struct Mask<T, R>(Vector<T, R>);

/// A vector, or a constant to broadcast.
pub trait Operand<T, R>: Copy {
    fn vector(self) -> Vector<T, R>;
}

impl<T: Element, R: Registers> Operand<T, R> for Vector<T, R> {
    #[inline(always)]
    fn vector(self) -> Self {
        self
    }
}

impl<T: Element, R: Registers> Operand<T, R> for f64 {
    #[inline(always)]
    fn vector(self) -> Vector<T, R> {
        Vector::from_bits(if T::IS_DOUBLE { self.to_bits() } else { (self as f32).to_bits().into() })
    }
}

impl<T: Element, R: Registers> Operand<T, R> for Constant {
    #[inline(always)]
    fn vector(self) -> Vector<T, R> {
        self.get::<T>().vector()
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*);)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self $(, $argument: impl Operand<T, R>)*) -> Self {
            Self(self.0.$name::<T>($($argument.vector().0),*), PhantomData)
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident::$name:ident),*) => {$(
        impl<T: Element, R: Registers, O: Operand<T, R>> $trait<O> for Vector<T, R> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: O) -> Self {
                Self(self.0.$name::<T>(other.vector().0), PhantomData)
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div, BitAnd::bitand, BitOr::bitor, BitXor::bitxor);

impl<T: Element, R: Registers> Neg for Vector<T, R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self ^ -0.0
    }
}

impl<T: Element, R: Registers> Vector<T, R> {
    pub const LANES: usize = size_of::<R>() / size_of::<T>();

    methods! {
        /// `self * a + b`, rounded once.
        mul_add(a, b);
        /// `self * a - b`, rounded once.
        mul_sub(a, b);
        /// `b - self * a`, rounded once.
        neg_mul_add(a, b);
        /// Raises invalid for NaN.
        min(other);
        /// Raises invalid for NaN.
        max(other);
        sqrt();
        round();
        /// Adds the bit patterns as integers.
        add_bits(other);
        /// Subtracts the bit patterns as integers.
        sub_bits(other);
        /// Moves the low bits to the exponent field.
        shift_to_exponent();
        /// Moves the exponent field to the low bits.
        shift_from_exponent();
        /// Keeps only the lowest bit, as the sign.
        lowest_bit_as_sign();
        /// Moves the second lowest bit to the sign.
        second_bit_to_sign();
        floor();
        /// Within each 16 bytes, the even lanes of `self` and then those of `other`: from complex numbers, real parts.
        even_lanes(other);
        /// The same for the odd lanes.
        odd_lanes(other);
        /// From such even and odd lanes, the first vector again.
        interleave_low(other);
        /// The second.
        interleave_high(other);
        /// Hides the value from the optimiser. It assumes that arithmetic sets no flags, and could otherwise move an
        /// operation ahead of the selection that makes its operand harmless.
        opaque();
    }

    #[inline(always)]
    pub fn splat(value: impl Operand<T, R>) -> Self {
        value.vector()
    }

    /// Broadcasts a bit pattern, truncated to the element's width.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(R::from_bits::<T>(bits), PhantomData)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self & Self::from_bits(if T::IS_DOUBLE { i64::MAX as u64 } else { i32::MAX as u64 })
    }

    #[inline(always)]
    pub fn first(self) -> f64 {
        // SAFETY: a vector is an array of its lanes.
        unsafe { if T::IS_DOUBLE { transmute_copy(&self) } else { transmute_copy::<_, f32>(&self).into() } }
    }

    /// The sign bit alone.
    #[inline(always)]
    pub fn sign(self) -> Self {
        self & -0.0
    }

    #[inline(always)]
    pub fn is_sign_negative(self) -> Mask<T, R> {
        Mask(self)
    }

    /// `self > other` where both sign bits are clear. NaN is above infinity, and raises no flag.
    #[inline(always)]
    pub fn above(self, other: impl Operand<T, R>) -> Mask<T, R> {
        Mask(other.vector().sub_bits(self))
    }

    /// `self < other`, under the same terms as [`Self::above`].
    #[inline(always)]
    pub fn below(self, other: impl Operand<T, R>) -> Mask<T, R> {
        Mask(self.sub_bits(other))
    }

    /// `self == 0` where the sign bit is clear.
    #[inline(always)]
    pub fn is_zero(self) -> Mask<T, R> {
        self.below(Self::from_bits(1))
    }

    /// `self != other`; true for NaN, without a flag.
    #[inline(always)]
    pub fn differs_from(self, other: Self) -> Mask<T, R> {
        Mask(Self(self.0.differs_from::<T>(other.0), PhantomData))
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

    /// The same bits as another element type: how generic code reaches a formula written for one type.
    #[inline(always)]
    pub fn cast<U>(self) -> Vector<U, R> {
        Vector(self.0, PhantomData)
    }

    /// # Safety
    ///
    /// `source` is valid for reading [`Self::LANES`] elements.
    #[inline(always)]
    pub unsafe fn load(source: *const T) -> Self {
        // SAFETY: the caller vouches for these bytes, and any bits make a register.
        unsafe { source.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    ///
    /// `target` is valid for writing [`Self::LANES`] elements.
    #[inline(always)]
    pub unsafe fn store(self, target: *mut T) {
        // SAFETY: the caller vouches for these bytes.
        unsafe { target.cast::<Self>().write_unaligned(self) }
    }
}

impl<T: Element, R: Register> Vector<T, R> {
    /// Loads `count` elements and pads with 1, for which no kernel raises a flag.
    ///
    /// # Safety
    ///
    /// `source` is valid for reading `count < Self::LANES` elements.
    #[inline(always)]
    pub unsafe fn load_first(source: *const T, count: usize) -> Self {
        // SAFETY: these words are the caller's elements.
        let loaded = unsafe { R::load_first(source.cast(), count * size_of::<T>() / 4, Self::splat(1.0).0) };
        Self(loaded, PhantomData).opaque()
    }

    /// # Safety
    ///
    /// `target` is valid for writing `count < Self::LANES` elements.
    #[inline(always)]
    pub unsafe fn store_first(self, target: *mut T, count: usize) {
        // SAFETY: these words are the caller's elements.
        unsafe { self.0.store_first(target.cast(), count * size_of::<T>() / 4) }
    }
}

impl<R: Registers> Vector<f64, R> {
    /// Both numbers of the entry that each lane's low bits name.
    #[inline(always)]
    pub fn look_up<const N: usize>(self, table: &[[f64; 2]; N]) -> (Self, Self) {
        let mut entries = [self; 2];
        for lane in 0..Self::LANES {
            // SAFETY: a vector is an array of its lanes, of which there is an even number.
            unsafe {
                let index = (&raw const self).cast::<u64>().add(lane).read() as usize % N;
                (&raw mut entries[lane % 2]).cast::<[f64; 2]>().add(lane / 2).write(table[index]);
            }
        }
        (entries[0].even_lanes(entries[1]), entries[0].odd_lanes(entries[1]))
    }
}

impl<R: Registers> Vector<f32, R> {
    /// See [`Registers::widen`].
    #[inline(always)]
    pub fn widen(self) -> (Vector<f64, R>, Vector<f64, R>) {
        let (low, high) = self.0.widen();
        (Vector(low, PhantomData), Vector(high, PhantomData))
    }

    /// See [`Registers::narrow`].
    #[inline(always)]
    pub fn narrow(low: Vector<f64, R>, high: Vector<f64, R>) -> Self {
        Self(R::narrow(low.0, high.0), PhantomData)
    }
}

impl<T: Element, R: Registers> Mask<T, R> {
    #[inline(always)]
    pub fn none() -> Self {
        Self(Vector::from_bits(0))
    }

    /// One bit for each lane, the first lane lowest.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0.0.signs::<T>()
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0.0.any_sign::<T>()
    }

    #[inline(always)]
    pub fn select(self, if_set: impl Operand<T, R>, if_clear: impl Operand<T, R>) -> Vector<T, R> {
        Vector(if_clear.vector().0.replace_where::<T>(if_set.vector().0, self.0.0), PhantomData)
    }

    #[inline(always)]
    pub fn and_not(self, other: Self) -> Self {
        Self(Vector(other.0.0.not_and::<T>(self.0.0), PhantomData))
    }

    /// -0 where set and +0 elsewhere.
    #[inline(always)]
    pub fn as_sign(self) -> Vector<T, R> {
        self.0.sign()
    }

    /// See [`Vector::cast`].
    #[inline(always)]
    pub fn cast<U>(self) -> Mask<U, R> {
        Mask(self.0.cast())
    }
}

impl<T: Element, R: Registers> BitOr for Mask<T, R> {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl<T: Element, R: Registers> BitAnd for Mask<T, R> {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
