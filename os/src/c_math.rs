//! Functions of C's `math.h` that Microsoft's header defines inline, so that its library has no symbols for them. With
//! these, other crates declare every function by its standard name on every system.

use std::ffi::c_int;

unsafe extern "C" {
    safe fn _hypotf(x: f32, y: f32) -> f32;
    safe fn ldexp(x: f64, exponent: c_int) -> f64;
}

#[unsafe(no_mangle)]
extern "C" fn hypotf(x: f32, y: f32) -> f32 {
    _hypotf(x, y)
}

/// Any result that `f32` does not round to zero or infinity is exact in `f64`, so it is rounded only once.
#[unsafe(no_mangle)]
extern "C" fn ldexpf(x: f32, exponent: c_int) -> f32 {
    ldexp(x.into(), exponent) as f32
}
