//! Integers. Arithmetic wraps, and division raises its exceptions by hand.

use std::ops::{BitAnd, BitOr, BitXor, Div, Not, Rem, Shl, Shr};

use super::{Element, Real, truncate};
use crate::{DType, Flags};

/// One of the eight integer types.
pub trait Integer:
    Element
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Shl<Output = Self>
    + Shr<Output = Self>
{
    type Unsigned: Integer;
    const SIGNED: bool;
    const BITS: Self;

    fn minus(self, other: Self) -> Self;
    fn ones(self) -> u8;

    #[inline(always)]
    fn negative(self) -> Self {
        Self::ZERO.minus(self)
    }

    #[inline(always)]
    fn absolute(self) -> Self {
        if self < Self::ZERO { self.negative() } else { self }
    }

    #[inline(always)]
    fn magnitude(self) -> Self::Unsigned {
        self.absolute().cast()
    }

    #[inline(always)]
    fn sign(self) -> Self {
        self.min(Self::ONE).max(if Self::SIGNED { !Self::ZERO } else { Self::ZERO })
    }

    #[inline(always)]
    fn floor_divide(self, divisor: Self) -> Self {
        if divisor == Self::ZERO {
            Flags::DIVIDE.raise();
            return Self::ZERO;
        }
        if Self::SIGNED && divisor == !Self::ZERO && self == Self::LOWEST {
            Flags::OVERFLOW.raise();
            return self;
        }
        let rounded_up = (self % divisor != Self::ZERO) & (self ^ divisor < Self::ZERO);
        (self / divisor).minus(Self::of_u64(rounded_up.into()))
    }

    /// The remainder with the sign of the dividend.
    #[inline(always)]
    fn fmod(self, divisor: Self) -> Self {
        if divisor == Self::ZERO {
            Flags::DIVIDE.raise();
            return Self::ZERO;
        }
        if Self::SIGNED && divisor == !Self::ZERO { Self::ZERO } else { self % divisor }
    }

    /// The remainder with the sign of the divisor.
    #[inline(always)]
    fn remainder(self, divisor: Self) -> Self {
        let rest = self.fmod(divisor);
        rest.plus(if (rest != Self::ZERO) & (rest ^ divisor < Self::ZERO) { divisor } else { Self::ZERO })
    }

    /// NumPy divides as floats and casts back, so zero gives whatever infinity casts to.
    #[inline(always)]
    fn reciprocal(self) -> Self {
        if self == Self::ZERO {
            (Flags::DIVIDE | Flags::INVALID).raise();
            // Hidden, or the conversion is hoisted out of this branch and raises for every element.
            return Self::of_real(std::hint::black_box(f64::INFINITY));
        }
        if self.absolute() == Self::ONE { self } else { Self::ZERO }
    }

    /// A negative exponent, which callers refuse, counts as unsigned.
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        let (mut result, mut square) = (Self::ONE, self);
        let mut bits: u64 = exponent.cast::<Self::Unsigned>().cast();
        while bits != 0 {
            result = result.times(if bits & 1 != 0 { square } else { Self::ONE });
            square = square.times(square);
            bits >>= 1;
        }
        result
    }

    #[inline(always)]
    fn gcd(self, other: Self) -> Self {
        let (mut a, mut b) = (self.magnitude(), other.magnitude());
        while a != Self::Unsigned::ZERO {
            (a, b) = (b % a, a);
        }
        b.cast()
    }

    #[inline(always)]
    fn lcm(self, other: Self) -> Self {
        let divisor = self.gcd(other).magnitude();
        if divisor == Self::Unsigned::ZERO {
            return Self::ZERO;
        }
        (self.magnitude() / divisor).times(other.magnitude()).cast()
    }

    /// A count that is negative or too large shifts every bit out.
    #[inline(always)]
    fn left_shift(self, count: Self) -> Self {
        if count.cast::<Self::Unsigned>() < Self::Unsigned::BITS { self << count } else { Self::ZERO }
    }

    /// A count that is negative or too large leaves only the sign.
    #[inline(always)]
    fn right_shift(self, count: Self) -> Self {
        let count: Self::Unsigned = count.cast();
        let widest = Self::Unsigned::BITS.minus(Self::Unsigned::ONE);
        if Self::SIGNED || count <= widest { self >> count.min(widest).cast() } else { Self::ZERO }
    }
}

macro_rules! integers {
    ($($integer:ident $dtype:ident $unsigned:ident $widen:ident $truncate:ident,)*) => {$(
        impl Element for $integer {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = 0;
            const NEUTRAL: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self == other
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn less_equal(self, other: Self) -> bool {
                self <= other
            }

            #[inline(always)]
            fn cast<To: Element>(self) -> To {
                To::$widen(self.into())
            }

            #[inline(always)]
            fn of_i64(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of_u64(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of_real<R: Real>(value: R) -> Self {
                truncate::$truncate(value) as Self
            }
        }

        impl Integer for $integer {
            type Unsigned = $unsigned;
            const SIGNED: bool = Self::MIN != 0;
            const BITS: Self = $integer::BITS as Self;

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn ones(self) -> u8 {
                self.count_ones() as u8
            }
        }
    )*};
}

integers! {
    u8  U8  u8  of_i64 to_i32,
    u16 U16 u16 of_i64 to_i32,
    u32 U32 u32 of_i64 to_u32,
    u64 U64 u64 of_u64 to_u64,
    i8  I8  u8  of_i64 to_i32,
    i16 I16 u16 of_i64 to_i32,
    i32 I32 u32 of_i64 to_i32,
    i64 I64 u64 of_i64 to_i64,
}
