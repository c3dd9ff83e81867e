//! The AVX2 and FMA implementation. Nothing in it may run before both features have been detected.
//!
//! Vector code is `#[inline(always)]` and free of closures, so that all of it is compiled inside the loops of
//! [`driver`], which enable those features.

mod coefficients;
mod driver;
mod exp;
mod guard;
mod hyperbolic;
mod hypot;
mod inverse_trig;
mod log;
mod power;
mod trig;
mod vector;

use crate::{Binary, Unary};
use driver::{binary_loop, unary_loop};
use vector::Element;

// The number in each entry is how many registers are interleaved: enough to hide the latency of the polynomial, but
// few enough to keep the kernel's live values in registers.

pub fn unary<T: Element>(name: &str) -> Option<Unary<T>> {
    Some(match name {
        "exp" => unary_loop::<exp::Exp, T, 4>,
        "exp2" => unary_loop::<exp::Exp2, T, 4>,
        "expm1" => unary_loop::<exp::Expm1, T, 4>,
        "log" => unary_loop::<log::Log, T, 4>,
        "log2" => unary_loop::<log::Log2, T, 4>,
        "log10" => unary_loop::<log::Log10, T, 4>,
        "log1p" => unary_loop::<log::Log1p, T, 4>,
        "sin" => unary_loop::<trig::Sin, T, 4>,
        "cos" => unary_loop::<trig::Cos, T, 4>,
        "tan" => unary_loop::<trig::Tan, T, 4>,
        "sinh" => unary_loop::<hyperbolic::Sinh, T, 4>,
        "cosh" => unary_loop::<hyperbolic::Cosh, T, 4>,
        "tanh" => unary_loop::<hyperbolic::Tanh, T, 4>,
        "arcsin" => unary_loop::<inverse_trig::Arcsin, T, 4>,
        "arccos" => unary_loop::<inverse_trig::Arccos, T, 4>,
        "arctan" => unary_loop::<inverse_trig::Arctan, T, 4>,
        _ => return None,
    })
}

pub fn binary<T: Element>(name: &str) -> Option<Binary<T>> {
    Some(match name {
        "power" => binary_loop::<power::Power, T, 4>,
        "arctan2" => binary_loop::<inverse_trig::Arctan2, T, 4>,
        "hypot" => binary_loop::<hypot::Hypot, T, 2>,
        _ => return None,
    })
}
