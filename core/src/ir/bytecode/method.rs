//! Extension methods: whole-array algorithms that a backend runs with a library or with kernels of its own.

use serde::{Deserialize, Serialize};

/// A method's inputs are arrays, and its output is new and dense. Order is NumPy's: NaN comes last, and complex
/// numbers are ordered by their real parts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Method {
    /// The one input, which has the output's type and shape and at least one axis, in order along its last axis.
    Sort,
    /// The int64 positions along the last axis that would sort the one input. Equal elements keep their order.
    ArgSort,
    /// For each element of the second input, how many elements of the first come before it, or with `right` do not
    /// come after it. The first has one axis and is sorted. Both have one type; the output is int64, with the second's
    /// shape.
    SearchSorted { right: bool },
    /// The discrete Fourier transform along the last axis of the one input, which has the output's complex type and
    /// shape. Neither direction is scaled.
    Fft { inverse: bool },
    /// The `x` for which `a @ x` is `b`, from the inputs `a` of shape `[.., n, n]` and `b` of the output's shape
    /// `[.., n, k]`. All have one type: float32, float64 or complex. Where `a` is singular, `x` is all NaN.
    Solve,
    /// The lower Cholesky factors of the one input, which has the output's shape `[.., n, n]` and its type, as for
    /// `Solve`. Only the lower triangle is read. The factor of a matrix that is not positive definite is all NaN.
    Cholesky,
}

impl Method {
    /// The C interface numbers them by their places here, so new ones go at the end.
    pub const ALL: &[Method] = &[
        Method::Sort,
        Method::ArgSort,
        Method::SearchSorted { right: false },
        Method::SearchSorted { right: true },
        Method::Fft { inverse: false },
        Method::Fft { inverse: true },
        Method::Solve,
        Method::Cholesky,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Method::Sort => "sort",
            Method::ArgSort => "argsort",
            Method::SearchSorted { .. } => "searchsorted",
            Method::Fft { inverse: false } => "fft",
            Method::Fft { inverse: true } => "ifft",
            Method::Solve => "solve",
            Method::Cholesky => "cholesky",
        }
    }
}
