//! Arrays that fuse. Operations are checked when they are written and run when a value is read, by which time a chain
//! of them has become one loop with no arrays in between. The same program runs on any [`Device`].
//!
//! ```
//! use ndfuse::{Array, Device, s};
//!
//! let device = Device::from_env()?;
//! let x = Array::<f64>::linspace(device, 0.0, 1.0, 100_001)?;
//! let y = (1.0 - &x * &x).sqrt().into_array()?;
//!
//! // The trapezoid rule, for a quarter of the unit circle.
//! let area = ((y.slice(s![1..]) + y.slice(s![..-1])) * 0.5).mean(..).item()?;
//! assert!((4.0 * area - std::f64::consts::PI).abs() < 1e-6);
//! # Ok::<(), ndfuse::Error>(())
//! ```
//!
//! An [`Array`] is a typed handle on elements. Operators and methods turn it into an [`Expr`], which carries the first
//! [`Error`] to the end of the expression, so that one `?` is enough and nothing panics. Names, broadcasting and
//! results follow NumPy.
//!
//! Each kind of device is a cargo feature, and all are on by default: `cpu`, `ndarray`, `opencl`, `cuda`, `plugin`
//! and `mpi`. So is `command`, which builds the `ndfuse` command.

#![deny(missing_docs)]

mod array;
mod axes;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
pub mod config;
mod device;
mod element;
mod error;
mod index;
pub mod kernels;
pub mod profile;
#[doc(hidden)]
pub mod runtime;
pub mod sharing;

pub use array::{Array, Expr, Operand, Pad, Random, Traced, concatenate, einsum, stack};
pub use axes::Axes;
pub use device::Device;
pub use element::{Bits, Element, Float, Inexact, Integer, Numeric, Precise, Real};
pub use error::{Error, ErrorKind, Result};
pub use half::f16;
pub use index::Index;
pub use ndarray;
pub use ndfuse_core::Stats;
pub use num_complex::Complex;
pub use runtime::devices;

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    const fn for_any_element<T: Element>() {
        crosses_threads::<(Array<T>, Expr<T>, Device, Random, Error, Axes, Index, Stats)>();
    }
    for_any_element::<bool>();
};

/// Runs the example in the guide as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Guide;

/// Runs the example in the guide to plugins as a test.
#[cfg(all(doctest, feature = "plugin"))]
#[doc = include_str!("../docs/backends.md")]
struct PluginGuide;
