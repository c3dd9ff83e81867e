//! The formulas. Each is written once, for `f32` and `f64` and for registers of any width.
//!
//! Vector code is `#[inline(always)]` and free of closures, so that all of it is compiled inside
//! [`Register::enable`], which has the processor's features.

mod coefficients;
mod exp;
mod hyperbolic;
mod inverse_trig;
mod log;
mod power;
mod roots;
mod trig;

use std::mem::transmute_copy;

use crate::Loop;
use crate::driver::{Evaluated, Formula, run};
use crate::simd::{Element, Register, Registers, Vector};

/// Each line has a ufunc's name, its formula, and libm's function for `f32` and for `f64`.
macro_rules! functions {
    ($($name:literal => $formula:path, $single:ident, $double:ident, $arity:ident($($x:ident),+);)*) => {
        /// The loop for the NumPy ufunc `name`, if there is one and the processor has the register.
        pub fn lookup<T: Element, R: Register>(name: &str) -> Option<Loop<T>> {
            match name {
                _ if !R::is_detected() => None,
                $($name => {
                    unsafe extern "C" {
                        safe fn $single($($x: f32),+) -> f32;
                        safe fn $double($($x: f64),+) -> f64;
                    }
                    const N: usize = [$(stringify!($x)),+].len();
                    struct Function;
                    impl Formula<N> for Function {
                        #[inline(always)]
                        fn libm<T: Element>([$($x),+]: [T; N]) -> T {
                            // SAFETY: `IS_DOUBLE` says which type `T` is.
                            unsafe {
                                if T::IS_DOUBLE {
                                    transmute_copy(&$double($(transmute_copy(&$x)),+))
                                } else {
                                    transmute_copy(&$single($(transmute_copy(&$x)),+))
                                }
                            }
                        }

                        #[inline(always)]
                        fn evaluate<T: Element, R: Registers>([$($x),+]: [Vector<T, R>; N]) -> Evaluated<T, R> {
                            $formula($($x),+)
                        }
                    }
                    // SAFETY: the register has been detected, and the loop's caller vouches for the pointers.
                    Some(Loop::$arity(|out, $($x,)+ n| unsafe { run::<Function, T, R, N>(out, [$($x),+], n) }))
                })*
                _ => None,
            }
        }
    };
}

functions! {
    "exp" => exp::exp, expf, exp, Unary(x);
    "exp2" => exp::exp2, exp2f, exp2, Unary(x);
    "expm1" => exp::expm1, expm1f, expm1, Unary(x);
    "log" => log::log, logf, log, Unary(x);
    "log2" => log::log2, log2f, log2, Unary(x);
    "log10" => log::log10, log10f, log10, Unary(x);
    "log1p" => log::log1p, log1pf, log1p, Unary(x);
    "sin" => trig::sin, sinf, sin, Unary(x);
    "cos" => trig::cos, cosf, cos, Unary(x);
    "tan" => trig::tan, tanf, tan, Unary(x);
    "sinh" => hyperbolic::sinh, sinhf, sinh, Unary(x);
    "cosh" => hyperbolic::cosh, coshf, cosh, Unary(x);
    "tanh" => hyperbolic::tanh, tanhf, tanh, Unary(x);
    "arcsinh" => hyperbolic::arcsinh, asinhf, asinh, Unary(x);
    "arccosh" => hyperbolic::arccosh, acoshf, acosh, Unary(x);
    "arctanh" => hyperbolic::arctanh, atanhf, atanh, Unary(x);
    "arcsin" => inverse_trig::arcsin, asinf, asin, Unary(x);
    "arccos" => inverse_trig::arccos, acosf, acos, Unary(x);
    "arctan" => inverse_trig::arctan, atanf, atan, Unary(x);
    "arctan2" => inverse_trig::arctan2, atan2f, atan2, Binary(x, y);
    "cbrt" => roots::cbrt, cbrtf, cbrt, Unary(x);
    "hypot" => roots::hypot, hypotf, hypot, Binary(x, y);
    "power" => power::power, powf, pow, Binary(x, y);
}
