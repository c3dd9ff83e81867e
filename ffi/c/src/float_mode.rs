//! Sets aside the caller's floating-point mode. `gfortran -ffpe-trap` would kill the process at a NaN, and `-Ofast`
//! would flush small results to zero, also on the worker threads that inherit the mode.

/// Restores the caller's mode when dropped.
pub struct DefaultMode(Option<u32>);

/// Every exception masked, rounding to nearest, and subnormal numbers kept.
const DEFAULT: u32 = 0x1f80;
const STATUS_FLAGS: u32 = 0x3f;

impl DefaultMode {
    #[inline(always)]
    pub fn enter() -> DefaultMode {
        let callers = Some(control::get()).filter(|mode| mode & !STATUS_FLAGS != DEFAULT);
        DefaultMode(callers.inspect(|_| control::set(DEFAULT)))
    }
}

impl Drop for DefaultMode {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(callers) = self.0 {
            control::set(callers);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    #[inline(always)]
    pub fn get() -> u32 {
        let mut mode = 0;
        // SAFETY: it stores four bytes in `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
        mode
    }

    #[inline(always)]
    pub fn set(mode: u32) {
        // SAFETY: `mode` is the default, or one that the register held before. No arithmetic runs under the caller's.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack)) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod control {
    pub fn get() -> u32 {
        super::DEFAULT
    }

    pub fn set(_: u32) {}
}
