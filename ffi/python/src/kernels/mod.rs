//! Kernels from users' source. The package's classes of the same names wrap these.

use ndfuse::kernels::untyped::{Elementwise, Raw, Reduction, ReductionSource, Target, Value};
use ndfuse_core::{Error, View};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::{Stop, exception, without_panic};
use crate::caller::record;
use crate::operand::{array_or_scalar, is_sequence, runtime_of, with_inputs};

fn raised<T>(result: Result<T, Error>) -> PyResult<T> {
    result.map_err(|error| exception(&error))
}

/// Runs a kernel, and gives the outputs at these positions: the caller's own objects where it gave any.
fn run<'py>(
    py: Python<'py>,
    arguments: &[Object<'py>],
    outputs: impl IntoIterator<Item = usize>,
    work: impl FnOnce(Target<'_>, &[Value]) -> Result<Vec<View>, Error>,
) -> PyResult<Vec<Object<'py>>> {
    let outcome = without_panic(|| {
        let (runtime, outputs) = (runtime_of(arguments)?, Vec::from_iter(outputs));
        let value = |(at, object): (usize, &Object<'py>)| {
            let converted = with_inputs([object], runtime, |inputs| Ok(Value::from(inputs[0])));
            match converted {
                Ok(_) if is_sequence(object) && outputs.contains(&at) => Err(Stop::Declined),
                other => other,
            }
            .map_err(|stop| match stop {
                Stop::Declined => {
                    let (position, found) = (at + 1, object.get_type());
                    PyTypeError::new_err(format!(
                        "argument {position} must be an array of numbers or a number: {found}"
                    ))
                }
                Stop::Raised(error) => *error,
            })
        };
        let values = arguments.iter().enumerate().map(value).collect::<PyResult<Vec<_>>>()?;
        Ok(record(py, runtime, |on| {
            let views = raised(Target::new(runtime, on).and_then(|target| work(target, &values)))?;
            let result = |(&at, view)| {
                arguments.get(at).map_or_else(|| array_or_scalar(py, on, view), |given: &Object<'py>| Ok(given.clone()))
            };
            outputs.iter().zip(views).map(result).collect()
        })?)
    });
    crate::exchange::release_foreign_memory(py);
    outcome
}

#[pyclass(module = "ndfuse._native", frozen)]
struct ElementwiseKernel(Elementwise);

#[pymethods]
impl ElementwiseKernel {
    #[new]
    fn new(name: &str, inputs: &str, outputs: Option<&str>, expression: &str, preamble: &str) -> PyResult<Self> {
        without_panic(|| raised(Elementwise::new(name, inputs, outputs, expression, preamble)).map(Self))
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        arguments: Vec<Object<'py>>,
        size: Option<usize>,
    ) -> PyResult<Vec<Object<'py>>> {
        // SAFETY: whoever writes C answers for its indices, as the class's documentation says.
        run(py, &arguments, self.0.outputs(), |target, values| unsafe { self.0.call(target, values, size) })
    }
}

#[pyclass(module = "ndfuse._native", frozen)]
struct ReductionKernel(Reduction);

#[pymethods]
impl ReductionKernel {
    #[new]
    fn new(texts: [String; 9]) -> PyResult<Self> {
        let [inputs, outputs, map, reduce, post_map, identity, name, reduce_type, preamble] = &texts;
        let source = ReductionSource { name, inputs, outputs, map, reduce, post_map, identity, reduce_type, preamble };
        without_panic(|| raised(Reduction::new(source)).map(Self))
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        arguments: Vec<Object<'py>>,
        axes: Option<Vec<isize>>,
        keeps_axes: bool,
    ) -> PyResult<Vec<Object<'py>>> {
        // SAFETY: as for an elementwise kernel.
        let work =
            |target: Target<'_>, values: &[Value]| unsafe { self.0.call(target, values, axes.as_deref(), keeps_axes) };
        run(py, &arguments, self.0.outputs(), work)
    }
}

#[pyclass(module = "ndfuse._native", frozen)]
struct RawKernel(Raw);

#[pymethods]
impl RawKernel {
    #[new]
    fn new(source: &str, name: &str) -> PyResult<Self> {
        without_panic(|| raised(Raw::new(source, name)).map(Self))
    }

    fn launch<'py>(
        &self,
        py: Python<'py>,
        grid: Vec<usize>,
        block: Vec<usize>,
        arguments: Vec<Object<'py>>,
        shared_bytes: usize,
    ) -> PyResult<()> {
        let work = |target: Target<'_>, values: &[Value]| {
            // SAFETY: as for an elementwise kernel.
            unsafe { self.0.launch(target, [&grid, &block], shared_bytes, values) }.map(|()| Vec::new())
        };
        run(py, &arguments, None, work).map(drop)
    }
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ElementwiseKernel>()?;
    module.add_class::<ReductionKernel>()?;
    module.add_class::<RawKernel>()
}
