//! Counter-based random numbers.

use ndfuse_types::DType;
use serde::{Deserialize, Serialize};

/// Names one array's worth of random bits. Draws that differ in either field are independent.
///
/// The bits are those of Philox4x32-10, with `key` as its key and `call` as the upper half of its counter. The lower
/// half comes from an element's position in C order, so an element depends on nothing but the key, the call, its
/// position and its parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Draw {
    pub key: u64,
    pub call: u64,
}

/// What random numbers are drawn from. Each variant lists its parameters, in order.
///
/// The output is float32 or float64 and the parameters have its type, unless the variant says otherwise. An element
/// whose parameters are outside the stated range, or NaN, is NaN, or 0 if the output has an integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Distribution {
    /// `low`, `high`: `low + (high - low) * u`, where `u` is in `[0, 1)`.
    Uniform,
    /// `low`, `high`, with `low <= high`: any value from one to the other, both included. The output is bool or has an
    /// integer type.
    Integers,
    /// `mean`, `deviation >= 0`.
    Normal,
    /// `mean`, `deviation >= 0`, which are those of the logarithm.
    Lognormal,
    /// `scale >= 0`.
    Exponential,
    /// `shape >= 0` and finite, `scale >= 0`.
    Gamma,
    /// `a > 0`, `b > 0`, both finite.
    Beta,
    /// `trials`, int64, from 0 to [`Distribution::LARGEST_COUNT`]; `chance`, float64, from 0 to 1. The output is int64.
    Binomial,
    /// `mean`, float64, from 0 to [`Distribution::LARGEST_COUNT`]. The output is int64.
    Poisson,
}

impl Distribution {
    /// The C interface numbers them by their places here, so new ones go at the end.
    pub const ALL: &[Distribution] = {
        use Distribution::*;
        &[Uniform, Integers, Normal, Lognormal, Exponential, Gamma, Beta, Binomial, Poisson]
    };

    /// The most trials of a binomial, and the greatest mean of a Poisson. Up to here float64 counts exactly.
    #[doc(hidden)]
    pub const LARGEST_COUNT: i64 = 1 << 52;

    /// The name of NumPy's method.
    pub fn name(self) -> &'static str {
        match self {
            Distribution::Uniform => "uniform",
            Distribution::Integers => "integers",
            Distribution::Normal => "normal",
            Distribution::Lognormal => "lognormal",
            Distribution::Exponential => "exponential",
            Distribution::Gamma => "gamma",
            Distribution::Beta => "beta",
            Distribution::Binomial => "binomial",
            Distribution::Poisson => "poisson",
        }
    }

    /// The number of parameters.
    pub fn arity(self) -> usize {
        if matches!(self, Distribution::Exponential | Distribution::Poisson) { 1 } else { 2 }
    }

    /// Whether the output may have this type.
    pub fn gives(self, dtype: DType) -> bool {
        match self {
            Distribution::Integers => !dtype.is_inexact(),
            Distribution::Binomial | Distribution::Poisson => dtype == DType::I64,
            _ => matches!(dtype, DType::F32 | DType::F64),
        }
    }

    /// The type of the parameter at this position, for an output of type `dtype`.
    pub fn parameter_type(self, position: usize, dtype: DType) -> DType {
        match (self, position) {
            (Distribution::Binomial, 1) | (Distribution::Poisson, _) => DType::F64,
            _ => dtype,
        }
    }
}
