//! NumPy's methods as distributions.

use ndfuse_core::bytecode::Distribution::{self, *};

/// What a method takes after its parameters.
#[derive(Clone, Copy)]
pub enum Rest {
    /// These, by position or by name.
    Named(&'static [&'static str]),
    /// The extents of the result, as `rand` takes them.
    Extents,
}

pub struct Signature {
    /// The method's name, after its class's unless both classes have it alike.
    pub name: &'static str,
    pub distribution: Distribution,
    /// The names of the distribution's first parameters.
    pub parameters: &'static [&'static str],
    /// The value of each of the distribution's parameters where it is not given.
    pub defaults: [f64; 2],
    pub rest: Rest,
}

/// No check passes this default, so NumPy reports the missing argument.
const NEEDED: f64 = f64::NAN;
const SIZE: Rest = Rest::Named(&["size"]);
const SIZE_DTYPE_OUT: Rest = Rest::Named(&["size", "dtype", "out"]);

const fn method(
    name: &'static str,
    parameters: &'static [&'static str],
    rest: Rest,
    distribution: Distribution,
    defaults: [f64; 2],
) -> Signature {
    Signature { name, distribution, parameters, defaults, rest }
}

#[rustfmt::skip]
pub static ALL: &[Signature] = &[
    method("uniform", &["low", "high"], SIZE, Uniform, [0.0, 1.0]),
    method("normal", &["loc", "scale"], SIZE, Normal, [0.0, 1.0]),
    method("lognormal", &["mean", "sigma"], SIZE, Lognormal, [0.0, 1.0]),
    method("exponential", &["scale"], SIZE, Exponential, [1.0; 2]),
    method("gamma", &["shape", "scale"], SIZE, Gamma, [NEEDED, 1.0]),
    method("beta", &["a", "b"], SIZE, Beta, [NEEDED; 2]),
    method("binomial", &["n", "p"], SIZE, Binomial, [NEEDED; 2]),
    method("poisson", &["lam"], SIZE, Poisson, [1.0; 2]),

    method("Generator.random", &[], SIZE_DTYPE_OUT, Uniform, [0.0, 1.0]),
    method("Generator.integers", &["low", "high"], Rest::Named(&["size", "dtype", "endpoint"]), Integers, [NEEDED; 2]),
    method("Generator.standard_normal", &[], SIZE_DTYPE_OUT, Normal, [0.0, 1.0]),
    method("Generator.standard_exponential", &[], Rest::Named(&["size", "dtype", "method", "out"]), Exponential, [1.0; 2]),
    method("Generator.standard_gamma", &["shape"], SIZE_DTYPE_OUT, Gamma, [NEEDED, 1.0]),

    method("RandomState.random", &[], SIZE, Uniform, [0.0, 1.0]),
    method("RandomState.random_sample", &[], SIZE, Uniform, [0.0, 1.0]),
    method("RandomState.rand", &[], Rest::Extents, Uniform, [0.0, 1.0]),
    method("RandomState.randint", &["low", "high"], Rest::Named(&["size", "dtype"]), Integers, [NEEDED; 2]),
    method("RandomState.standard_normal", &[], SIZE, Normal, [0.0, 1.0]),
    method("RandomState.randn", &[], Rest::Extents, Normal, [0.0, 1.0]),
    method("RandomState.standard_exponential", &[], SIZE, Exponential, [1.0; 2]),
    method("RandomState.standard_gamma", &["shape"], SIZE, Gamma, [NEEDED, 1.0]),
];
