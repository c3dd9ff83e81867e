//! The AVX2 and AVX-512 implementation. No loop may run before the features of its width have been detected.
//!
//! Vector code is `#[inline(always)]` and free of closures, so that all of it is compiled inside the loops of
//! [`driver`], which enable those features.

mod coefficients;
mod cube_root;
mod driver;
mod exp;
mod guard;
mod hyperbolic;
mod hypot;
mod inverse_hyperbolic;
mod inverse_trig;
mod log;
mod power;
mod register;
mod trig;
mod vector;

use crate::{Binary, Unary, Width};
use driver::{binary_loop, unary_loop};
use vector::Element;

pub fn has(width: Width) -> bool {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    match width {
        Width::Avx2 => has_avx2,
        Width::Avx512 => has_avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq"),
    }
}

pub fn unary<T: Element>(width: Width, name: &str) -> Option<Unary<T>> {
    Some(match name {
        "exp" => unary_loop::<exp::Exp, T>(width),
        "exp2" => unary_loop::<exp::Exp2, T>(width),
        "expm1" => unary_loop::<exp::Expm1, T>(width),
        "log" => unary_loop::<log::Log, T>(width),
        "log2" => unary_loop::<log::Log2, T>(width),
        "log10" => unary_loop::<log::Log10, T>(width),
        "log1p" => unary_loop::<log::Log1p, T>(width),
        "sin" => unary_loop::<trig::Sin, T>(width),
        "cos" => unary_loop::<trig::Cos, T>(width),
        "tan" => unary_loop::<trig::Tan, T>(width),
        "sinh" => unary_loop::<hyperbolic::Sinh, T>(width),
        "cosh" => unary_loop::<hyperbolic::Cosh, T>(width),
        "tanh" => unary_loop::<hyperbolic::Tanh, T>(width),
        "arcsin" => unary_loop::<inverse_trig::Arcsin, T>(width),
        "arccos" => unary_loop::<inverse_trig::Arccos, T>(width),
        "arctan" => unary_loop::<inverse_trig::Arctan, T>(width),
        "arcsinh" => unary_loop::<inverse_hyperbolic::Arcsinh, T>(width),
        "arccosh" => unary_loop::<inverse_hyperbolic::Arccosh, T>(width),
        "arctanh" => unary_loop::<inverse_hyperbolic::Arctanh, T>(width),
        "cbrt" => unary_loop::<cube_root::Cbrt, T>(width),
        _ => return None,
    })
}

pub fn binary<T: Element>(width: Width, name: &str) -> Option<Binary<T>> {
    Some(match name {
        "power" => binary_loop::<power::Power, T>(width),
        "arctan2" => binary_loop::<inverse_trig::Arctan2, T>(width),
        "hypot" => binary_loop::<hypot::Hypot, T>(width),
        _ => return None,
    })
}
