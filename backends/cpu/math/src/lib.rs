//! Vectorised elementary functions for the CPU backend of ndfuse.
//!
//! Each function is one formula over [`simd::Vector`], in `functions`, and `driver` runs it over arrays. Only
//! `simd/x86.rs` and `simd/arm.rs` name a processor's instructions.
//!
//! Loops are looked up by NumPy's ufunc name. `None` means that there is no vector version of that function, or that
//! the processor has neither NEON nor AVX2 with FMA; the caller then uses scalar libm.
//!
//! In the default floating-point mode (round to nearest, no flushing of subnormals) every loop guarantees that:
//!
//! - the error is at most 4 ULP (the `accuracy` example measures it);
//! - an element's result does not depend on its position, its neighbours, the length or the [`Width`];
//! - `power` has the bits of glibc's and musl's;
//! - special values, and the invalid, divide-by-zero and overflow flags, are those of the platform's libm;
//! - the underflow flag is raised only for results below the normal range.

// Without registers, nothing instantiates the formulas.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code, unused_variables))]

mod driver;
mod functions;
pub mod simd;

// It supplies `hypotf`.
#[cfg(target_env = "msvc")]
use ndfuse_os as _;
use simd::Element;

/// Writes `f(x[i])` to `out[i]` for `i < n`.
///
/// # Safety
///
/// Both pointers are element-aligned and valid for `n` elements. `out` is equal to `x` or does not overlap it.
pub type Unary<T> = unsafe fn(out: *mut T, x: *const T, n: usize);

/// Writes `f(x[i], y[i])` to `out[i]` for `i < n`.
///
/// # Safety
///
/// All pointers are element-aligned and valid for `n` elements. `out` is equal to each input or does not overlap it.
pub type Binary<T> = unsafe fn(out: *mut T, x: *const T, y: *const T, n: usize);

#[derive(Clone, Copy)]
pub enum Loop<T> {
    Unary(Unary<T>),
    Binary(Binary<T>),
}

/// The registers that a loop uses.
#[derive(Clone, Copy, Debug)]
pub enum Width {
    Avx2,
    Avx512,
    Neon,
}

impl Width {
    pub const WIDEST_FIRST: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Neon];

    fn lookup<T: Element>(self, name: &str) -> Option<Loop<T>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 => functions::lookup::<T, simd::Avx2>(name),
            #[cfg(target_arch = "x86_64")]
            Width::Avx512 => functions::lookup::<T, simd::Avx512>(name),
            #[cfg(target_arch = "aarch64")]
            Width::Neon => functions::lookup::<T, simd::Neon>(name),
            _ => None,
        }
    }
}

/// The loop of this width for the NumPy ufunc `name`, if there is one and the processor can run it. These two are not
/// generic, so that the loops are compiled here and only once.
pub fn single(width: Width, name: &str) -> Option<Loop<f32>> {
    width.lookup(name)
}

/// As [`single`], for `f64`.
pub fn double(width: Width, name: &str) -> Option<Loop<f64>> {
    width.lookup(name)
}
