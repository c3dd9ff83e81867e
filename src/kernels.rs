//! Kernels from your own C source, for OpenCL and CUDA devices.
//!
//! A kernel is compiled when it is first called, once for each combination of dtypes and kinds of stride. It runs in
//! program order with the operations around it. `docs/kernels.md` describes the source.
//!
//! ```
//! use ndfuse::kernels::ElementwiseKernel;
//! use ndfuse::{Array, Device};
//!
//! let device = Device::open("opencl0:0")?;
//! let axpy = ElementwiseKernel::new("T a, T x, T y", "y += a * x", "")?;
//! let (x, y) = (Array::from_vec(device, [2], vec![1.0, 2.0])?, Array::<f64>::ones(device, [2])?);
//! // SAFETY: the code indexes nothing itself.
//! unsafe { axpy.call(&[&10.0, &x, &y]) }?;
//! assert_eq!(y.to_vec()?, [11.0, 21.0]);
//! # Ok::<(), ndfuse::Error>(())
//! ```
#![cfg(any(feature = "opencl", feature = "cuda"))]

/// The kernels on arrays of any dtype, for the other front ends.
#[doc(hidden)]
pub use ndfuse_user_kernels as untyped;

use std::panic::Location;

use ndfuse_core::Error as Cause;

use crate::element::to_scalar;
use crate::error::located;
use crate::{Array, Axes, Element, Result};
use untyped::{Elementwise, Raw, Reduction, ReductionSource, Target, Value};

mod sealed {
    #[doc(hidden)]
    pub trait ToValue {
        fn to_value(&self) -> super::Value;
    }
}

/// An argument of a kernel: an [`Array`] or a plain element.
///
/// ```
/// # use ndfuse::{Array, Device, kernels::Argument};
/// let x = Array::<f32>::ones(Device::open("cpu")?, [4])?;
/// let arguments: [&dyn Argument; 2] = [&x, &0.5f32];
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Argument: sealed::ToValue {}

impl<T: Element> Argument for T {}
impl<T: Element> Argument for Array<T> {}

impl<T: Element> sealed::ToValue for T {
    fn to_value(&self) -> Value {
        Value::Scalar(to_scalar(*self))
    }
}

impl<T: Element> sealed::ToValue for Array<T> {
    fn to_value(&self) -> Value {
        Value::Array(self.view.clone())
    }
}

/// Does work on the arguments' device, in the name of the user's line. There must be one for each of these outputs.
#[track_caller]
fn run<T>(
    arguments: &[&dyn Argument],
    outputs: impl IntoIterator<Item = usize>,
    work: impl FnOnce(Target<'_>, &[Value]) -> ndfuse_core::Result<T>,
) -> Result<()> {
    let (values, caller): (Vec<Value>, _) =
        (arguments.iter().map(|each| each.to_value()).collect(), Location::caller());
    if outputs.into_iter().any(|at| at >= values.len()) {
        return located(Err(Cause::Type("every parameter needs an argument, the outputs too".into())));
    }
    located(Target::of(&values, &caller).and_then(|target| work(target, &values)).map(drop))
}

/// C statements that run once for each element of the broadcast arguments.
///
/// ```
/// # use ndfuse::kernels::ElementwiseKernel;
/// let axpy = ElementwiseKernel::new("T a, T x, T y", "y += a * x", "")?;
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub struct ElementwiseKernel(Elementwise);

impl ElementwiseKernel {
    /// The outputs are the `parameters` that the `expression` assigns to. The `preamble` may define functions.
    ///
    /// ```
    /// # use ndfuse::kernels::ElementwiseKernel;
    /// ElementwiseKernel::new("T x, T y", "y = TWICE(x)", "#define TWICE(x) (2 * (x))")?;
    /// assert!(ElementwiseKernel::new("T", "", "").is_err());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn new(parameters: &str, expression: &str, preamble: &str) -> Result<ElementwiseKernel> {
        located(Elementwise::new("elementwise", parameters, None, expression, preamble)).map(ElementwiseKernel)
    }

    /// Runs the kernel, with one argument for each parameter.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, kernels::ElementwiseKernel};
    /// # let device = Device::open("opencl0:0")?;
    /// # let axpy = ElementwiseKernel::new("T a, T x, T y", "y += a * x", "")?;
    /// let (x, y) = (Array::<f64>::ones(device, [2])?, Array::<f64>::ones(device, [2])?);
    /// // SAFETY: the code indexes nothing itself.
    /// unsafe { axpy.call(&[&3.0, &x, &y]) }?;
    /// assert_eq!(y.to_vec()?, [4.0, 4.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    ///
    /// # Safety
    /// The C code must stay inside the arrays that it indexes itself.
    #[track_caller]
    pub unsafe fn call(&self, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        run(arguments, self.0.outputs(), |target, values| unsafe { self.0.call(target, values, None) })
    }

    /// Runs a kernel whose arrays are all raw, for each `i` below `size`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, kernels::ElementwiseKernel};
    /// # let device = Device::open("opencl0:0")?;
    /// let (evens, x) = (ElementwiseKernel::new("raw T x", "x[2 * i] = 7", "")?, Array::<i32>::zeros(device, [4])?);
    /// // SAFETY: twice an index below 2 is inside the array.
    /// unsafe { evens.call_sized(2, &[&x]) }?;
    /// assert_eq!(x.to_vec()?, [7, 0, 7, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    ///
    /// # Safety
    /// As for [`ElementwiseKernel::call`].
    #[track_caller]
    pub unsafe fn call_sized(&self, size: usize, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        run(arguments, self.0.outputs(), |target, values| unsafe { self.0.call(target, values, Some(size)) })
    }
}

/// C expressions that map each element, combine the values along some axes, and map each total.
///
/// ```
/// # use ndfuse::kernels::ReductionKernel;
/// let norm = ReductionKernel::new(["T x", "T y"], "x * x", "a + b", "y = sqrt(a)", "0", None, "")?;
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub struct ReductionKernel(Reduction);

impl ReductionKernel {
    /// `reduce` combines `a` and `b`, in any order, starting from `identity`. `post_map` assigns to the outputs from
    /// the total `a`. Without a `reduce_type`, totals have the type of the first output.
    ///
    /// ```
    /// # use ndfuse::kernels::ReductionKernel;
    /// let count = ReductionKernel::new(["T x", "int64 y"], "x > 0", "a + b", "y = a", "0", Some("int64"), "")?;
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn new(
        [inputs, outputs]: [&str; 2],
        map: &str,
        reduce: &str,
        post_map: &str,
        identity: &str,
        reduce_type: Option<&str>,
        preamble: &str,
    ) -> Result<ReductionKernel> {
        let (name, reduce_type) = ("reduction", reduce_type.unwrap_or_default());
        let source = ReductionSource { name, inputs, outputs, map, reduce, post_map, identity, reduce_type, preamble };
        located(Reduction::new(source)).map(ReductionKernel)
    }

    /// Runs the kernel along the axes, on the inputs and then the outputs.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, kernels::ReductionKernel};
    /// # let device = Device::open("opencl0:0")?;
    /// # let norm = ReductionKernel::new(["T x", "T y"], "x * x", "a + b", "y = sqrt(a)", "0", None, "")?;
    /// let (x, y) = (Array::<f32>::ones(device, [2, 9])?, Array::<f32>::zeros(device, [2])?);
    /// // SAFETY: the code indexes nothing itself.
    /// unsafe { norm.call(&[&x, &y], 1) }?;
    /// assert_eq!(y.to_vec()?, [3.0, 3.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    ///
    /// # Safety
    /// As for [`ElementwiseKernel::call`].
    #[track_caller]
    pub unsafe fn call(&self, arguments: &[&dyn Argument], axes: impl Into<Axes>) -> Result<()> {
        let Axes { listed, keep } = axes.into();
        // SAFETY: the caller's promise is passed on.
        run(arguments, self.0.outputs(), |target, values| unsafe {
            self.0.call(target, values, listed.as_deref(), keep)
        })
    }
}

/// A whole kernel in CUDA C or OpenCL C, launched at a size of your choosing.
///
/// ```
/// # use ndfuse::kernels::RawKernel;
/// let number = RawKernel::new("__global__ void number(int* x) { x[threadIdx.x] = threadIdx.x; }", "number")?;
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub struct RawKernel(Raw);

impl RawKernel {
    /// The `__global__` or `__kernel` function of this name in the source.
    ///
    /// ```
    /// # use ndfuse::kernels::RawKernel;
    /// assert!(RawKernel::new("__global__ void one(int* x) { *x = 1; }", "two").is_err());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn new(source: &str, name: &str) -> Result<RawKernel> {
        located(Raw::new(source, name)).map(RawKernel)
    }

    /// Queues `grid` blocks of `block` threads, each given along one to three axes, with this much dynamic shared
    /// memory for a block.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, kernels::RawKernel};
    /// # let device = Device::open("opencl0:0")?;
    /// # let number = RawKernel::new("__global__ void number(int* x) { x[threadIdx.x] = threadIdx.x; }", "number")?;
    /// let x = Array::<i32>::zeros(device, [3])?;
    /// // SAFETY: there is an element for each thread.
    /// unsafe { number.launch(&[1], &[3], 0, &[&x]) }?;
    /// assert_eq!(x.to_vec()?, [0, 1, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    ///
    /// # Safety
    /// The C code must stay inside the arrays.
    #[track_caller]
    pub unsafe fn launch(
        &self,
        grid: &[usize],
        block: &[usize],
        shared_bytes: usize,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        run(arguments, None, |target, values| unsafe { self.0.launch(target, [grid, block], shared_bytes, values) })
    }
}
