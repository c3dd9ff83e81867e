//! Floating-point exceptions.

use ndfuse_os::float::status as register;
use serde::{Deserialize, Serialize};

/// A set of floating-point exceptions, numbered as NumPy numbers them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flags(u8);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const DIVIDE: Flags = Flags(1);
    pub const OVERFLOW: Flags = Flags(2);
    pub const UNDERFLOW: Flags = Flags(4);
    pub const INVALID: Flags = Flags(8);
    pub const ALL: Flags = Flags(15);
    /// What NumPy warns of unless told otherwise: everything but underflow.
    pub const DEFAULT: Flags = Flags(11);

    pub const fn bits(self) -> u8 {
        self.0
    }

    #[inline]
    #[doc(hidden)]
    pub const fn from_bits(bits: u8) -> Flags {
        Flags(bits & Flags::ALL.0)
    }

    #[inline]
    pub const fn any(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub const fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }

    /// Each exception in the set, with NumPy's words for it, in the order that NumPy reports them.
    pub fn each(self) -> impl Iterator<Item = (Flags, &'static str)> {
        let words = ["divide by zero", "overflow", "underflow", "invalid value"];
        (0..4).map(move |bit| (Flags(1 << bit), words[bit])).filter(move |&(flag, _)| (self & flag).any())
    }

    /// Reads and clears the exceptions that this thread's processor has collected.
    #[inline]
    #[doc(hidden)]
    pub fn take() -> Flags {
        let status = register::read();
        if status & register::MASK == 0 {
            return Flags::NONE;
        }
        register::clear(status);
        Flags((0..4).filter(|&bit| status & register::BITS[bit] != 0).map(|bit| 1 << bit).sum())
    }

    /// Adds these exceptions to the processor's, for operations such as integer division that set none.
    #[cold]
    #[doc(hidden)]
    pub fn raise(self) {
        let bits: u32 = (0..4).filter(|&bit| self.0 & (1 << bit) != 0).map(|bit| register::BITS[bit]).sum();
        register::raise(bits);
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;
    #[inline]
    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Flags) {
        self.0 |= other.0;
    }
}

impl std::ops::BitAnd for Flags {
    type Output = Flags;
    #[inline]
    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}
