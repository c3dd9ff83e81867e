//! Vectorised elementary functions for the CPU backend of ndfuse.
//!
//! Loops are looked up by NumPy's ufunc name. `None` means that there is no vector version of that function, or that
//! the processor lacks AVX2 and FMA; the caller then uses scalar libm.
//!
//! In the default floating-point mode (round to nearest, no flushing of subnormals) every loop guarantees that:
//!
//! - the error is at most 4 ULP (the `accuracy` example measures it);
//! - an element's result does not depend on its position, its neighbours, the length or the [`Width`];
//! - `power` has the bits of glibc's and musl's;
//! - special values, and the invalid, divide-by-zero and overflow flags, are those of the platform's libm;
//! - the underflow flag is raised only for results below the normal range.

#[cfg(target_arch = "x86_64")]
mod x86;

/// The registers that a loop uses.
#[derive(Clone, Copy, Debug)]
pub enum Width {
    Avx2,
    Avx512,
}

impl Width {
    pub const WIDEST_FIRST: [Self; 2] = [Self::Avx512, Self::Avx2];
}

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

macro_rules! lookup {
    ($function:ident, $arity:ident, $loop:ty) => {
        impl Width {
            /// The loop of this width for the NumPy ufunc `name`, if there is one and the processor can run it.
            #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
            pub fn $function(self, name: &str) -> Option<$loop> {
                #[cfg(target_arch = "x86_64")]
                if x86::has(self) {
                    return x86::$arity(self, name);
                }
                None
            }
        }

        /// The widest loop for the NumPy ufunc `name`, or `None` if the caller should use scalar libm.
        pub fn $function(name: &str) -> Option<$loop> {
            Width::WIDEST_FIRST.into_iter().find_map(|width| width.$function(name))
        }
    };
}

lookup!(unary_f32, unary, Unary<f32>);
lookup!(unary_f64, unary, Unary<f64>);
lookup!(binary_f32, binary, Binary<f32>);
lookup!(binary_f64, binary, Binary<f64>);
