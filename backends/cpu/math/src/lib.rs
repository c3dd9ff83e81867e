//! Vectorised elementary functions for the CPU backend of ndfuse.

/// Writes `f(x[i])` to `out[i]` for `i < n`.
pub type Unary<T> = unsafe fn(out: *mut T, x: *const T, n: usize);
/// Writes `f(x[i], y[i])` to `out[i]` for `i < n`.
pub type Binary<T> = unsafe fn(out: *mut T, x: *const T, y: *const T, n: usize);

/// The vector loop for the NumPy ufunc `name`, or `None` if the caller should use scalar libm.
pub fn unary_f32(_name: &str) -> Option<Unary<f32>> {
    None
}

/// See [`unary_f32`].
pub fn unary_f64(_name: &str) -> Option<Unary<f64>> {
    None
}

/// See [`unary_f32`].
pub fn binary_f32(_name: &str) -> Option<Binary<f32>> {
    None
}

/// See [`unary_f32`].
pub fn binary_f64(_name: &str) -> Option<Binary<f64>> {
    None
}
