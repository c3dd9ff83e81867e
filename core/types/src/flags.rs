//! Floating-point exceptions, and the processor's status register that collects them.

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
        register::write(status & !register::MASK);
        Flags((0..4).filter(|&bit| status & register::BITS[bit] != 0).map(|bit| 1 << bit).sum())
    }

    /// Adds these exceptions to the processor's, for operations such as integer division that set none.
    #[cold]
    #[doc(hidden)]
    pub fn raise(self) {
        let bits: u32 = (0..4).filter(|&bit| self.0 & (1 << bit) != 0).map(|bit| register::BITS[bit]).sum();
        register::write(register::read() | bits);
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

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub const BITS: [u32; 4] = [0x04, 0x08, 0x10, 0x01];
    pub const MASK: u32 = 0x1d;

    #[inline]
    pub fn read() -> u32 {
        let mut status = 0u32;
        // SAFETY: stores MXCSR into a local of its size.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut status, options(nostack)) };
        status
    }

    #[inline]
    pub fn write(status: u32) {
        // SAFETY: callers change only the status bits of a value from `read`, never the control bits.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &status, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub const BITS: [u32; 4] = [0x02, 0x04, 0x08, 0x01];
    pub const MASK: u32 = 0x0f;

    #[inline]
    pub fn read() -> u32 {
        let status: u64;
        // SAFETY: reads FPSR and nothing else.
        unsafe { asm!("mrs {}, fpsr", out(reg) status, options(nostack)) };
        status as u32
    }

    #[inline]
    pub fn write(status: u32) {
        // SAFETY: FPSR holds status alone, so no arithmetic depends on it.
        unsafe { asm!("msr fpsr, {}", in(reg) u64::from(status), options(nostack)) };
    }
}

/// Elsewhere only the exceptions raised by hand are seen.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    thread_local!(static STATUS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

    pub const BITS: [u32; 4] = [1, 2, 4, 8];
    pub const MASK: u32 = 15;

    pub fn read() -> u32 {
        STATUS.get()
    }

    pub fn write(status: u32) {
        STATUS.set(status);
    }
}
