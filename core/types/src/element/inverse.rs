//! The complex inverse sines and tangents. Microsoft's C library gets parts of them wrong, which are mended here.

use super::{Complex, Real};

fn swapped<R: Real>(z: Complex<R>) -> Complex<R> {
    Complex::new(z.im, z.re)
}

/// Microsoft's has no imaginary part on the branch cuts, as at `2 + 0i`, and the wrong sign at infinity.
pub fn arcsin<R: Real>(z: Complex<R>) -> Complex<R> {
    let result = R::casin(z);
    if !cfg!(windows) {
        return result;
    }
    Complex::new(result.re, if z.im == R::ZERO { R::cacos(z).im } else { result.im }.copysign(z.im))
}

pub fn arcsinh<R: Real>(z: Complex<R>) -> Complex<R> {
    if cfg!(windows) { swapped(arcsin(swapped(z))) } else { R::casinh(z) }
}

/// Microsoft's loses the real part's digits far from the poles, as at `1 + 800i`, and the side of a distant cut.
pub fn arctanh<R: Real>(z: Complex<R>) -> Complex<R> {
    let mut result = R::catanh(z);
    if !cfg!(windows) {
        return result;
    }
    if z.re.abs() == R::ONE && z.im.is_finite() && z.im.abs() > R::ONE {
        let ratio = R::of_i64(2) / z.im;
        result.re = z.re * R::log1p(ratio * ratio) / R::of_i64(4);
    }
    Complex::new(result.re, result.im.copysign(z.im))
}

pub fn arctan<R: Real>(z: Complex<R>) -> Complex<R> {
    if cfg!(windows) { swapped(arctanh(swapped(z))) } else { R::catan(z) }
}
