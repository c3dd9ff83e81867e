//! Bools, which are bytes.

use super::{Complex, Element, Real};
use crate::DType;

/// A byte that is true unless it is zero. Memory from elsewhere may hold any value; results are 0 or 1.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Bool(pub u8);

impl Bool {
    #[inline(always)]
    pub const fn new(value: bool) -> Bool {
        Bool(value as u8)
    }

    #[inline(always)]
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl Element for Bool {
    const DTYPE: DType = DType::Bool;
    const ZERO: Bool = Bool(0);
    const NEUTRAL: Bool = Bool(0);
    const ONE: Bool = Bool(1);
    const LOWEST: Bool = Bool(0);
    const HIGHEST: Bool = Bool(1);

    #[inline(always)]
    fn plus(self, other: Bool) -> Bool {
        Bool::new(self.get() | other.get())
    }

    #[inline(always)]
    fn times(self, other: Bool) -> Bool {
        Bool::new(self.get() & other.get())
    }

    #[inline(always)]
    fn equals(self, other: Bool) -> bool {
        self.get() == other.get()
    }

    #[inline(always)]
    fn less(self, other: Bool) -> bool {
        !self.get() & other.get()
    }

    #[inline(always)]
    fn less_equal(self, other: Bool) -> bool {
        !self.get() | other.get()
    }

    #[inline(always)]
    fn greatest(self, other: Bool) -> Bool {
        self.plus(other)
    }

    #[inline(always)]
    fn least(self, other: Bool) -> Bool {
        self.times(other)
    }

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        To::of_i64(self.0.min(1).into())
    }

    #[inline(always)]
    fn of_i64(value: i64) -> Bool {
        Bool::new(value != 0)
    }

    #[inline(always)]
    fn of_u64(value: u64) -> Bool {
        Bool::new(value != 0)
    }

    #[inline(always)]
    fn of_real<R: Real>(value: R) -> Bool {
        Bool::new(value != R::ZERO)
    }

    #[inline(always)]
    fn of_complex<R: Real>(value: Complex<R>) -> Bool {
        Bool::new((value.re != R::ZERO) | (value.im != R::ZERO))
    }
}
