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

pub fn unary<T: Element>(name: &str) -> Option<Unary<T>> {
    Some(match name {
        "exp" => unary_loop::<exp::Exp, T>,
        "exp2" => unary_loop::<exp::Exp2, T>,
        "expm1" => unary_loop::<exp::Expm1, T>,
        "log" => unary_loop::<log::Log, T>,
        "log2" => unary_loop::<log::Log2, T>,
        "log10" => unary_loop::<log::Log10, T>,
        "log1p" => unary_loop::<log::Log1p, T>,
        "sin" => unary_loop::<trig::Sin, T>,
        "cos" => unary_loop::<trig::Cos, T>,
        "tan" => unary_loop::<trig::Tan, T>,
        "sinh" => unary_loop::<hyperbolic::Sinh, T>,
        "cosh" => unary_loop::<hyperbolic::Cosh, T>,
        "tanh" => unary_loop::<hyperbolic::Tanh, T>,
        "arcsin" => unary_loop::<inverse_trig::Arcsin, T>,
        "arccos" => unary_loop::<inverse_trig::Arccos, T>,
        "arctan" => unary_loop::<inverse_trig::Arctan, T>,
        _ => return None,
    })
}

pub fn binary<T: Element>(name: &str) -> Option<Binary<T>> {
    Some(match name {
        "power" => binary_loop::<power::Power, T>,
        "arctan2" => binary_loop::<inverse_trig::Arctan2, T>,
        "hypot" => binary_loop::<hypot::Hypot, T>,
        _ => return None,
    })
}
