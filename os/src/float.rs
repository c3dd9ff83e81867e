//! The processor's floating-point state: the exceptions that it has collected, and its mode.

/// This thread's exceptions, as the processor numbers them.
pub mod status {
    use super::register;
    /// `BITS` are those of division by zero, overflow, underflow and an invalid value. `MASK` has all four.
    pub use super::register::{BITS, MASK, read};

    /// Clears the exceptions. `status` is what [`read`] has just given.
    #[inline]
    pub fn clear(status: u32) {
        register::write(status & !MASK);
    }

    #[inline]
    pub fn raise(bits: u32) {
        register::write(read() | bits & MASK);
    }
}

/// Sets aside the caller's mode, and restores it when dropped. `gfortran -ffpe-trap` would kill the process at a NaN,
/// and `-Ofast` would flush small results to zero, also on the worker threads that inherit the mode.
pub struct DefaultMode(Option<u32>);

impl DefaultMode {
    #[inline(always)]
    pub fn enter() -> DefaultMode {
        DefaultMode(register::unusual_mode().inspect(|_| register::set_mode(register::DEFAULT_MODE)))
    }
}

impl Drop for DefaultMode {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(callers) = self.0 {
            register::set_mode(callers);
        }
    }
}

/// One register, MXCSR, has both the mode and the exceptions.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub const BITS: [u32; 4] = [0x04, 0x08, 0x10, 0x01];
    pub const MASK: u32 = 0x1d;
    /// Every exception masked, rounding to nearest, and subnormal numbers kept.
    pub const DEFAULT_MODE: u32 = 0x1f80;
    const STATUS_FLAGS: u32 = 0x3f;

    pub(super) use write as set_mode;

    #[inline]
    pub fn unusual_mode() -> Option<u32> {
        Some(read()).filter(|mode| mode & !STATUS_FLAGS != DEFAULT_MODE)
    }

    #[inline]
    pub fn read() -> u32 {
        let mut status = 0u32;
        // SAFETY: stores MXCSR into a local of its size.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut status, options(nostack)) };
        status
    }

    #[inline]
    pub(super) fn write(status: u32) {
        // SAFETY: the value is one that the register has held, with other exceptions, or the default mode. No arithmetic
        // runs under any other mode.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &status, options(nostack)) };
    }
}

/// FPCR has the mode, and FPSR the exceptions.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub const BITS: [u32; 4] = [0x02, 0x04, 0x08, 0x01];
    pub const MASK: u32 = 0x0f;
    /// No exception trapped, rounding to nearest, and subnormal numbers kept.
    pub const DEFAULT_MODE: u32 = 0;

    #[inline]
    pub fn unusual_mode() -> Option<u32> {
        let mode: u64;
        // SAFETY: reads FPCR and nothing else.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack)) };
        Some(mode as u32).filter(|&mode| mode != DEFAULT_MODE)
    }

    #[inline]
    pub(super) fn set_mode(mode: u32) {
        // SAFETY: the value is the default or the caller's, and no arithmetic runs under the caller's.
        unsafe { asm!("msr fpcr, {}", in(reg) u64::from(mode), options(nostack)) };
    }

    #[inline]
    pub fn read() -> u32 {
        let status: u64;
        // SAFETY: reads FPSR and nothing else.
        unsafe { asm!("mrs {}, fpsr", out(reg) status, options(nostack)) };
        status as u32
    }

    #[inline]
    pub(super) fn write(status: u32) {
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
    pub const DEFAULT_MODE: u32 = 0;

    pub fn unusual_mode() -> Option<u32> {
        None
    }

    pub(super) fn set_mode(_: u32) {}

    pub fn read() -> u32 {
        STATUS.get()
    }

    pub(super) fn write(status: u32) {
        STATUS.set(status);
    }
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_callers_flushing_to_zero_is_set_aside_and_restored() {
        let flushes = || black_box(black_box(f64::MIN_POSITIVE) / black_box(3.0)).to_bits() == 0;
        let flush_to_zero = if cfg!(target_arch = "x86_64") { 1 << 15 } else { 1 << 24 };
        register::set_mode(register::DEFAULT_MODE | flush_to_zero);
        let (before, mode) = (flushes(), DefaultMode::enter());
        let inside = flushes();
        drop(mode);
        let after = flushes();
        register::set_mode(register::DEFAULT_MODE);
        assert_eq!([before, inside, after], [true, false, true]);
    }
}
