//! The platform's C math library, which NumPy calls too.
//!
//! Rust's own inverse hyperbolic functions and `num-complex`'s formulas lose accuracy and miss C99's special values.

use std::ffi::c_int;

use super::Complex;

macro_rules! system_math {
    ($($method:ident $double:ident $single:ident ($($argument:ident: $kind:ident),*) -> $result:ident;)*) => {
        /// C's functions for one precision, under their names for `double`.
        pub trait SystemMath: Sized {
            $(fn $method($($argument: c_type!($kind, Self)),*) -> c_type!($result, Self);)*
        }

        // The C ABIs of x86-64 and AArch64 pass a complex number as they pass a struct of its parts.
        unsafe extern "C" {$(
            safe fn $double($($argument: c_type!($kind, f64)),*) -> c_type!($result, f64);
            safe fn $single($($argument: c_type!($kind, f32)),*) -> c_type!($result, f32);
        )*}

        impl SystemMath for f64 {$(
            #[inline(always)]
            fn $method($($argument: c_type!($kind, f64)),*) -> c_type!($result, f64) {
                $double($($argument),*)
            }
        )*}

        impl SystemMath for f32 {$(
            #[inline(always)]
            fn $method($($argument: c_type!($kind, f32)),*) -> c_type!($result, f32) {
                $single($($argument),*)
            }
        )*}
    };
}

macro_rules! c_type {
    (real, $real:ty) => { $real };
    (complex, $real:ty) => { Complex<$real> };
    (int, $real:ty) => { c_int };
}

system_math! {
    cbrt cbrt cbrtf (x: real) -> real;
    exp exp expf (x: real) -> real;
    exp2 exp2 exp2f (x: real) -> real;
    expm1 expm1 expm1f (x: real) -> real;
    log log logf (x: real) -> real;
    log2 log2 log2f (x: real) -> real;
    log10 log10 log10f (x: real) -> real;
    log1p log1p log1pf (x: real) -> real;
    sin sin sinf (x: real) -> real;
    cos cos cosf (x: real) -> real;
    tan tan tanf (x: real) -> real;
    asin asin asinf (x: real) -> real;
    acos acos acosf (x: real) -> real;
    atan atan atanf (x: real) -> real;
    sinh sinh sinhf (x: real) -> real;
    cosh cosh coshf (x: real) -> real;
    tanh tanh tanhf (x: real) -> real;
    asinh asinh asinhf (x: real) -> real;
    acosh acosh acoshf (x: real) -> real;
    atanh atanh atanhf (x: real) -> real;
    atan2 atan2 atan2f (y: real, x: real) -> real;
    hypot hypot hypotf (x: real, y: real) -> real;
    pow pow powf (x: real, y: real) -> real;
    fmod fmod fmodf (x: real, y: real) -> real;
    nextafter nextafter nextafterf (x: real, y: real) -> real;
    ldexp ldexp ldexpf (x: real, exponent: int) -> real;
    csqrt csqrt csqrtf (z: complex) -> complex;
    cexp cexp cexpf (z: complex) -> complex;
    clog clog clogf (z: complex) -> complex;
    csin csin csinf (z: complex) -> complex;
    ccos ccos ccosf (z: complex) -> complex;
    ctan ctan ctanf (z: complex) -> complex;
    casin casin casinf (z: complex) -> complex;
    cacos cacos cacosf (z: complex) -> complex;
    catan catan catanf (z: complex) -> complex;
    csinh csinh csinhf (z: complex) -> complex;
    ccosh ccosh ccoshf (z: complex) -> complex;
    ctanh ctanh ctanhf (z: complex) -> complex;
    casinh casinh casinhf (z: complex) -> complex;
    cacosh cacosh cacoshf (z: complex) -> complex;
    catanh catanh catanhf (z: complex) -> complex;
    cpow cpow cpowf (z: complex, w: complex) -> complex;
}
